//! The part of a dialect that says what casts, operators and functions give.

use crate::base::settings::Emulation;

/// A field for each way in which the engines' values differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRules {}

impl ValueRules {
    pub fn of(_emulation: Emulation) -> Self {
        Self {}
    }
}
