//! Counts the faults that a scan tolerates, and turns them into one warning for each kind.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::policy::Event;

/// The events of one scan, counted by all its threads.
#[derive(Clone, Debug, Default)]
pub struct FaultTally(Arc<Mutex<BTreeMap<Event, Counted>>>);

/// Orders faults as one thread would meet them, so that a warning does not depend on timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FaultPosition {
    /// The file's number in its set.
    pub file: usize,
    pub line: u64,
}

#[derive(Debug)]
struct Counted {
    count: u64,
    /// Where the earliest is, and its description.
    position: FaultPosition,
    example: String,
}

impl FaultTally {
    pub fn add(&self, event: Event, count: u64, position: FaultPosition, example: String) {
        let mut events = self.0.lock();
        let counted = events.entry(event).or_insert_with(|| Counted {
            count: 0,
            position,
            example: example.clone(),
        });
        counted.count += count;
        if position < counted.position {
            counted.position = position;
            counted.example = example;
        }
    }

    /// A line for each kind of event since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let events = std::mem::take(&mut *self.0.lock());
        events.into_iter().map(|(event, counted)| warning(event, counted)).collect()
    }
}

fn warning(event: Event, counted: Counted) -> String {
    let Counted { count, example, .. } = counted;
    let (singular, plural, outcome) = match event {
        Event::BadField => ("bad field was", "bad fields were", "read as NULL"),
        Event::LostValue => {
            ("value did not fit, and was", "values did not fit, and were", "cut or read as NULL")
        }
        Event::ShortRow => ("short row was", "short rows were", "filled with NULLs"),
        Event::LongRow => ("row had spare fields,", "rows had spare fields,", "left out"),
        Event::SkippedRow => ("row was", "rows were", "rejected"),
        Event::EmptyRowAtEnd => ("row", "rows", "of separators alone skipped"),
        Event::SpareValue => ("spare value was", "spare values were", "left out"),
        Event::InvalidText => ("value had", "values had", "bytes that were read as U+FFFD"),
    };
    let subject = if count == 1 { singular } else { plural };
    if event == Event::EmptyRowAtEnd {
        // Its example is only the file's name.
        format!(
            "{count} {subject} {outcome}, at the end of {example}; keep_empty_rows = true keeps \
             them"
        )
    } else {
        format!("{count} {subject} {outcome}; the first: {example}")
    }
}
