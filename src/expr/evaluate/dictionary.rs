//! The cache that lets a node which reads one dictionary column be computed once per entry, and not
//! once per row.
//!
//! ```text
//! upper(city)    codes [1, 0, 1, 1]    entries ['oslo', 'rome']
//! result         codes [1, 0, 1, 1]    entries ['OSLO', 'ROME']
//! ```
//!
//! A dictionary may be far larger than the rows that use it: a join's output can be one over its
//! whole build side. So the entries are computed only after a quarter as many rows have been, which
//! bounds the work that is wasted.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use crate::expr::kernels::lanes;
use crate::types::{Column, ColumnData};

/// The results are outside the memory budget, and past this size they no longer stay in cache.
pub const MAX_ENTRIES: usize = 1 << 18;

/// What one node knows about the dictionary that it saw last.
#[derive(Clone, Default)]
pub struct DictionaryCache {
    /// It is recognised by its address. Holding it keeps that address from being reused.
    dictionary: Option<Arc<Column>>,
    /// How many rows have come with this dictionary.
    rows_seen: usize,
    pub state: CacheState,
}

impl DictionaryCache {
    /// Notes that `rows` more rows use `dictionary`. Any other dictionary is forgotten.
    pub fn observe(&mut self, dictionary: &Arc<Column>, rows: usize) {
        if !self.dictionary.as_ref().is_some_and(|cached| Arc::ptr_eq(cached, dictionary)) {
            *self = Self { dictionary: Some(dictionary.clone()), ..Self::default() };
        }
        self.rows_seen += rows;
    }

    /// Whether the time has come to compute the node for all of the dictionary's `entries`.
    pub fn is_worth_filling(&self, entries: usize) -> bool {
        matches!(self.state, CacheState::Untried) && entries <= 4 * self.rows_seen
    }
}

#[derive(Clone, Default)]
pub enum CacheState {
    #[default]
    Untried,
    /// An entry raised an error or lost a value. Only the rows can say whether that entry is used.
    Failed,
    Ready(Arc<EntryResults>),
}

/// A node's value for each entry of a dictionary.
pub struct EntryResults {
    /// Without their NULLs, which `valid` holds.
    pub values: Arc<Column>,
    pub valid: Option<BooleanBuffer>,
    /// Set if the node gives a value for a NULL input, as `coalesce` does. That value follows those
    /// of the entries, at this position.
    pub code_for_null: Option<u32>,
}

impl EntryResults {
    /// The node's value for rows that have these codes and NULLs.
    pub fn look_up(&self, codes: &ScalarBuffer<u32>, nulls: Option<&NullBuffer>) -> Column {
        if let (Some(nulls), Some(code_for_null)) = (nulls, self.code_for_null) {
            let codes = codes
                .iter()
                .zip(nulls)
                .map(|(&code, valid)| if valid { code } else { code_for_null });
            return self.look_up(&codes.collect(), None);
        }
        // A bitmap is smaller than the codes, and is what a filter wants.
        let data = match self.values.data() {
            ColumnData::Bool(bits) => ColumnData::Bool(lanes::look_up_bits(bits, codes)),
            _ => ColumnData::Dictionary { codes: codes.clone(), values: self.values.clone() },
        };
        let valid = self.valid.as_ref().map(|valid| lanes::look_up_bits(valid, codes).into());
        Column::new(data, valid).with_more_nulls(nulls)
    }
}
