//! Java's date patterns, such as `yyyy-MM-dd HH:mm:ss`, in American English.
//!
//! Java has two classes that read them, `SimpleDateFormat` and `DateTimeFormatter`. They share most
//! letters, so one [`TimePattern`] serves both, and its [`DatePatterns`] settles the rest.

mod layout;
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
    pub fn read(&self, text: &[u8], this_year: i64) -> Option<(i128, Option<Zone>)> {
        if let Some(time) = self.layout.as_ref().and_then(|layout| layout.read(text)) {
            return Some((time, None));
        }
        match self.rules {
            DatePatterns::SimpleDateFormat => {
                read_lenient::read(self, str::from_utf8(text).ok()?, this_year)
            }
            _ => read_checked::read(self, text),
        }
    }
}
