//! The last resort, for build rows that neither fit in memory nor can be divided by key.
//!
//! They are taken a block at a time, and the probe rows, which are stored, are read again for each block.
//! A probe row's fate is known only after the last block, so until then it costs one bit.

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::index::{JoinTable, hold};
use super::matcher::Matcher;
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::exec::adapters::{cursor_from, flat_map_cursor};
use crate::exec::source::Cursor;
use crate::exec::store::RowStore;
use crate::plan::PreservedRows;

/// For each stored batch, the rows that have matched so far.
type Matched = Arc<Mutex<Vec<Option<BooleanBuffer>>>>;

pub fn join(spec: &Arc<JoinSpec>, probe: Cursor, mut build: Cursor) -> Result<Cursor> {
    let probe = RowStore::collect(probe, &spec.context)?;
    let matched = Matched::new(Mutex::new(vec![None; probe.blocks.len()]));
    let preserved = preserved_probe_rows(spec.clone(), probe.clone(), matched.clone());

    let (holder, mut ended) = (spec.clone(), false);
    let blocks = std::iter::from_fn(move || {
        let block = (!ended).then(|| hold(&holder, &mut build))?;
        ended = !matches!(block, Ok((_, false)));
        Some(block.and_then(|(held, _)| JoinTable::build(&holder, vec![held], false)))
    });
    let spec = spec.clone();
    let passes = flat_map_cursor(blocks, move |table| {
        let preserved_build_rows =
            table.build.preserved_rows(&spec, 0..table.build.rows_to_check());
        Ok(Box::new(
            pass(spec.clone(), table, probe.clone(), matched.clone()).chain(preserved_build_rows),
        ))
    });
    Ok(Box::new(passes.chain(preserved)))
}

/// The pairs of all probe rows with one block.
fn pass(
    spec: Arc<JoinSpec>,
    table: Arc<JoinTable>,
    probe: Arc<RowStore>,
    matched: Matched,
) -> Cursor {
    let (mut matcher, mut begun) = (Matcher::new(&spec), 0);
    cursor_from(move || {
        loop {
            if let Some(pairs) = matcher.next_pairs()? {
                return Ok(Some(pairs));
            }
            if let Some((_, now)) = matcher.end() {
                let so_far = &mut matched.lock()[begun - 1];
                *so_far = Some(so_far.as_ref().map_or(now.clone(), |earlier| earlier | &now));
            }
            let Some(block) = probe.blocks.get(begun) else { return Ok(None) };
            spec.context.check_cancel()?;
            let batch = block.read()?;
            let candidates = table.candidates(&spec, &batch);
            matcher.begin(batch, &table.build, candidates);
            begun += 1;
        }
    })
}

fn preserved_probe_rows(spec: Arc<JoinSpec>, probe: Arc<RowStore>, matched: Matched) -> Cursor {
    let mut indexes =
        0..if spec.probe.preserved == PreservedRows::None { 0 } else { probe.blocks.len() };
    cursor_from(move || {
        let Some(index) = indexes.next() else { return Ok(None) };
        let matched = matched.lock()[index].take().expect("there is at least one pass");
        Ok(Some(spec.preserved_probe_rows(&probe.blocks[index].read()?, matched)))
    })
}
