//! Parsing and binding.
