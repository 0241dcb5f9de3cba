//! The database file: commits, recovery and damage.
