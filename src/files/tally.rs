//! Counts the faults that a scan tolerates, and turns them into one warning for each kind.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::policy::Event;

/// The events of one scan, counted by all its threads.
#[derive(Clone, Debug, Default)]
pub struct Tally(Arc<Mutex<BTreeMap<Event, Counted>>>);

#[derive(Debug)]
struct Counted {
    count: u64,
    /// The earliest example, with its file's number and its line.
    first: ((usize, u64), String),
}

impl Tally {
    pub fn add(&self, event: Event, count: u64, position: (usize, u64), example: String) {
        let mut events = self.0.lock();
        let counted = events
            .entry(event)
            .or_insert_with(|| Counted { count: 0, first: (position, example.clone()) });
        counted.count += count;
        if position < counted.first.0 {
            counted.first = (position, example);
        }
    }

    /// A line for each kind of event since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let warning = |(event, Counted { count, first: (_, first) })| {
            let counted =
                |one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
            match event {
                Event::BadField => {
                    format!(
                        "{} read as NULL; the first: {first}",
                        counted("bad field was", "bad fields were")
                    )
                }
                Event::LostValue => format!(
                    "{} cut or read as NULL; the first: {first}",
                    counted("value did not fit, and was", "values did not fit, and were")
                ),
                Event::ShortRow => {
                    format!(
                        "{} filled with NULLs; the first: {first}",
                        counted("short row was", "short rows were")
                    )
                }
                Event::LongRow => format!(
                    "{} left out; the first: {first}",
                    counted("row had spare fields,", "rows had spare fields,")
                ),
                Event::SkippedRow => {
                    format!("{} rejected; the first: {first}", counted("row was", "rows were"))
                }
                Event::EmptyRowAtEnd => format!(
                    "{} of separators alone skipped, at the end of {first}; keep_empty_rows = true keeps them",
                    counted("row", "rows")
                ),
                Event::SpareValue => {
                    format!(
                        "{} left out; the first: {first}",
                        counted("spare value was", "spare values were")
                    )
                }
                Event::InvalidText => {
                    format!(
                        "{} bytes that were read as U+FFFD; the first: {first}",
                        counted("value had", "values had")
                    )
                }
            }
        };
        std::mem::take(&mut *self.0.lock()).into_iter().map(warning).collect()
    }
}
