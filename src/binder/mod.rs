//! The binder layer.
