//! The last resort, for built rows that neither fit in memory nor can be divided by key.
//!
//! They are taken a block at a time, and the streamed rows, which are stored, are read again for each block.
//! A streamed row's fate is known only after the last block, so until then it costs one bit.

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::index::Table;
use super::matcher::Matcher;
use super::part::hold;
use super::shape::Shape;
use crate::error::Result;
use crate::exec::source::{Cursor, cursor_from, flat_map_cursor};
use crate::exec::store::RowStore;
use crate::plan::Kept;

/// For each stored batch, the rows that have matched so far.
type Matched = Arc<Mutex<Vec<Option<BooleanBuffer>>>>;

pub fn join(shape: &Arc<Shape>, streamed: Cursor, mut built: Cursor) -> Result<Cursor> {
    let streamed = RowStore::collect(streamed, &shape.context)?;
    let matched = Matched::new(Mutex::new(vec![None; streamed.blocks.len()]));
    let kept = kept_streamed(shape.clone(), streamed.clone(), matched.clone());

    let (holder, mut ended) = (shape.clone(), false);
    let blocks = std::iter::from_fn(move || {
        let block = (!ended).then(|| hold(&holder, &mut built))?;
        ended = !matches!(block, Ok((_, false)));
        Some(block.and_then(|(held, _)| Table::build(&holder, vec![held], false)))
    });
    let shape = shape.clone();
    let passes = flat_map_cursor(blocks, move |table| {
        let kept_built = table.built.kept(&shape, 0..table.built.rows_to_review());
        Ok(Box::new(pass(shape.clone(), table, streamed.clone(), matched.clone()).chain(kept_built)))
    });
    Ok(Box::new(passes.chain(kept)))
}

/// The pairs of all streamed rows with one block.
fn pass(shape: Arc<Shape>, table: Arc<Table>, streamed: Arc<RowStore>, matched: Matched) -> Cursor {
    let (mut matcher, mut begun) = (Matcher::new(&shape), 0);
    cursor_from(move || {
        loop {
            if let Some(pairs) = matcher.next_pairs()? {
                return Ok(Some(pairs));
            }
            if let Some((_, now)) = matcher.end() {
                let so_far = &mut matched.lock()[begun - 1];
                *so_far = Some(so_far.as_ref().map_or(now.clone(), |earlier| earlier | &now));
            }
            let Some(block) = streamed.blocks.get(begun) else { return Ok(None) };
            shape.context.check_cancel()?;
            let batch = block.read()?;
            let candidates = table.candidates(&shape, &batch);
            matcher.begin(batch, &table.built, candidates);
            begun += 1;
        }
    })
}

fn kept_streamed(shape: Arc<Shape>, streamed: Arc<RowStore>, matched: Matched) -> Cursor {
    let mut indexes = 0..if shape.streamed.kept == Kept::None { 0 } else { streamed.blocks.len() };
    cursor_from(move || {
        let Some(index) = indexes.next() else { return Ok(None) };
        let matched = matched.lock()[index].take().expect("there is at least one pass");
        Ok(Some(shape.kept_streamed(&streamed.blocks[index].read()?, matched)))
    })
}
