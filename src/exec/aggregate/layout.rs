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
use crate::exec::Context;
use crate::exec::adapters::cursor_from;
use crate::exec::source::Cursor;
use crate::expr::aggregate::{Accumulator, AggregateCall, Groups};
use crate::expr::{Expr, Op};
use crate::plan::Aggregate;
use crate::types::{BATCH_ROWS, Batch, Column, DataType, set_positions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Raw,
    Partial,
    /// The operator's output: keys and results.
    Final,
}

pub struct Layout {
    pub keys: usize,
    /// What to compute from an input row to make a raw one.
    pub raw: Vec<Expr>,
    pub raw_types: Vec<DataType>,
    pub partial_types: Vec<DataType>,
    calls: Vec<Call>,
    pub context: Context,
}

/// An aggregate, and where its columns are.
struct Call {
    call: AggregateCall,
    arguments: Vec<usize>,
    filter: Option<usize>,
    state: Range<usize>,
}

impl Layout {
    pub fn new(aggregate: &Aggregate, context: &Context) -> Arc<Self> {
        let mut raw: Vec<_> = aggregate.keys.iter().map(|(_, key)| key.clone()).collect();
        let mut partial_types: Vec<_> = raw.iter().map(|key| key.data_type.clone()).collect();
        let mut position = |expr: Expr| {
            raw.iter().position(|known| *known == expr && !expr.is_volatile()).unwrap_or_else(
                || {
                    raw.push(expr);
                    raw.len() - 1
                },
            )
        };
        let mut calls = Vec::new();
        for (_, call) in &aggregate.aggregates {
            let first_state = partial_types.len();
            partial_types.extend(call.state_types());
            calls.push(Call {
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

/// An argument that is not computed for the rows that its aggregate's FILTER rejects, where it might fail.
fn guarded(argument: &Expr, filter: &Option<Expr>) -> Expr {
    let data_type = argument.data_type.clone();
    match filter {
        Some(filter) if !argument.args.is_empty() => Expr::new(
            Op::Case,
            vec![filter.clone(), argument.clone(), Expr::null(data_type.clone())],
            data_type,
        ),
        _ => argument.clone(),
    }
}

/// The state of every aggregate for some groups.
pub struct Accumulators {
    layout: Arc<Layout>,
    each: Vec<Box<dyn Accumulator>>,
    groups: usize,
}

impl Accumulators {
    pub fn new(layout: &Arc<Layout>) -> Self {
        Self {
            layout: layout.clone(),
            each: layout
                .calls
                .iter()
                .map(|call| call.call.counting_accumulator(layout.context.losses()))
                .collect(),
            groups: 0,
        }
    }

    pub fn grow(&mut self, groups: usize) {
        self.groups = groups;
        self.each.iter_mut().for_each(|accumulator| accumulator.grow(groups));
    }

    pub fn fold(&mut self, stage: Stage, batch: &Batch, groups: Groups) -> Result<()> {
        for (accumulator, call) in self.each.iter_mut().zip(&self.layout.calls) {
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
        self.each.iter().map(|accumulator| accumulator.memory_bytes()).sum()
    }

    /// Partial or final rows for some groups, given the keys of all.
    pub fn rows(&mut self, stage: Stage, keys: &[Column], groups: Range<usize>) -> Result<Batch> {
        let mut columns: Vec<_> =
            keys.iter().map(|key| key.slice(groups.start, groups.len())).collect();
        for accumulator in &mut self.each {
            match stage {
                Stage::Final => columns.push(accumulator.finish(groups.clone())?),
                _ => columns.extend(accumulator.state(groups.clone())?),
            }
        }
        Ok(Batch::new(columns, groups.len()))
    }

    /// The rows for all groups.
    pub fn into_rows(mut self, stage: Stage, keys: Vec<Column>) -> Cursor {
        let mut starts = (0..self.groups).step_by(BATCH_ROWS);
        cursor_from(move || {
            starts
                .next()
                .map(|at| self.rows(stage, &keys, at..self.groups.min(at + BATCH_ROWS)))
                .transpose()
        })
    }
}
