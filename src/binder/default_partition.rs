//! Lets a query name the default partition: `p = '__HIVE_DEFAULT_PARTITION__'`.
//!
//! That partition's key is NULL, so the comparison becomes `p IS NULL`. In any other column the
//! name is ordinary text. The binder therefore keeps track of the fields that hold partition keys,
//! and in which NULL can mean nothing else. Under `emulate`, a STRING key reads as the name itself.

use super::level::Clause;
use super::state::Binder;
use crate::base::dialect::{Feature, TableFiles};
use crate::base::error::{Result, error};
use crate::catalog::default_partition_name;
use crate::expr::{Expr, Field, Op, coercion};
use crate::sql::Comparison;
use crate::types::{DataType, Scalar};

impl Binder<'_> {
    /// Binds a comparison that the user wrote, either side of which may name the default partition.
    pub(super) fn compare(&self, comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
        let is_equality = matches!(
            comparison,
            Comparison::Equal | Comparison::NullSafeEqual | Comparison::NotEqual
        );
        for (key, name) in [(&left, &right), (&right, &left)] {
            if is_equality && let Some(test) = self.default_partition_test(key, name)? {
                return Ok(if comparison == Comparison::NotEqual { test.negated() } else { test });
            }
        }
        if left.data_type.is_nested() {
            self.allow(Feature::SinceHive4("a comparison of arrays, maps or structs"))?;
        }
        let converted = coercion::with_converted_constant(comparison, [left, right], self.dialect);
        let Some([left, right]) = converted else { return Ok(Expr::boolean(false)) };
        // Hive does not check the keys of a join.
        if self.levels.last().is_some_and(|level| level.clause != Clause::PerRow("ON")) {
            self.check_comparison(&left, &right)?;
        }
        coercion::compare(comparison, left, right, self.dialect)
    }

    /// Hive's metastore answers `key IS NOT NULL` without the default partition, although that
    /// partition's key reads as its name.
    pub(super) fn without_default_partitions(&self, filter: Expr) -> Expr {
        if self.partition_keys.named.is_empty() {
            return filter;
        }
        let name = default_partition_name(&self.context.call.settings);
        let restated = |term: Expr| match (&term.op, &term.args[..]) {
            (Op::Not, [Expr { op: Op::IsNull, args, .. }])
                if args[0]
                    .as_column()
                    .is_some_and(|it| self.partition_keys.named.contains(&it.id)) =>
            {
                args[0].clone().compare(Comparison::NotEqual, Expr::literal(name, DataType::String))
            }
            _ => term,
        };
        Expr::all(filter.conjuncts().into_iter().map(restated))
    }

    /// `value IN (items)`
    pub(super) fn is_among(&self, value: Expr, items: Vec<Expr>) -> Result<Expr> {
        let mut tests = Vec::new();
        let mut others = Vec::new();
        for item in items {
            match self.default_partition_test(&value, &item)? {
                Some(test) => tests.push(test),
                None => others.push(item),
            }
        }
        if !others.is_empty() {
            tests.push(coercion::in_list(value, others, self.dialect)?);
        }
        Ok(Expr::any(tests))
    }

    /// What `key = name` means, if `name` is the default partition's and `key` is a partition
    /// column.
    fn default_partition_test(&self, key: &Expr, name: &Expr) -> Result<Option<Expr>> {
        let default_name = default_partition_name(&self.context.call.settings);
        if name.as_literal().and_then(Scalar::as_str) != Some(default_name) {
            return Ok(None);
        }
        let key = if key.is_cast() { &key.args[0] } else { key };
        match key.as_column() {
            // NULL can mean nothing but the default partition here.
            Some(field) if self.partition_keys.fields.contains(&field.id) => {
                Ok(Some(key.clone().null_test()))
            }
            Some(field)
                if self.dialect.table_files == TableFiles::Hidden
                    && self.partition_keys.names.contains(&field.name)
                    && !self.is_stored_column(field) =>
            {
                let error = error!(
                    Invalid,
                    "the default partition reads as NULL, which {key} may also be for other \
                     reasons here"
                );
                Err(error.with_hint("test for it where its table is read, or write IS NULL"))
            }
            _ => Ok(None),
        }
    }

    /// Whether the field may be an ordinary column that only shares its name with a partition
    /// column.
    fn is_stored_column(&self, field: &Field) -> bool {
        self.tables_read
            .iter()
            .filter(|table| table.query().is_none())
            .any(|table| table.columns.iter().any(|column| *column.name == *field.name))
    }
}
