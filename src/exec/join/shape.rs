//! A join, compiled against the column order of its inputs, and the rows that it outputs.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::built::Built;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::pipeline::positions;
use crate::expr::{Expr, Field, Predicate};
use crate::plan::{Kept, PhysicalJoin, PhysicalPlan};
use crate::types::format::literal;
use crate::types::{Batch, Column, DataType, set_positions};

pub struct Shape {
    pub streamed: Input,
    pub built: Input,
    pub null_safe: Vec<bool>,
    /// Whether matching pairs are output. Semi, anti and mark joins only ask whether there is one.
    pub outputs_pairs: bool,
    /// The condition beyond the keys, and the columns that it reads.
    pub residual: Option<(Predicate, Vec<Origin>)>,
    pub output: Vec<Origin>,
    pub output_fields: Vec<Field>,
    pub context: Context,
}

pub struct Input {
    pub types: Vec<DataType>,
    /// The key columns' positions.
    pub keys: Vec<usize>,
    pub kept: Kept,
}

/// Where a column comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Streamed(usize),
    Built(usize),
    Mark,
}

/// Streamed row `streamed[i]` with built row `built[i]`, in the order of the streamed rows.
#[derive(Default)]
pub struct Pairs {
    pub streamed: Vec<u32>,
    pub built: Vec<u32>,
}

impl Pairs {
    pub fn len(&self) -> usize {
        self.streamed.len()
    }

    /// Keeps the pairs at these ascending positions.
    pub fn select(&mut self, kept: &[u32]) {
        if kept.len() < self.len() {
            for rows in [&mut self.streamed, &mut self.built] {
                *rows = kept.iter().map(|&pair| rows[pair as usize]).collect();
            }
        }
    }
}

impl Shape {
    pub fn new(plan: &PhysicalPlan, join: &PhysicalJoin, context: &Context) -> Result<Arc<Self>> {
        let (streamed, built) = (&plan.inputs[0], &plan.inputs[1]);
        let origin = |field: &Field| {
            let position = |input: &PhysicalPlan| input.fields.iter().position(|other| other == field);
            position(streamed).map(Origin::Streamed).or(position(built).map(Origin::Built)).unwrap_or(Origin::Mark)
        };
        let condition = Expr::all(join.residual.iter().cloned());
        let read = condition.columns();
        let read: Vec<_> =
            streamed.fields.iter().chain(&built.fields).filter(|f| read.contains(&f.id)).cloned().collect();
        let predicate = (!join.residual.is_empty()).then(|| context.predicate(&condition, &read)).transpose()?;
        let input = |input: &PhysicalPlan, keys: Vec<Field>, kept| {
            positions(&keys, &input.fields).map(|keys| Input { types: input.types(), keys, kept })
        };
        Ok(Arc::new(Self {
            streamed: input(streamed, join.streamed_keys(), join.kept().0)?,
            built: input(built, join.built_keys(), join.kept().1)?,
            null_safe: join.keys.iter().map(|key| key.null_safe).collect(),
            outputs_pairs: join.kind.outputs_right(),
            residual: predicate.map(|predicate| (predicate, read.iter().map(origin).collect())),
            output: plan.fields.iter().map(origin).collect(),
            output_fields: plan.fields.clone(),
            context: context.clone(),
        }))
    }

    /// The rows that can match: those with no NULL in a key that is compared with `=`. `None` is all of them.
    pub fn matchable(&self, keys: &[Column]) -> Option<NullBuffer> {
        NullBuffer::union_many(keys.iter().zip(&self.null_safe).map(|(key, safe)| key.nulls().filter(|_| !safe)))
    }

    /// Whether a streamed row without a match is output.
    pub fn keeps_unmatched_streamed(&self) -> bool {
        matches!(self.streamed.kept, Kept::Unmatched | Kept::All)
    }

    /// Spells one row of key columns, for a note.
    pub fn describe_key(&self, keys: &[Column], row: usize) -> String {
        let types = self.built.keys.iter().map(|&key| &self.built.types[key]);
        let values: Vec<_> =
            keys.iter().zip(types).map(|(key, data_type)| literal(&key.scalar(row), data_type)).collect();
        if values.len() == 1 { values.concat() } else { format!("({})", values.join(", ")) }
    }

    /// What is output of a streamed batch apart from pairs, given which of its rows have a match.
    pub fn kept_streamed(&self, batch: &Batch, matched: BooleanBuffer) -> Batch {
        let own = |origin| if let Origin::Streamed(position) = origin { Some(&batch.columns[position]) } else { None };
        self.kept(self.streamed.kept, &own, matched)
    }

    /// Likewise for the built rows.
    pub fn kept_built(&self, batch: &Batch, matched: BooleanBuffer) -> Batch {
        let own = |origin| if let Origin::Built(position) = origin { Some(&batch.columns[position]) } else { None };
        self.kept(self.built.kept, &own, matched)
    }

    fn kept<'a>(&self, kept: Kept, own: &dyn Fn(Origin) -> Option<&'a Column>, matched: BooleanBuffer) -> Batch {
        let rows = match kept {
            Kept::None => Vec::new(),
            Kept::Matched => set_positions(&matched),
            Kept::Unmatched => set_positions(&!&matched),
            Kept::All => (0..matched.len() as u32).collect(),
        };
        let picker = Picker::new(&rows);
        let column = |(&origin, field): (&Origin, &Field)| match own(origin) {
            Some(column) => picker.pick(column),
            None if origin == Origin::Mark => matched.clone().into(),
            None => Column::all_null(&field.data_type, rows.len()),
        };
        Batch::new(self.output.iter().zip(&self.output_fields).map(column).collect(), rows.len())
    }
}

/// The given columns of some pairs.
pub fn paired(origins: &[Origin], streamed: &Batch, built: &Built, pairs: &Pairs) -> Batch {
    let (streamed_rows, built_rows) = (Picker::new(&pairs.streamed), Picker::new(&pairs.built));
    let column = |origin: &Origin| match *origin {
        Origin::Streamed(position) => streamed_rows.pick(&streamed.columns[position]),
        Origin::Built(position) => built.pick(position, &built_rows),
        Origin::Mark => unreachable!("a mark join outputs no pairs"),
    };
    Batch::new(origins.iter().map(column).collect(), pairs.len())
}

/// Takes the same rows from several columns, with no copy if they are consecutive.
pub struct Picker<'a> {
    pub rows: &'a [u32],
    pub consecutive: bool,
}

impl<'a> Picker<'a> {
    pub fn new(rows: &'a [u32]) -> Self {
        let spans_its_length = rows.last().is_some_and(|last| last.wrapping_sub(rows[0]) as usize == rows.len() - 1);
        let ascends = || rows.iter().zip(&rows[1..]).fold(true, |ascends, (row, next)| ascends & (row < next));
        Self { rows, consecutive: spans_its_length && ascends() }
    }

    pub fn pick(&self, column: &Column) -> Column {
        if self.consecutive { column.slice(self.rows[0] as usize, self.rows.len()) } else { column.gather(self.rows) }
    }
}
