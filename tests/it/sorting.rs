//! Sorting, spilling and windows.
