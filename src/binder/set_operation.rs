//! Binds UNION, INTERSECT and EXCEPT.
//!
//! INTERSECT is a semi join on all columns, and EXCEPT an anti join, in which NULL equals NULL.
//! With ALL, the copies of each row are numbered first, and the number is one more column to join
//! on:
//!
//! ```text
//! left: x x x => (x,1) (x,2) (x,3)      INTERSECT ALL: (x,1) (x,2) => x x
//! right: x x  => (x,1) (x,2)            EXCEPT ALL:    (x,3)       => x
//! ```

use super::errors::{At, check_steps, counted};
use super::rows::{BoundQuery, column_for, pass_through};
use super::state::Binder;
use crate::base::dialect::{Dialect, Feature};
use crate::base::error::{Result, error};
use crate::expr::aggregate::WindowCall;
use crate::expr::{Field, coercion};
use crate::plan::{Aggregate, FrameBound, FrameSpec, JoinKind, Operator, Plan, Union, Window};
use crate::sql::{Comparison, FrameUnit, Query, SetKind, SetOperator};
use crate::types::DataType;

impl Binder<'_> {
    /// Gathers each run of UNIONs into one operator, so that a long chain is not a deep plan.
    pub(super) fn set_operations(
        &mut self,
        first: &Query,
        rest: &[(SetOperator, Query)],
    ) -> Result<BoundQuery> {
        let mut branches = vec![self.query(first)?];
        let mut steps = 0;
        for (index, (operator, query)) in rest.iter().enumerate() {
            let right = self.query(query)?;
            if right.columns.len() != branches[0].columns.len() {
                let right = counted(right.columns.len(), "column");
                let left = branches[0].columns.len();
                return Err(error!(
                    Invalid,
                    "this query has {right}, but the one before it has {left}"
                )
                .at(query.position));
            }
            if branches[0].columns.iter().zip(&right.columns).any(|(a, b)| mixes_text(&a.1, &b.1)) {
                let feature = Feature::SinceHive4("a set operation on text and another type");
                self.allow(feature).at(query.position)?;
            }
            branches.push(right);
            let next = rest.get(index + 1).map(|(next, _)| *next);
            // Two UNIONs can be one operator, unless the first removes duplicates and the second
            // keeps them. A later UNION DISTINCT does the work of an earlier one.
            let absorbs_this =
                |next: SetOperator| next.kind == SetKind::Union && (operator.all || !next.all);
            if operator.kind == SetKind::Union && next.is_some_and(absorbs_this) {
                continue;
            }
            steps += 1;
            check_steps(steps)?;
            branches = vec![combine(branches, *operator, self.dialect).at(query.position)?];
            // The union is the plan itself, or under UNION DISTINCT its input.
            for node in branches[0].plan.nodes().take(2) {
                self.partition_keys.follow(&node.operator);
            }
        }
        Ok(branches.remove(0))
    }
}

/// Whether one of two columns is text, and the other has another type.
fn mixes_text(left: &Field, right: &Field) -> bool {
    let types = [&left.data_type, &right.data_type];
    !types.contains(&&DataType::Null) && types[0].is_string() != types[1].is_string()
}

/// Applies one set operator. Only UNION may have more than two branches.
fn combine(
    branches: Vec<BoundQuery>,
    operator: SetOperator,
    dialect: Dialect,
) -> Result<BoundQuery> {
    let mut branches = of_common_types(branches, dialect)?;
    let distinct = |rows: BoundQuery| {
        let keys = rows.columns.iter().map(|(_, field)| pass_through(field)).collect();
        BoundQuery {
            plan: rows.plan.then(Operator::Aggregate(Aggregate { keys, aggregates: Vec::new() })),
            ..rows
        }
    };
    let kind = match operator.kind {
        SetKind::Union => {
            return Ok(if operator.all { union(branches) } else { distinct(union(branches)) });
        }
        SetKind::Intersect => JoinKind::Semi,
        SetKind::Except => JoinKind::Anti,
    };
    debug_assert_eq!(branches.len(), 2);
    let mut right = branches.remove(1);
    let mut left = branches.remove(0);
    let columns = left.columns.clone();
    let outputs = left.fields();
    if operator.all {
        left = number_copies(left)?;
        right = number_copies(right)?;
    }
    let equal = |(a, b): (Field, Field)| a.expr().compare(Comparison::NullSafeEqual, b.expr());
    let condition = left.fields().into_iter().zip(right.fields()).map(equal).collect();
    let plan = left.plan.join(kind, right.plan, condition);
    if operator.all {
        return Ok(BoundQuery {
            plan: plan.project(outputs.iter().map(pass_through).collect()),
            columns,
        });
    }
    Ok(distinct(BoundQuery { plan, columns }))
}

/// Numbers the copies of each row, so that under INTERSECT ALL and EXCEPT ALL each meets at most
/// one of the other side.
fn number_copies(mut rows: BoundQuery) -> Result<BoundQuery> {
    let call = WindowCall::row_number()?;
    let number = Field::new("copy", call.data_type.clone());
    let frame = FrameSpec {
        unit: FrameUnit::Rows,
        start: FrameBound::Unbounded,
        end: FrameBound::Unbounded,
    };
    let partition_by = rows.fields().iter().map(Field::expr).collect();
    let window = Window {
        partition_by,
        order_by: Vec::new(),
        functions: vec![(number.clone(), call, frame)],
        top: None,
    };
    rows.columns.push((String::new(), number));
    Ok(BoundQuery { plan: rows.plan.then(Operator::Window(window)), ..rows })
}

/// UNION ALL of branches whose types match, under the first one's names.
pub(super) fn union(mut branches: Vec<BoundQuery>) -> BoundQuery {
    if branches.len() == 1 {
        return branches.remove(0);
    }
    let fields = branches[0]
        .schema()
        .into_iter()
        .map(|(name, data_type)| Field::new(name, data_type))
        .collect();
    let union = Union { fields, branches: branches.iter().map(BoundQuery::fields).collect() };
    BoundQuery::of(Plan::new(
        Operator::Union(union),
        branches.into_iter().map(|rows| rows.plan).collect(),
    ))
}

/// The type that holds the values of a column so far, and also those of type `next`.
pub(super) fn widened(
    column: usize,
    so_far: &DataType,
    next: &DataType,
    dialect: Dialect,
) -> Result<DataType> {
    coercion::common_type(so_far, next, dialect).ok_or_else(|| {
        error!(Invalid, "column {} has values of type {so_far} and of type {next}", column + 1)
    })
}

/// Casts each column of each branch to the type that holds that column's values in all of them.
fn of_common_types(branches: Vec<BoundQuery>, dialect: Dialect) -> Result<Vec<BoundQuery>> {
    let mut types = vec![DataType::Null; branches[0].columns.len()];
    for (column, (_, field)) in branches.iter().flat_map(|rows| rows.columns.iter().enumerate()) {
        types[column] = widened(column, &types[column], &field.data_type, dialect)?;
    }
    branches.into_iter().map(|rows| cast_columns(rows, &types, dialect)).collect()
}

fn cast_columns(rows: BoundQuery, types: &[DataType], dialect: Dialect) -> Result<BoundQuery> {
    if rows.columns.iter().map(|(_, field)| &field.data_type).eq(types) {
        return Ok(rows);
    }
    let mut columns = Vec::new();
    let mut computed = Vec::new();
    for ((name, field), data_type) in rows.columns.into_iter().zip(types) {
        let value = coercion::implicit_cast(field.expr(), data_type, dialect)
            .map_err(|error| error.context(format!("column {name}")))?;
        let (field, value) = column_for(&name, value);
        columns.push((name, field.clone()));
        computed.push((field, value));
    }
    Ok(BoundQuery { plan: rows.plan.project(computed), columns })
}
