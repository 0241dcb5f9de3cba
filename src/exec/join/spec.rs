//! A join, compiled against the column order of its inputs.
//!
//! No strategy asks what type of join it runs. A join outputs matching pairs or does not, and
//! besides them it *preserves* some rows of a side: it outputs them once, without a partner.
//!
//! ```text
//!               pairs   left rows preserved   right rows preserved
//! inner         yes     none                  none
//! left outer    yes     unmatched             none
//! full outer    yes     unmatched             unmatched
//! semi          no      matched               none
//! anti          no      unmatched             none
//! mark          no      all, with a mark      none
//! ```
//!
//! Either of left and right may be the build side.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::pairs::RowPicker;
use super::ranges::RangeSpec;
use crate::base::error::Result;
use crate::exec::OperatorContext;
use crate::exec::fields::positions;
use crate::exec::shuffle::Partitioner;
use crate::expr::{Expr, Field, Predicate};
use crate::plan::{PhysicalJoin, PhysicalPlan, PreservedRows};
use crate::types::format::literal;
use crate::types::{Batch, Column, DataType, set_positions};

pub struct JoinSpec {
    pub probe: SideSpec,
    pub build: SideSpec,
    /// For each key, whether it is compared with `<=>`, under which NULL equals NULL.
    pub null_safe: Vec<bool>,
    /// Whether matching pairs are output. Semi, anti and mark joins only ask whether there is one.
    pub outputs_pairs: bool,
    pub residual: Option<Residual>,
    pub ranges: Option<RangeSpec>,
    pub output: Vec<JoinColumn>,
    pub output_fields: Vec<Field>,
    pub context: OperatorContext,
}

/// One input of a join.
pub struct SideSpec {
    pub types: Vec<DataType>,
    /// The key columns' positions.
    pub keys: Vec<usize>,
    pub preserved: PreservedRows,
}

/// The part of the join condition that is not an equality of keys.
pub struct Residual {
    pub predicate: Predicate,
    /// The columns that the predicate takes as its input.
    pub columns: Vec<JoinColumn>,
}

/// A column of joined rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinColumn {
    /// The probe side's column at this position.
    Probe(usize),
    /// The build side's column at this position.
    Build(usize),
    /// A mark join's flag, which says whether the row has a match.
    Mark,
}

impl JoinSpec {
    pub fn new(
        [probe, build]: [&PhysicalPlan; 2],
        join: &PhysicalJoin,
        output: &[Field],
        context: &OperatorContext,
    ) -> Result<Arc<Self>> {
        let locate = |field: &Field| {
            let position_in =
                |input: &PhysicalPlan| input.fields.iter().position(|other| other == field);
            match (position_in(probe), position_in(build)) {
                (Some(position), _) => JoinColumn::Probe(position),
                (None, Some(position)) => JoinColumn::Build(position),
                (None, None) => JoinColumn::Mark,
            }
        };

        let mut residual = None;
        if !join.residual.is_empty() {
            // The predicate gets only the columns that it reads, since they are gathered for every
            // candidate pair.
            let condition = Expr::all(join.residual.iter().cloned());
            let ids = condition.columns();
            let both_sides = probe.fields.iter().chain(&build.fields);
            let read: Vec<_> =
                both_sides.filter(|field| ids.contains(&field.id)).cloned().collect();
            residual = Some(Residual {
                predicate: context.predicate(&condition, &read)?,
                columns: read.iter().map(locate).collect(),
            });
        }

        Ok(Arc::new(Self {
            probe: SideSpec::new(probe, &join.probe_keys(), join.preserved_probe_rows())?,
            build: SideSpec::new(build, &join.build_keys(), join.preserved_build_rows())?,
            null_safe: join.keys.iter().map(|key| key.null_safe).collect(),
            outputs_pairs: join.kind.outputs_right(),
            residual,
            ranges: RangeSpec::new(&join.inequalities, &probe.fields, &build.fields)?,
            output: output.iter().map(locate).collect(),
            output_fields: output.to_vec(),
            context: context.clone(),
        }))
    }

    /// The rows that can match: those with no NULL in a key that is compared with `=`. `None`
    /// stands for every row.
    pub fn matchable(&self, keys: &[Column]) -> Option<NullBuffer> {
        let keys = keys.iter().zip(&self.null_safe);
        NullBuffer::union_many(keys.map(|(key, null_safe)| key.nulls().filter(|_| !null_safe)))
    }

    /// Spells one row of key columns, for a note in EXPLAIN ANALYZE.
    pub fn describe_key(&self, keys: &[Column], row: usize) -> String {
        let types = self.build.keys.iter().map(|&key| &self.build.types[key]);
        let values: Vec<_> = keys
            .iter()
            .zip(types)
            .map(|(key, data_type)| literal(&key.scalar(row), data_type))
            .collect();
        if values.len() == 1 { values.concat() } else { format!("({})", values.join(", ")) }
    }

    /// The output for the preserved rows of a probe batch, given which of its rows have a match.
    pub fn preserved_probe_rows(&self, batch: &Batch, matched: BooleanBuffer) -> Batch {
        let own_column = |column| match column {
            JoinColumn::Probe(position) => Some(&batch.columns[position]),
            _ => None,
        };
        self.preserved_rows(self.probe.preserved, &own_column, matched)
    }

    /// The output for the preserved rows of a build batch, given which of its rows have a match.
    pub fn preserved_build_rows(&self, batch: &Batch, matched: BooleanBuffer) -> Batch {
        let own_column = |column| match column {
            JoinColumn::Build(position) => Some(&batch.columns[position]),
            _ => None,
        };
        self.preserved_rows(self.build.preserved, &own_column, matched)
    }

    /// `own_column` finds the columns of the preserved side. Those of the other side are NULL.
    fn preserved_rows<'a>(
        &self,
        preserved: PreservedRows,
        own_column: &dyn Fn(JoinColumn) -> Option<&'a Column>,
        matched: BooleanBuffer,
    ) -> Batch {
        let rows = match preserved {
            PreservedRows::None => Vec::new(),
            PreservedRows::Matched => set_positions(&matched),
            PreservedRows::Unmatched => set_positions(&!&matched),
            PreservedRows::All => (0..matched.len() as u32).collect(),
        };
        let picker = RowPicker::new(&rows);
        let values = |(&column, field): (&JoinColumn, &Field)| match own_column(column) {
            Some(values) => picker.pick(values),
            None if column == JoinColumn::Mark => matched.clone().into(),
            None => Column::all_null(&field.data_type, rows.len()),
        };
        Batch::new(self.output.iter().zip(&self.output_fields).map(values).collect(), rows.len())
    }
}

impl SideSpec {
    fn new(input: &PhysicalPlan, keys: &[Field], preserved: PreservedRows) -> Result<Self> {
        let keys = positions(keys, &input.fields)?;
        Ok(Self { types: input.types(), keys, preserved })
    }

    /// Whether the join has to record which of this side's rows have a match.
    #[inline]
    pub fn is_preserved(&self) -> bool {
        self.preserved != PreservedRows::None
    }

    /// Whether a row of this side is output even if it has no match.
    pub fn outputs_unmatched(&self) -> bool {
        matches!(self.preserved, PreservedRows::Unmatched | PreservedRows::All)
    }

    /// Divides this side's rows by the hash of their keys. Given the same arguments, both sides
    /// send equal keys to the same part.
    pub fn partitioner(&self, parts: usize, level: u32) -> Partitioner {
        Partitioner::by_hash(self.keys.clone(), parts, level)
    }
}
