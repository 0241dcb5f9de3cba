//! Sort keys: rows encoded so that comparing bytes compares the rows.
