//! Runs, encodings, scans and writes.
