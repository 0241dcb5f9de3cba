//! Subplans that are computed once and read several times.
//!
//! The rows are stored whole before any reader starts, in memory or on disk. So readers can go at
//! any pace, and none waits for another.

use std::sync::Arc;

use super::Context;
use super::adapters::source_from;
use super::parallel::drain;
use super::source::{Source, SourceRef};
use super::store::RowStore;
use crate::base::error::Result;

/// The batches in one part of the stored rows.
const PART_BATCHES: usize = 16;

/// Stores all of `input`, in its order, as a source whose parts may be opened any number of times.
pub fn store(input: &dyn Source, context: &Context) -> Result<SourceRef> {
    // Each thread stores what it reads, and notes which part each batch came from.
    let new_state = || (RowStore::new(context), Vec::new());
    let states = drain(context, input, new_state, |(store, parts), part, batch| {
        parts.push(part);
        store.push(batch)
    })?;
    // One thread reads all of a part, so sorting by part and then by batch restores the input's
    // order.
    let mut order = Vec::new();
    for (store, (_, parts)) in states.iter().enumerate() {
        order.extend(parts.iter().enumerate().map(|(block, &part)| (part, store, block)));
    }
    order.sort_unstable();
    let stores: Arc<[RowStore]> = states.into_iter().map(|(store, _)| store).collect();
    Ok(source_from(order.len().div_ceil(PART_BATCHES), move |part| {
        let stores = stores.clone();
        let blocks = order.chunks(PART_BATCHES).nth(part).unwrap_or_default().to_vec();
        let read =
            move |(_, store, block): (usize, usize, usize)| stores[store].blocks[block].read();
        Ok(Box::new(blocks.into_iter().map(read)))
    }))
}
