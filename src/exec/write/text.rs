//! Passes rows through a table's text format on their way in, so that they change as they would in
//! Hive: a value that holds a delimiter is split, and one that is spelt as NULL becomes NULL.

use std::sync::Arc;

use parking_lot::Mutex;

use super::input::WriteInput;
use crate::base::error::Result;
use crate::exec::adapters::{flat_map_cursor, map_parts};
use crate::exec::files::rows_by_key;
use crate::files::{FaultTally, LostValues, TextRows};
use crate::types::Batch;

/// The values that have changed so far.
pub type ChangedValues = Arc<Mutex<Option<LostValues>>>;

/// The input as it reads back. Its batches have the stored columns, and then the dynamic partition
/// columns.
pub fn through_text<'a>(
    mut input: WriteInput<'a>,
    text: &Arc<TextRows>,
    changed: &ChangedValues,
) -> WriteInput<'a> {
    let stored = input.columns.positions.len();
    let wanted = [&input.columns.positions[..], &input.dynamic].concat();
    input.columns.positions = (0..stored).collect();
    input.dynamic = (stored..wanted.len()).collect();
    let round_trip = Arc::new(RoundTrip {
        text: text.clone(),
        changed: changed.clone(),
        stored: input.columns.positions.clone(),
        dynamic: input.dynamic.clone(),
        wanted,
    });
    input.source = map_parts(input.source, move |cursor| {
        let round_trip = round_trip.clone();
        Ok(flat_map_cursor(cursor, move |batch| {
            Ok(Box::new(round_trip.apply(&batch)?.into_iter().map(Ok)))
        }))
    });
    input
}

struct RoundTrip {
    text: Arc<TextRows>,
    changed: ChangedValues,
    /// The input's columns that are kept. The next two are positions among these.
    wanted: Vec<usize>,
    stored: Vec<usize>,
    dynamic: Vec<usize>,
}

impl RoundTrip {
    fn apply(&self, input: &Batch) -> Result<Vec<Batch>> {
        let batch = input.project(&self.wanted);
        // The writer knows what will not read back, and nearly always that is nothing.
        let (_, Some(lost)) = self.text.write(&batch.project(&self.stored))? else {
            return Ok(vec![batch]);
        };
        lost.add_to(&mut self.changed.lock());

        // A row may become several, so each partition's rows are taken by themselves.
        let mut output = Vec::new();
        for (_, rows) in rows_by_key(&batch, &self.dynamic) {
            let (lines, _) = self.text.write(&batch.project(&self.stored).select(&rows))?;
            for mut read in self.text.read(&lines, &FaultTally::default())? {
                let keys = self.dynamic.iter().map(|&position| &batch.columns[position]);
                let count = read.rows;
                read.columns.extend(keys.map(|key| key.repeat(rows[0] as usize, count)));
                output.push(read);
            }
        }
        Ok(output)
    }
}
