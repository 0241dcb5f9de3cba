//! Rewrites partitions whose stored rows no longer suit their table's definition.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::dialect::{Dialect, OnLoss};
use crate::base::error::Result;
use crate::base::settings::keys::REFUSE_LOSSY_TYPE_CHANGES;
use crate::catalog::{Change, Partition, Table, TableColumn};
use crate::expr::{
    self, CallContext, CastKind, Expr, Field, FunctionKind, Op, UserFunction, coercion, decimal,
};
use crate::files;
use crate::plan::{Operator, PartitionValue, Plan, Scan, ScanColumn, Write, WriteRoute};
use crate::sql::Comparison;
use crate::statement::{self, NO_VIEWS, StatementContext};
use crate::transaction::Attempt;
use crate::types::{DataType, StructField};

/// Rewrites what must be rewritten now that `old` has become `new`.
///
/// As in Hive, a new layout is for partitions written from now on. A table with no partition
/// columns would never get it that way, so that is rewritten at once.
pub fn follow_definition(
    context: &StatementContext,
    attempt: &Attempt,
    old: &Arc<Table>,
    new: &Arc<Table>,
) -> Result<()> {
    if old.columns == new.columns && old.layout == new.layout {
        return Ok(());
    }
    // Every row must be read if a type's storage changes, or if a column becomes NOT NULL.
    let must_convert = new.columns.iter().any(|now| match old.column_by_id(now.id) {
        Some(was) => {
            !was.data_type.widens_in_storage_to(&now.data_type) || (now.not_null && !was.not_null)
        }
        None => now.not_null,
    });
    let type_in = |table: &Table, id| table.column_by_id(id).map(|column| column.data_type.clone());
    for partition in attempt.snapshot().partitions(old)? {
        // A key of another type may hash and sort differently.
        let has_retyped_key =
            partition.layout.columns().any(|id| type_in(old, id) != type_in(new, id));
        let is_outdated = new.partition_columns.is_empty() && partition.layout != new.layout;
        if must_convert || has_retyped_key || is_outdated {
            rewrite(context, attempt, old, new, &partition)?;
        }
    }
    Ok(())
}

/// Reads the partition as part of `old`, and stores it in the columns and the layout of `new`.
pub fn rewrite(
    context: &StatementContext,
    attempt: &Attempt,
    old: &Arc<Table>,
    new: &Arc<Table>,
    partition: &Arc<Partition>,
) -> Result<()> {
    let field = |column: &TableColumn| Field::new(column.name.as_str(), column.data_type.clone());
    let mut read = Vec::new();
    let mut computed = Vec::new();
    for now in &new.columns {
        let value = match old.column_by_id(now.id) {
            Some(was) => {
                let stored = field(was);
                read.push((stored.clone(), ScanColumn::Stored(was.id)));
                converted(context, stored.expr(), now)?
            }
            None => Expr::null(now.data_type.clone()),
        };
        let has_null =
            format!("column {} cannot be NOT NULL: it has no value in some rows", now.name);
        computed.push((
            field(now),
            if now.not_null { fail_if(value.clone().null_test(), &has_null, value) } else { value },
        ));
    }
    // This comes after the casts are bound, so that an impossible one fails even with no rows.
    if partition.rows() == 0 {
        attempt.record(Change::Rearrange {
            table: new.clone(),
            partition: Partition::empty(new, partition.key.clone()),
        });
        return Ok(());
    }
    let scan = Scan {
        table: old.clone(),
        partitions: vec![partition.clone()].into(),
        columns: read,
        filters: Vec::new(),
    };
    let write = Write {
        route: WriteRoute::Direct,
        table: new.clone(),
        columns: computed.iter().map(|(field, _)| field.clone()).collect(),
        partition: partition.key.iter().cloned().map(PartitionValue::Static).collect(),
        overwrite: true,
        drops_others: false,
        if_absent: false,
        counted: true,
    };
    let plan =
        Plan::new(Operator::Scan(scan), Vec::new()).project(computed).then(Operator::Write(write));
    // Values change only with their column's type, and that has already made the table's
    // materialized views stale.
    attempt.rearrange(|| statement::start(context, attempt, plan, NO_VIEWS).map(drop))?;
    // Rewritten rows do not count as changed by the statement.
    context.request.report.rows_changed.store(0, Relaxed);
    Ok(())
}

/// `value` cast to the column's new type, with a guard that fails for a value that would be lost.
///
/// In Hive a change of type leaves the files alone and can be undone. Here it cannot be.
fn converted(context: &StatementContext, value: Expr, to: &TableColumn) -> Result<Expr> {
    let from = value.data_type.clone();
    if from != to.data_type && only_gains_fields(&from, &to.data_type) {
        return with_new_fields(value, &to.data_type);
    }
    // This cast gives NULL or a cut value for a bad row, so that the guard can say what is wrong.
    let lenient = Dialect { on_loss: OnLoss::Count, ..Dialect::default() };
    let cast = coercion::cast(value.clone(), &to.data_type, CastKind::Written, lenient);
    let cast = cast.map_err(|error| error.context(format!("column {}", to.name)))?;
    if from.widens_in_storage_to(&to.data_type)
        || !context.settings().value(REFUSE_LOSSY_TYPE_CHANGES)
    {
        return Ok(cast);
    }
    // A value that an INSERT would refuse is refused here too.
    let stored =
        coercion::implicit_cast(value.clone(), &to.data_type, Dialect::of(context.settings()))?;
    let is_refused =
        Expr::all([value.clone().null_test().negated(), stored.or_null_on_failure()?.null_test()]);
    // A number read from text may be spelt differently, and a conversion to floating point is
    // expected to round.
    let may_differ = (from.is_string() && !to.data_type.is_string()) || to.data_type.is_floating();
    // Otherwise, a value is intact if casting it back gives the original.
    let is_lost = match coercion::cast(cast.clone(), &from, CastKind::Try, Dialect::default()) {
        Ok(back) if !may_differ => value.compare(Comparison::NullSafeEqual, back).negated(),
        // The value may differ, or there is no cast back.
        _ => {
            let vanishes =
                Expr::all([value.clone().null_test().negated(), cast.clone().null_test()]);
            Expr::any([vanishes, is_distorted(context, value, cast.clone())?])
        }
    };
    let message = format!(
        "column {} has values that {} cannot hold; SET {REFUSE_LOSSY_TYPE_CHANGES}=false to cast \
         them",
        to.name, to.data_type
    );
    Ok(fail_if(Expr::any([is_lost, is_refused]), &message, cast))
}

/// Whether `to` is `from`, but for wider numbers and more fields at the ends of its structs.
fn only_gains_fields(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Struct(old), DataType::Struct(new)) => {
            let is_kept = |(old, new): (&StructField, &StructField)| {
                old.name == new.name && is_held_by(&old.data_type, &new.data_type)
            };
            old.len() <= new.len() && old.iter().zip(new.iter()).all(is_kept)
        }
        (DataType::Array(old), DataType::Array(new)) => only_gains_fields(old, new),
        (DataType::Map(old_key, old), DataType::Map(new_key, new)) => {
            old_key == new_key && only_gains_fields(old, new)
        }
        _ => false,
    }
}

fn is_held_by(from: &DataType, to: &DataType) -> bool {
    from.widens_in_storage_to(to) || only_gains_fields(from, to)
}

/// A cast matches fields by position and needs them all. This matches them by name, as a file's
/// are, and leaves the new ones NULL.
fn with_new_fields(value: Expr, to: &DataType) -> Result<Expr> {
    const NAME: &str = "with_new_fields";
    let (from, target) = (value.data_type.clone(), to.clone());
    let conversion = UserFunction {
        name: NAME.into(),
        kind: FunctionKind::Scalar,
        parameters: vec![from.clone()],
        returns: to.clone(),
        volatile: false,
        body: Arc::new(move |args| files::convert(&args.columns[0], &from, &target)),
    };
    let context = CallContext { user_functions: vec![conversion], ..CallContext::default() };
    expr::call(NAME, vec![value], &context, Dialect::default())
}

/// Whether a cast from text, or to floating point, has changed more than the spelling or the last
/// digits.
fn is_distorted(context: &StatementContext, value: Expr, cast: Expr) -> Result<Expr> {
    let differs_as = |finer: DataType| {
        coercion::compare(
            Comparison::NotEqual,
            value.clone().cast(&finer),
            cast.clone().cast(&finer),
            Dialect::default(),
        )
    };
    let is_spelt = |pattern: &str| {
        let text = value.clone().cast(&DataType::String);
        expr::call_builtin(
            "rlike",
            vec![text, Expr::literal(pattern, DataType::String)],
            &context.call,
            Dialect::default(),
        )
    };
    let exact_number = decimal::precision_and_scale(&cast.data_type)
        .zip(decimal::with_most_places(&cast.data_type));
    match (&cast.data_type, exact_number) {
        // A time of day was cut off.
        (DataType::Date, _) => differs_as(DataType::Timestamp),
        (DataType::Boolean, _) => Ok(is_spelt("(?i)^(true|false|yes|no|on|off|1|0)$")?.negated()),
        (DataType::Float | DataType::Double, _) => {
            let is_one_of = |values: &[f64]| {
                let values = values.iter().map(|&it| Expr::literal(it, cast.data_type.clone()));
                coercion::in_list(cast.clone(), values.collect(), Dialect::default())
            };
            let is_infinite = is_one_of(&[f64::INFINITY, f64::NEG_INFINITY])?;
            let overflowed = Expr::all([is_infinite, is_spelt("(?i)inf")?.negated()]);
            let underflowed = Expr::all([is_one_of(&[0.0])?, is_spelt("^[^eE]*[1-9]")?]);
            Ok(Expr::any([overflowed, underflowed]))
        }
        // Digits after the point were cut off.
        (_, Some(((_, scale), finer))) => Ok(Expr::any([
            // '1.0000000000000000000000000000000000000001', which is finer than any decimal.
            is_spelt(&format!(r"\.\d{{{scale},}}[1-9][^eE]*$"))?,
            // '15e-1' as an INT.
            differs_as(finer)?,
            // '1e-50', which is zero as any decimal.
            Expr::all([is_spelt("[eE]")?, differs_as(DataType::Double)?]),
        ])),
        _ => Ok(Expr::boolean(false)),
    }
}

/// `value`, or an error with `message` for a row in which `condition` holds.
fn fail_if(condition: Expr, message: &str, value: Expr) -> Expr {
    let data_type = value.data_type.clone();
    Expr::new(
        Op::Case,
        vec![condition, Expr::raise_error(message, data_type.clone()), value],
        data_type,
    )
}
