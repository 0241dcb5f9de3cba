//! Computes a node that reads one dictionary column once per entry, and not once per row.
//!
//! A dictionary may be far larger than the rows that use it: a join's output can be one over its
//! whole build side. So the entries are computed only after about as many rows have been, which
//! bounds the work that is wasted.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use crate::expr::kernels::lanes;
use crate::types::{Column, Data};

/// The results are outside the memory budget, and past this size they no longer stay in cache.
pub const MAX_ENTRIES: usize = 1 << 18;

#[derive(Clone, Default)]
pub struct DictionaryCache {
    /// Holding it keeps its address from being reused.
    pub dictionary: Option<Arc<Column>>,
    pub rows_seen: usize,
    pub state: State,
}

#[derive(Clone, Default)]
pub enum State {
    #[default]
    Untried,
    /// An entry raised an error or lost a value. Only the rows can say whether that entry is used.
    Failed,
    Ready(Arc<Results>),
}

/// A node's value for each entry, and then for a NULL unless that is NULL.
pub struct Results {
    pub values: Arc<Column>,
    pub valid: Option<BooleanBuffer>,
    pub code_for_null: Option<u32>,
}

impl Results {
    pub fn look_up(&self, codes: &ScalarBuffer<u32>, nulls: Option<&NullBuffer>) -> Column {
        if let (Some(nulls), Some(code_for_null)) = (nulls, self.code_for_null) {
            let codes = codes
                .iter()
                .zip(nulls)
                .map(|(&code, valid)| if valid { code } else { code_for_null });
            return self.look_up(&codes.collect(), None);
        }
        let data = match self.values.data() {
            Data::Bool(bits) => Data::Bool(lanes::look_up_bits(bits, codes)),
            _ => Data::Dictionary { codes: codes.clone(), values: self.values.clone() },
        };
        Column::new(data, self.valid.as_ref().map(|valid| lanes::look_up_bits(valid, codes).into()))
            .with_more_nulls(nulls)
    }
}
