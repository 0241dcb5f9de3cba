//! The block nested-loop join: the last resort, for build rows that neither fit in memory nor can
//! be divided by key.
//!
//! The build rows are taken a block at a time. The probe rows are stored, and read again for each
//! block.
//!
//! ```text
//! store the probe rows
//! for each block of build rows:
//!     output its pairs with all the probe rows
//!     output its preserved build rows            they have now met every probe row
//! output the preserved probe rows                they have now met every build row
//! ```
//!
//! Whether a probe row has a match is known only after the last block, so one bit for each is kept
//! from pass to pass.

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::build_table::TableScope;
use super::matcher::Matcher;
use super::spec::JoinSpec;
use super::table::{BuildBlock, JoinTable};
use crate::base::error::Result;
use crate::exec::adapters::{cursor_from, flat_map_cursor};
use crate::exec::source::Cursor;
use crate::exec::store::RowStore;

/// For each stored probe batch, the rows that have matched so far. `None` before the first pass.
type MatchedRows = Arc<Mutex<Vec<Option<BooleanBuffer>>>>;

pub fn join(spec: &Arc<JoinSpec>, probe: Cursor, build: Cursor) -> Result<Cursor> {
    let probe = RowStore::collect(probe, &spec.context)?;
    let matched = MatchedRows::new(Mutex::new(vec![None; probe.blocks.len()]));
    // Cursors are lazy, so this one looks at `matched` only after the passes chained before it.
    let preserved_probe = preserved_probe_rows(spec.clone(), probe.clone(), matched.clone());

    let spec = spec.clone();
    let passes = flat_map_cursor(block_tables(spec.clone(), build), move |table| {
        let preserved_build = table.build.preserved_rows(&spec);
        let pairs = probe_block(spec.clone(), table, probe.clone(), matched.clone());
        Ok(Box::new(pairs.chain(preserved_build)))
    });
    Ok(Box::new(passes.chain(preserved_probe)))
}

/// A table for each block of the build rows. There is at least one, though it may be empty.
fn block_tables(
    spec: Arc<JoinSpec>,
    mut build: Cursor,
) -> impl Iterator<Item = Result<Arc<JoinTable>>> {
    let mut has_more = true;
    std::iter::from_fn(move || {
        if !has_more {
            return None;
        }
        let block = BuildBlock::read(&spec, &mut build);
        has_more = block.as_ref().is_ok_and(|block| !block.reached_end);
        Some(block.and_then(|block| JoinTable::build(&spec, vec![block.buffer], TableScope::Local)))
    })
}

/// One pass: the pairs of all probe rows with one block.
fn probe_block(
    spec: Arc<JoinSpec>,
    table: Arc<JoinTable>,
    probe: Arc<RowStore>,
    matched: MatchedRows,
) -> Cursor {
    let mut matcher = Matcher::new(&spec);
    let mut next_batch = 0;
    cursor_from(move || {
        loop {
            if let Some(pairs) = matcher.next_pairs()? {
                return Ok(Some(pairs));
            }
            // The batch is done: add its matches in this pass to those of the earlier passes.
            if let Some((_, matched_now)) = matcher.end() {
                let so_far = &mut matched.lock()[next_batch - 1];
                *so_far = Some(match so_far.as_ref() {
                    Some(earlier) => earlier | &matched_now,
                    None => matched_now,
                });
            }
            let Some(stored) = probe.blocks.get(next_batch) else { return Ok(None) };
            spec.context.check_cancel()?;
            let batch = stored.read()?;
            let candidates = table.candidates(&spec, &batch);
            matcher.begin(batch, &table.build, candidates)?;
            next_batch += 1;
        }
    })
}

fn preserved_probe_rows(spec: Arc<JoinSpec>, probe: Arc<RowStore>, matched: MatchedRows) -> Cursor {
    let batches = if spec.probe.is_preserved() { probe.blocks.len() } else { 0 };
    let mut indexes = 0..batches;
    cursor_from(move || {
        let Some(index) = indexes.next() else { return Ok(None) };
        let matched = matched.lock()[index].take().expect("there is at least one pass");
        Ok(Some(spec.preserved_probe_rows(&probe.blocks[index].read()?, matched)))
    })
}
