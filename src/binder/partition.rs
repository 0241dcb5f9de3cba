//! Binds `PARTITION (...)` clauses to keys, and predicates to the partitions that meet them.

use std::sync::Arc;

use super::errors::At;
use super::insert::cast_for_column;
use super::level::Clause;
use super::rows::{field_for_column, named_fields};
use super::scope::Scope;
use super::state::Binder;
use crate::base::dialect::{Dialect, Feature, MixedTypes, OnLoss, TableFiles};
use crate::base::error::{Error, Position, Result, error};
use crate::catalog::{Partition, Table, TableColumn, as_partition_value, default_partition_name};
use crate::expr::decimal::with_most_places;
use crate::expr::{Expr, Field, Predicate, coercion};
use crate::plan::partitions_meeting;
use crate::sql::{Expression, ExpressionKind, Name, PartitionSpec};
use crate::types::format::literal;
use crate::types::{Batch, Column, DataType, Scalar};

impl Binder<'_> {
    /// The whole key of the one partition that `spec` names, whether or not it exists.
    pub fn partition_key(&mut self, table: &Table, spec: &PartitionSpec) -> Result<Vec<Scalar>> {
        let values = self.partition_values(table, spec)?.into_iter().zip(&table.partition_columns);
        values.map(|(value, column)| value.ok_or_else(|| no_value(column, spec))).collect()
    }

    /// The leading values of a key, for LOCK and SHOW LOCKS.
    pub fn partition_prefix(&mut self, table: &Table, spec: &PartitionSpec) -> Result<Vec<Scalar>> {
        let values = self.partition_values(table, spec)?.into_iter().zip(&table.partition_columns);
        values
            .take(spec.len())
            .map(|(value, column)| value.ok_or_else(|| no_value(column, spec)))
            .collect()
    }

    /// The partitions that have the values in `spec`, which may name only some columns, or none.
    pub fn partitions_in(
        &mut self,
        table: &Table,
        spec: &PartitionSpec,
    ) -> Result<Vec<Arc<Partition>>> {
        let wanted = self.partition_values(table, spec)?;
        let prefix: Vec<Scalar> = wanted.iter().map_while(Clone::clone).collect();
        let mut partitions = self.context.snapshot.partitions_within(table, &prefix, None, None)?;
        partitions.retain(|partition| {
            wanted
                .iter()
                .zip(&partition.key)
                .all(|(wanted, key)| wanted.as_ref().is_none_or(|value| value == key))
        });
        Ok(partitions)
    }

    /// The partitions that meet every term.
    pub fn partitions_where(
        &mut self,
        table: &Table,
        terms: &[Expression],
    ) -> Result<Vec<Arc<Partition>>> {
        let Some(first) = terms.first() else { return self.context.snapshot.partitions(table) };
        check_partitioned(table, first.position)?;
        let fields: Vec<Field> = table.partition_columns.iter().map(field_for_column).collect();
        let scope = Scope::new(vec![table.name.name.clone()], named_fields(&fields));
        let (conditions, level) =
            self.with_level(scope, Clause::PerRow("PARTITION"), |binder| {
                terms.iter().map(|term| binder.partition_term(term)).collect::<Result<Vec<_>>>()
            })?;
        if !level.pending.is_empty() {
            return Err(
                error!(Unsupported, "a subquery cannot choose partitions").at(first.position)
            );
        }
        // A key that reads as the default partition's name is not stored in that name's place.
        let is_as_stored = |field: &&Field| !self.reads_default_name(&field.data_type);
        let columns: Vec<_> = fields.iter().map(|field| Some(field).filter(is_as_stored)).collect();
        let partitions = partitions_meeting(self.context.snapshot, table, &columns, &conditions)?;
        // The terms are evaluated on a batch with one row for each partition's key.
        let default_name = Scalar::text(default_partition_name(&self.context.call.settings));
        let column = |(index, field): (usize, &Field)| {
            let is_named = self.reads_default_name(&field.data_type);
            let keys = partitions.iter().map(|partition| &partition.key[index]);
            let keys = keys.map(|key| if is_named && key.is_null() { &default_name } else { key });
            Column::from_scalars(&field.data_type, keys)
        };
        let keys = Batch::new(fields.iter().enumerate().map(column).collect(), partitions.len());
        let chosen =
            Predicate::new(&Expr::all(conditions), &fields).and_then(|mut test| test.select(&keys));
        Ok(chosen
            .at(first.position)?
            .into_iter()
            .map(|row| partitions[row as usize].clone())
            .collect())
    }

    /// Binds one term. In `column op constant`, the constant is compared in the column's type, as
    /// the keys were converted to that when they were written. It may name the default partition.
    fn partition_term(&mut self, term: &Expression) -> Result<Expr> {
        use crate::sql::Comparison::{Equal, NotEqual};
        let ExpressionKind::Compare(comparison, operands) = &term.kind else {
            return self.condition(term);
        };
        let column = self.expression(&operands[0])?;
        let value = self.expression(&operands[1])?;
        let is_null = |name| {
            self.names_default_partition(name) && !self.reads_default_name(&column.data_type)
        };
        match (value.as_literal(), comparison) {
            (Some(name), Equal) if is_null(name) => Ok(column.null_test()),
            (Some(name), NotEqual) if is_null(name) => Ok(column.null_test().negated()),
            (Some(_), _) if column.data_type.is_string() => coercion::compare(
                *comparison,
                column,
                value.cast(&DataType::String).folded(),
                self.dialect,
            ),
            // Rounding would choose the wrong partitions, in any dialect.
            (Some(Scalar::Text(_)), _) if with_most_places(&column.data_type).is_some() => {
                let exact = Dialect { mixed_types: MixedTypes::Exact, ..self.dialect };
                coercion::compare(*comparison, column, value, exact)
            }
            _ => coercion::compare(*comparison, column, value, self.dialect),
        }
        .at(term.position)
    }

    /// Whether the default partition's key reads as its name, in a column of this type.
    pub(super) fn reads_default_name(&self, data_type: &DataType) -> bool {
        self.dialect.table_files == TableFiles::Imitated && *data_type == DataType::String
    }

    fn names_default_partition(&self, value: &Scalar) -> bool {
        !value.is_null() && as_partition_value(value.clone(), &self.context.call.settings).is_null()
    }

    /// For each partition column, the value that `spec` gives it, if any.
    pub fn partition_values(
        &mut self,
        table: &Table,
        spec: &PartitionSpec,
    ) -> Result<Vec<Option<Scalar>>> {
        let mut values = vec![None; table.partition_columns.len()];
        for (index, (Name { text: name, position }, value)) in spec.iter().enumerate() {
            check_partitioned(table, *position)?;
            let Some(place) =
                table.partition_columns.iter().position(|column| column.name == *name)
            else {
                let error = error!(NotFound, "{name} is not a partition column of {}", table.name)
                    .at(*position);
                return Err(error
                    .suggesting(name, table.partition_columns.iter().map(|column| &column.name)));
            };
            if spec[..index].iter().any(|(earlier, _)| earlier.text == *name) {
                return Err(
                    error!(Invalid, "the partition column {name} is given twice").at(*position)
                );
            }
            if let Some(value) = value {
                values[place] = Some(
                    self.partition_value(value, &table.partition_columns[place])
                        .at(value.position)?,
                );
            }
        }
        Ok(values)
    }

    fn partition_value(&mut self, value: &Expression, column: &TableColumn) -> Result<Scalar> {
        if matches!(value.kind, ExpressionKind::Call(_) | ExpressionKind::Arithmetic(..)) {
            self.allow(Feature::Extension("an expression as a partition's value"))?;
        }
        let (value, data_type) = self.constant(value, "a partition's value")?;
        if value.is_null() || value.as_str() == Some("") {
            self.allow(Feature::SinceHive4("NULL or '' as a partition's value"))?;
        }
        if self.names_default_partition(&value) {
            return Ok(Scalar::Null);
        }
        let key = constant_for_column(value.clone(), data_type.clone(), column, self.dialect)?;
        // A value that was cut or rounded would name some other partition. To detect that, the
        // value and the key are compared in a type that has room for what the column would lose.
        let finer = match &column.data_type {
            DataType::Char(_) => Some(DataType::Char(255)),
            DataType::Varchar(_) => Some(DataType::String),
            other => with_most_places(other),
        };
        let cast_constant = |value: &Scalar, of: &DataType, to| {
            Expr::literal(value.clone(), of.clone()).cast(to).evaluate_constant()
        };
        match &finer {
            Some(finer)
                if cast_constant(&value, &data_type, finer)?
                    != cast_constant(&key, &column.data_type, finer)? =>
            {
                Err(does_not_fit(&value, &data_type, column))
            }
            _ => Ok(as_partition_value(key, &self.context.call.settings)),
        }
    }
}

/// Converts a constant to the column's type. In no dialect may it become NULL or wrap around.
pub(super) fn constant_for_column(
    value: Scalar,
    data_type: DataType,
    column: &TableColumn,
    dialect: Dialect,
) -> Result<Scalar> {
    let given = Expr::literal(value.clone(), data_type.clone());
    let lenient = Dialect { on_loss: OnLoss::Count, ..dialect };
    let converted = cast_for_column(given.clone(), column, lenient)?.evaluate_constant()?;
    let wrapped = data_type.is_integer() && column.data_type.is_integer() && converted != value;
    if wrapped || (converted.is_null() && !value.is_null()) {
        return Err(does_not_fit(&value, &data_type, column));
    }
    cast_for_column(given, column, dialect)?.evaluate_constant()
}

fn does_not_fit(value: &Scalar, data_type: &DataType, column: &TableColumn) -> Error {
    error!(
        Invalid,
        "{} is not a valid {} for the column {}",
        literal(value, data_type),
        column.data_type,
        column.name
    )
}

fn check_partitioned(table: &Table, position: Position) -> Result<()> {
    if table.partition_columns.is_empty() {
        return Err(error!(Invalid, "{} is not partitioned", table.name).at(position));
    }
    Ok(())
}

fn no_value(column: &TableColumn, spec: &PartitionSpec) -> Error {
    error!(Invalid, "the partition column {} needs a value", column.name)
        .at(spec.first().map(|(name, _)| name.position))
}
