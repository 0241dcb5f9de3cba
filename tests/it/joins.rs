//! The join strategies.
