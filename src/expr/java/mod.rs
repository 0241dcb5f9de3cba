//! The parts of Java's library that HiveQL exposes, and that skep must therefore agree with.

pub mod calendar;
pub mod characters;
pub mod hashing;
pub mod regex;
pub mod time_text;
