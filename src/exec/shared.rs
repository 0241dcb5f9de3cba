//! Subplans that are computed once and read several times.
//!
//! The rows are stored whole before any reader starts, in memory or on disk. So readers can go at any pace,
//! and none waits for another.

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
    let new_state = || (RowStore::new(context), Vec::new());
    let states = drain(context, input, new_state, |(store, parts), part, batch| {
        parts.push(part);
        store.push(batch)
    })?;
    let mut order = Vec::new();
    for (store, (_, parts)) in states.iter().enumerate() {
        order.extend(parts.iter().enumerate().map(|(block, &part)| (part, store, block)));
    }
    order.sort_unstable();
    let stores: Arc<[RowStore]> = states.into_iter().map(|(store, _)| store).collect();
    Ok(source_from(order.len().div_ceil(PART_BATCHES), move |part| {
        let (stores, blocks) =
            (stores.clone(), order.chunks(PART_BATCHES).nth(part).unwrap_or_default().to_vec());
        Ok(Box::new(
            blocks.into_iter().map(move |(_, store, block)| stores[store].blocks[block].read()),
        ))
    }))
}
