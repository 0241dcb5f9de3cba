//! The two kinds of row that an aggregation takes in, and the accumulators that fold them.
//!
//! ```text
//! raw:      keys | arguments and FILTER conditions
//! partial:  keys | each aggregate's state
//! ```
//! Both start with the keys, so they are shuffled alike.

use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Result;
use crate::exec::OperatorContext;
use crate::exec::adapters::cursor_from;
use crate::exec::fields::{null_unless, position_or_add};
use crate::exec::source::Cursor;
use crate::expr::Expr;
use crate::expr::aggregate::{Accumulator, AggregateCall, Groups};
use crate::plan::Aggregate;
use crate::types::{BATCH_ROWS, Batch, Column, DataType, set_positions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Raw,
    Partial,
    /// The operator's output: keys and results.
    Final,
}

pub struct AggregateSpec {
    /// The number of keys.
    pub keys: usize,
    /// What to compute from an input row to make a raw one.
    pub raw: Vec<Expr>,
    pub raw_types: Vec<DataType>,
    pub partial_types: Vec<DataType>,
    calls: Vec<CallColumns>,
    pub context: OperatorContext,
}

/// An aggregate, and where its columns are.
struct CallColumns {
    call: AggregateCall,
    arguments: Vec<usize>,
    filter: Option<usize>,
    state: Range<usize>,
}

impl AggregateSpec {
    pub fn new(aggregate: &Aggregate, context: &OperatorContext) -> Arc<Self> {
        let mut raw: Vec<_> = aggregate.keys.iter().map(|(_, key)| key.clone()).collect();
        let mut partial_types: Vec<_> = raw.iter().map(|key| key.data_type.clone()).collect();
        let mut position = |expr: Expr| position_or_add(&expr, &mut raw);
        let mut calls = Vec::new();
        for (_, call) in &aggregate.aggregates {
            let first_state = partial_types.len();
            partial_types.extend(call.state_types());
            calls.push(CallColumns {
                arguments: call
                    .args
                    .iter()
                    .map(|argument| position(guarded(argument, &call.filter)))
                    .collect(),
                filter: call.filter.clone().map(&mut position),
                state: first_state..partial_types.len(),
                call: call.clone(),
            });
        }
        let raw_types = raw.iter().map(|expr| expr.data_type.clone()).collect();
        Arc::new(Self {
            keys: aggregate.keys.len(),
            raw,
            raw_types,
            partial_types,
            calls,
            context: context.clone(),
        })
    }

    pub fn key_types(&self) -> &[DataType] {
        &self.raw_types[..self.keys]
    }

    pub fn keys_of(&self, batch: &Batch) -> Batch {
        Batch::new(batch.columns[..self.keys].to_vec(), batch.rows)
    }
}

/// The argument, made so that it is not computed for the rows that the FILTER rejects, where it
/// might fail. A plain column or literal cannot fail.
fn guarded(argument: &Expr, filter: &Option<Expr>) -> Expr {
    match filter {
        Some(filter) if !argument.args.is_empty() => null_unless(filter, argument),
        _ => argument.clone(),
    }
}

/// The state of every aggregate for some groups.
pub struct Accumulators {
    spec: Arc<AggregateSpec>,
    accumulators: Vec<Box<dyn Accumulator>>,
    groups: usize,
}

impl Accumulators {
    pub fn new(spec: &Arc<AggregateSpec>) -> Self {
        Self {
            spec: spec.clone(),
            accumulators: spec
                .calls
                .iter()
                .map(|call| call.call.counting_accumulator(spec.context.losses()))
                .collect(),
            groups: 0,
        }
    }

    pub fn grow(&mut self, groups: usize) {
        self.groups = groups;
        for accumulator in &mut self.accumulators {
            accumulator.grow(groups);
        }
    }

    /// Folds raw or partial rows into their groups.
    pub fn fold(&mut self, stage: Stage, batch: &Batch, groups: Groups) -> Result<()> {
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.spec.calls) {
            let arguments = || batch.project(&call.arguments);
            match (stage, call.filter) {
                (Stage::Raw, None) => accumulator.update(groups, &arguments().columns)?,
                (Stage::Raw, Some(filter)) => {
                    let rows = set_positions(&batch.columns[filter].trues());
                    let picked: Vec<_>;
                    let groups = match groups {
                        _ if rows.is_empty() => continue,
                        Groups::One { group, .. } => Groups::One { group, rows: rows.len() },
                        Groups::Each(groups) => {
                            picked = rows.iter().map(|&row| groups[row as usize]).collect();
                            Groups::Each(&picked)
                        }
                    };
                    accumulator.update(groups, &arguments().select(&rows).columns)?;
                }
                _ => accumulator.merge(groups, &batch.columns[call.state.clone()])?,
            }
        }
        Ok(())
    }

    pub fn memory_bytes(&self) -> usize {
        self.accumulators.iter().map(|accumulator| accumulator.memory_bytes()).sum()
    }

    /// Partial or final rows for some groups, given the keys of all.
    pub fn rows(&mut self, stage: Stage, keys: &[Column], groups: Range<usize>) -> Result<Batch> {
        let mut columns: Vec<_> =
            keys.iter().map(|key| key.slice(groups.start, groups.len())).collect();
        for accumulator in &mut self.accumulators {
            match stage {
                Stage::Final => columns.push(accumulator.finish(groups.clone())?),
                _ => columns.extend(accumulator.state(groups.clone())?),
            }
        }
        Ok(Batch::new(columns, groups.len()))
    }

    /// The rows for all groups.
    pub fn into_rows(mut self, stage: Stage, keys: Vec<Column>) -> Cursor {
        // A collecting aggregate's groups may be large.
        let group_bytes = self.memory_bytes().div_ceil(self.groups.max(1)).max(1);
        let rows = (self.spec.context.batch_bytes() / group_bytes).clamp(1, BATCH_ROWS);
        let mut starts = (0..self.groups).step_by(rows);
        cursor_from(move || {
            starts
                .next()
                .map(|at| self.rows(stage, &keys, at..self.groups.min(at + rows)))
                .transpose()
        })
    }
}
