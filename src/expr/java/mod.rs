//! The parts of Java's library that HiveQL exposes, and that skep must therefore agree with.

pub mod regex;
