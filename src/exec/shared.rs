//! Subplans that are computed once and read several times.
//!
//! The rows are stored whole before any reader starts, in memory or on disk. So readers can go at
//! any pace, and none waits for another.

use std::sync::Arc;

use super::OperatorContext;
use super::adapters::source_from;
use super::parallel::drain;
use super::source::{Source, SourceRef};
use super::store::RowStore;
use crate::base::error::Result;

/// The batches in one part of the stored rows.
const PART_BATCHES: usize = 16;

/// The batches that one thread has read.
struct ThreadShare {
    store: RowStore,
    /// For each batch, the part of the input that it came from.
    parts: Vec<usize>,
}

/// Where a batch is stored. These sort by the input's part first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BatchLocation {
    part: usize,
    thread: usize,
    block: usize,
}

/// Stores all of `input`, in its order, as a source whose parts may be opened any number of times.
pub fn store(input: &dyn Source, context: &OperatorContext) -> Result<SourceRef> {
    let new_share = || ThreadShare { store: RowStore::new(context), parts: Vec::new() };
    let shares = drain(context, input, new_share, |share, part, batch| {
        share.parts.push(part);
        share.store.push(batch)
    })?;
    // One thread reads all of a part, so this sort restores the input's order.
    let mut order = Vec::new();
    for (thread, share) in shares.iter().enumerate() {
        for (block, &part) in share.parts.iter().enumerate() {
            order.push(BatchLocation { part, thread, block });
        }
    }
    order.sort_unstable();
    let stores: Arc<[RowStore]> = shares.into_iter().map(|share| share.store).collect();
    Ok(source_from(order.len().div_ceil(PART_BATCHES), move |part| {
        let stores = stores.clone();
        let locations = order.chunks(PART_BATCHES).nth(part).unwrap_or_default().to_vec();
        let read = move |at: BatchLocation| stores[at.thread].blocks[at.block].read();
        Ok(Box::new(locations.into_iter().map(read)))
    }))
}
