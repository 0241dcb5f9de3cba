//! The optimizer's rewrites.
