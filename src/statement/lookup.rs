//! Answers `SELECT columns FROM table WHERE key = value AND ...` by seeking, with no optimizer, no
//! operators and no threads. For a few rows those would cost far more than finding the rows does.

use std::sync::Arc;

use super::context::StatementContext;
use super::output::Output;
use crate::base::error::Result;
use crate::base::settings::keys::{DISABLED_PASSES, SUPPORT_CONCURRENCY};
use crate::catalog::{Table, TableKind, as_partition_value};
use crate::exec::{self, SoughtKey};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Operator, Plan, Scan, ScanColumn};
use crate::sql::{Body, Comparison, Expression, ExpressionKind, Query, TableSource};
use crate::transaction::Attempt;
use crate::types::{DataType, Scalar};

/// A query of that form, for any values of its parameters.
pub struct Lookup {
    table: Arc<Table>,
    keys: Vec<Equality>,
    /// The result's columns.
    fields: Vec<Field>,
    sources: Vec<ScanColumn>,
}

/// `column = value`
struct Equality {
    column: ScanColumn,
    data_type: DataType,
    value: Value,
}

enum Value {
    Constant(Scalar),
    Parameter(usize),
}

impl Lookup {
    /// `plan` is `query`, as it was just bound.
    pub fn of(query: &Query, plan: &Plan, context: &StatementContext) -> Option<Self> {
        // Hive's lock managers lock the partitions that a plan reads.
        let settings = context.settings();
        if settings.value(SUPPORT_CONCURRENCY) || !settings.value(DISABLED_PASSES).is_empty() {
            return None;
        }
        let fields = plan.fields();
        let (outputs, filtered) = below_projections(plan)?;
        let (Operator::Filter(condition), [Plan { operator: Operator::Scan(scan), .. }]) =
            (&filtered.operator, &filtered.inputs[..])
        else {
            return None;
        };
        if !matches!(scan.table.kind, TableKind::Managed | TableKind::Temporary) {
            return None;
        }
        let written = written_terms(query)?;
        let terms = condition.clone().conjuncts();
        if terms.len() != written.len() {
            return None;
        }
        let keys =
            terms.iter().zip(written).map(|(term, written)| Equality::of(term, written, scan));
        let keys = keys.collect::<Option<Vec<_>>>()?;
        let is_given = |place| keys.iter().any(|key| key.column == ScanColumn::Partition(place));
        if !(0..scan.table.partition_columns.len()).all(is_given) {
            return None;
        }
        let sources = outputs.iter().map(|field| source_of(field, scan)).collect::<Option<_>>()?;
        Some(Self { table: scan.table.clone(), keys, fields, sources })
    }

    /// `None` if the values do not suit, or the table's layout does not narrow the search to a few
    /// row groups. The query then needs a plan.
    pub fn run(&self, context: &StatementContext, attempt: &Attempt) -> Result<Option<Output>> {
        let mut partition_key = vec![Scalar::Null; self.table.partition_columns.len()];
        let mut sought = Vec::new();
        for key in &self.keys {
            let Some(value) = key.value(context.parameters) else { return Ok(None) };
            match key.column {
                ScanColumn::Stored(column) => {
                    sought.push(SoughtKey { column, data_type: &key.data_type, value })
                }
                ScanColumn::Partition(place) if partition_key[place].is_null() => {
                    partition_key[place] = as_partition_value(value.clone(), context.settings());
                }
                _ => return Ok(None),
            }
        }
        // What the default partition's name means in a comparison is for the binder to say.
        if partition_key.iter().any(Scalar::is_null) {
            return Ok(None);
        }
        let snapshot = attempt.snapshot();
        let batches = match snapshot.partition(&self.table, &partition_key)? {
            None => Some(Vec::new()),
            Some(partition) => {
                let reader = snapshot.reader(&self.table);
                let found = exec::seek(&partition, &sought, &self.fields, &self.sources, &reader);
                // A scan that meets the same fault says where it is.
                found.ok().flatten()
            }
        };
        let Some(batches) = batches else { return Ok(None) };
        attempt.lock_plan(&[], std::slice::from_ref(&self.table))?;
        Ok(Some(Output::of(&self.fields, batches.into_iter().map(Ok))))
    }
}

impl Equality {
    /// `term` is `written`, as it was bound.
    fn of(term: &Expr, written: &Expression, scan: &Scan) -> Option<Self> {
        let (Op::Compare(Comparison::Equal), [a, b]) = (&term.op, &term.args[..]) else {
            return None;
        };
        let ExpressionKind::Compare(Comparison::Equal, sides) = &written.kind else { return None };
        let (column, constant, side) = if a.as_literal().is_some() { (b, a, 0) } else { (a, b, 1) };
        let (field, constant) = (column.as_unchanged_column()?, constant.as_literal()?);
        let is_name = |side: &Expression| {
            side.as_name().is_some()
                || matches!(&side.kind, ExpressionKind::Member(table, _) if table.as_name().is_some())
        };
        let is_exact = !field.data_type.is_floating() && !field.data_type.is_nested();
        if !is_exact || !is_name(&sides[1 - side]) {
            return None;
        }
        let value = match sides[side].kind {
            ExpressionKind::Parameter(index) => Value::Parameter(index),
            ExpressionKind::Literal(..) | ExpressionKind::TypedString(..) => {
                Value::Constant(constant.clone())
            }
            _ => return None,
        };
        Some(Self { column: source_of(field, scan)?, data_type: field.data_type.clone(), value })
    }

    /// `None` unless it is one of the column's own values.
    fn value<'v>(&'v self, parameters: &'v [(Scalar, DataType)]) -> Option<&'v Scalar> {
        let value = match &self.value {
            Value::Constant(value) => value,
            Value::Parameter(index) => {
                let (value, given) = &parameters[*index];
                let are_integers = given.is_integer() && self.data_type.is_integer();
                let is_text =
                    *given == DataType::String && matches!(self.data_type, DataType::Varchar(_));
                (*given == self.data_type || are_integers || is_text).then_some(value)?
            }
        };
        let is_in_range = match (value.as_int(), self.data_type.value_range()) {
            (Some(number), Some((least, greatest))) => (least..=greatest).contains(&number),
            _ => true,
        };
        (!value.is_null() && is_in_range).then_some(value)
    }
}

/// The plan without the projections at its top, and its column for each of theirs, if they compute
/// nothing.
fn below_projections(mut plan: &Plan) -> Option<(Vec<Field>, &Plan)> {
    let mut fields = plan.fields();
    while let Operator::Project(project) = &plan.operator {
        for field in &mut fields {
            let (_, value) = project.columns.iter().find(|(own, _)| own == field)?;
            *field = value.as_column()?.clone();
        }
        plan = &plan.inputs[0];
    }
    Some((fields, plan))
}

/// The terms of the query's WHERE, if it reads one table by its name.
fn written_terms(query: &Query) -> Option<&[Expression]> {
    let Body::Select(select) = &query.body else { return None };
    if !query.ctes.is_empty()
        || !matches!(select.from.as_ref()?.first.source, TableSource::Table(_))
    {
        return None;
    }
    let filter = select.filter.as_ref()?;
    Some(match &filter.kind {
        ExpressionKind::And(terms) => terms,
        _ => std::slice::from_ref(filter),
    })
}

fn source_of(field: &Field, scan: &Scan) -> Option<ScanColumn> {
    scan.columns.iter().find(|(own, _)| own == field).map(|(_, column)| *column)
}
