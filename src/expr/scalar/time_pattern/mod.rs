//! Java's date patterns, such as `yyyy-MM-dd HH:mm:ss`, in American English.
//!
//! Java has two classes that read them, `SimpleDateFormat` and `DateTimeFormatter`. They share most
//! letters, so one [`TimePattern`] serves both, and its [`DatePatterns`] settles the rest.

mod pattern;
mod read_checked;
mod read_lenient;
mod words;
mod write;

pub use pattern::TimePattern;
pub use read_checked::date_of;
pub use words::take_name;

use super::zone::Zone;
use crate::base::dialect::values::DatePatterns;

impl TimePattern {
    /// The time that `text` spells, and its zone if it names one. `this_year` places a year of two
    /// digits for `SimpleDateFormat`.
    pub fn read(&self, text: &str, this_year: i64) -> Option<(i128, Option<Zone>)> {
        match self.rules {
            DatePatterns::SimpleDateFormat => read_lenient::read(self, text, this_year),
            _ => read_checked::read(self, text.as_bytes()),
        }
    }
}
