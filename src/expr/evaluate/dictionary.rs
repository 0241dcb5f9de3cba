//! Computes a node that reads one dictionary column once per entry, and not once per row.
//!
//! A dictionary may be far larger than the rows that use it: a join's output can be one over its whole build side.
//! So the entries are computed only after about as many rows have been, which bounds the work that is wasted.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::Run;
use super::frame::Frame;
use super::program::{NodeId, Reads, Step};
use crate::base::error::Result;
use crate::expr::kernels::lanes;
use crate::types::{Column, Data};

/// The results are outside the memory budget, and past this size they no longer stay in cache.
const MAX_ENTRIES: usize = 1 << 18;

#[derive(Clone, Default)]
pub struct DictionaryCache {
    /// Holding it keeps its address from being reused.
    dictionary: Option<Arc<Column>>,
    rows_seen: usize,
    state: State,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Untried,
    /// An entry raised an error or lost a value. Only the rows can say whether that entry is used.
    Failed,
    Ready(Arc<Results>),
}

/// A node's value for each entry, and then for a NULL unless that is NULL.
struct Results {
    values: Arc<Column>,
    valid: Option<BooleanBuffer>,
    code_for_null: Option<u32>,
}

impl Run<'_> {
    /// The node's value, if its dictionary makes that cheap.
    pub(super) fn through_dictionary(&mut self, id: NodeId, frame: &Frame) -> Option<Column> {
        let node = &self.program.nodes[id];
        let Reads::One(input) = node.reads else { return None };
        let Step::Input(position) = self.program.nodes[input].step else { return None };
        let Data::Dictionary { values, .. } = frame.whole_input(position).data() else {
            return None;
        };
        let tests_nulls_only = matches!(node.step, Step::IsNull) && node.args[0] == input;
        if node.is_volatile || tests_nulls_only || values.len() > MAX_ENTRIES {
            return None;
        }
        let cache = &mut self.dictionaries[id];
        if !cache.dictionary.as_ref().is_some_and(|cached| Arc::ptr_eq(cached, values)) {
            *cache =
                DictionaryCache { dictionary: Some(values.clone()), ..DictionaryCache::default() };
        }
        cache.rows_seen += frame.rows;
        if matches!(cache.state, State::Untried) && values.len() <= cache.rows_seen {
            self.dictionaries[id].state =
                match self.apart(|run| run.for_each_entry(id, input, values)) {
                    (Ok(results), lost) if lost.is_empty() => State::Ready(Arc::new(results)),
                    _ => State::Failed,
                };
        }
        let State::Ready(results) = &self.dictionaries[id].state else { return None };
        let column = frame.input(input, position);
        let Data::Dictionary { codes, .. } = column.data() else { return None };
        Some(results.look_up(codes, column.nulls()))
    }

    fn for_each_entry(&mut self, id: NodeId, input: NodeId, entries: &Column) -> Result<Results> {
        let null = Column::all_null(&self.program.nodes[input].data_type, 1);
        let for_null = self.value(id, &Frame::of_column(&null))?;
        let mut values = self.value(id, &Frame::of_column(entries))?.flatten();
        let code_for_null = (!for_null.is_null(0)).then_some(entries.len() as u32);
        if code_for_null.is_some() {
            values =
                Column::concat(&self.program.nodes[id].data_type, [&values, &for_null].into_iter());
        }
        let valid = values.nulls().map(|nulls| nulls.inner().clone());
        Ok(Results { values: Arc::new(values.with_nulls(None)), valid, code_for_null })
    }
}

impl Results {
    fn look_up(&self, codes: &ScalarBuffer<u32>, nulls: Option<&NullBuffer>) -> Column {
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
