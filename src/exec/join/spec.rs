//! A join, compiled against the column order of its inputs, and the rows that it outputs.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::base::error::Result;
use crate::exec::Context;
use crate::exec::fields::positions;
use crate::expr::{Expr, Field, Predicate};
use crate::plan::{PhysicalJoin, PhysicalPlan, PreservedRows};
use crate::types::format::literal;
use crate::types::{Batch, Column, DataType, set_positions};

pub struct JoinSpec {
    pub probe: SideSpec,
    pub build: SideSpec,
    pub null_safe: Vec<bool>,
    /// Whether matching pairs are output. Semi, anti and mark joins only ask whether there is one.
    pub outputs_pairs: bool,
    /// The condition beyond the keys, and the columns that it reads.
    pub residual: Option<(Predicate, Vec<Origin>)>,
    pub output: Vec<Origin>,
    pub output_fields: Vec<Field>,
    pub context: Context,
}

pub struct SideSpec {
    pub types: Vec<DataType>,
    /// The key columns' positions.
    pub keys: Vec<usize>,
    pub preserved: PreservedRows,
}

/// Where a column comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Probe(usize),
    Build(usize),
    Mark,
}

/// Probe row `probe[i]` with build row `build[i]`, in the order of the probe rows.
#[derive(Default)]
pub struct Pairs {
    pub probe: Vec<u32>,
    pub build: Vec<u32>,
}

impl Pairs {
    pub fn len(&self) -> usize {
        self.probe.len()
    }

    /// Keeps the pairs at these ascending positions.
    pub fn select(&mut self, positions: &[u32]) {
        if positions.len() < self.len() {
            for rows in [&mut self.probe, &mut self.build] {
                *rows = positions.iter().map(|&pair| rows[pair as usize]).collect();
            }
        }
    }
}

impl JoinSpec {
    pub fn new(plan: &PhysicalPlan, join: &PhysicalJoin, context: &Context) -> Result<Arc<Self>> {
        let (probe, build) = (&plan.inputs[0], &plan.inputs[1]);
        let origin = |field: &Field| {
            let position =
                |input: &PhysicalPlan| input.fields.iter().position(|other| other == field);
            position(probe)
                .map(Origin::Probe)
                .or(position(build).map(Origin::Build))
                .unwrap_or(Origin::Mark)
        };
        let condition = Expr::all(join.residual.iter().cloned());
        let read = condition.columns();
        let read: Vec<_> = probe
            .fields
            .iter()
            .chain(&build.fields)
            .filter(|f| read.contains(&f.id))
            .cloned()
            .collect();
        let predicate = (!join.residual.is_empty())
            .then(|| context.predicate(&condition, &read))
            .transpose()?;
        let input = |input: &PhysicalPlan, keys: Vec<Field>, preserved| {
            positions(&keys, &input.fields).map(|keys| SideSpec {
                types: input.types(),
                keys,
                preserved,
            })
        };
        Ok(Arc::new(Self {
            probe: input(probe, join.probe_keys(), join.preserved_probe_rows())?,
            build: input(build, join.build_keys(), join.preserved_build_rows())?,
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
        NullBuffer::union_many(
            keys.iter().zip(&self.null_safe).map(|(key, safe)| key.nulls().filter(|_| !safe)),
        )
    }

    /// Whether a probe row without a match is output.
    pub fn preserves_unmatched_probe_rows(&self) -> bool {
        matches!(self.probe.preserved, PreservedRows::Unmatched | PreservedRows::All)
    }

    /// Spells one row of key columns, for a note.
    pub fn describe_key(&self, keys: &[Column], row: usize) -> String {
        let types = self.build.keys.iter().map(|&key| &self.build.types[key]);
        let values: Vec<_> = keys
            .iter()
            .zip(types)
            .map(|(key, data_type)| literal(&key.scalar(row), data_type))
            .collect();
        if values.len() == 1 { values.concat() } else { format!("({})", values.join(", ")) }
    }

    /// What is output of a probe batch apart from pairs, given which of its rows have a match.
    pub fn preserved_probe_rows(&self, batch: &Batch, matched: BooleanBuffer) -> Batch {
        let own = |origin| {
            if let Origin::Probe(position) = origin { Some(&batch.columns[position]) } else { None }
        };
        self.preserved_rows(self.probe.preserved, &own, matched)
    }

    /// Likewise for the build rows.
    pub fn preserved_build_rows(&self, batch: &Batch, matched: BooleanBuffer) -> Batch {
        let own = |origin| {
            if let Origin::Build(position) = origin { Some(&batch.columns[position]) } else { None }
        };
        self.preserved_rows(self.build.preserved, &own, matched)
    }

    fn preserved_rows<'a>(
        &self,
        preserved: PreservedRows,
        own: &dyn Fn(Origin) -> Option<&'a Column>,
        matched: BooleanBuffer,
    ) -> Batch {
        let rows = match preserved {
            PreservedRows::None => Vec::new(),
            PreservedRows::Matched => set_positions(&matched),
            PreservedRows::Unmatched => set_positions(&!&matched),
            PreservedRows::All => (0..matched.len() as u32).collect(),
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

/// Takes the same rows from several columns, with no copy if they are consecutive.
pub struct Picker<'a> {
    pub rows: &'a [u32],
    pub consecutive: bool,
}

impl<'a> Picker<'a> {
    pub fn new(rows: &'a [u32]) -> Self {
        let spans_its_length =
            rows.last().is_some_and(|last| last.wrapping_sub(rows[0]) as usize == rows.len() - 1);
        let ascends = || {
            rows.iter().zip(&rows[1..]).fold(true, |ascends, (row, next)| ascends & (row < next))
        };
        Self { rows, consecutive: spans_its_length && ascends() }
    }

    pub fn pick(&self, column: &Column) -> Column {
        if self.consecutive {
            column.slice(self.rows[0] as usize, self.rows.len())
        } else {
            column.gather(self.rows)
        }
    }
}
