//! Results and appends as Arrow batches.
