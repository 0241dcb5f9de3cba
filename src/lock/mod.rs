//! The lock layer.
