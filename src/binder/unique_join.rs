//! Hive's UNIQUEJOIN: a full join on the keys, which keeps the keys that a PRESERVE table has or
//! that all tables have.

use super::errors::At;
use super::join::Hints;
use super::level::Clause;
use super::rows::BoundRelation;
use super::state::Binder;
use crate::base::error::{Result, error};
use crate::expr::{Expr, Field, coercion};
use crate::plan::JoinKind;
use crate::sql::{Comparison, UniqueJoinInput};
use crate::types::DataType;

/// One or more tables of a UNIQUEJOIN, with the columns that hold their keys.
struct KeyedRelation {
    input: BoundRelation,
    keys: Vec<Field>,
    /// For each table so far, whether it has a part in the row.
    present: Vec<Expr>,
}

impl Binder<'_> {
    pub(super) fn unique_join(
        &mut self,
        tables: &[UniqueJoinInput],
        hints: &mut Hints,
    ) -> Result<BoundRelation> {
        let mut joined = self.keyed(&tables[0], hints)?;
        for table in &tables[1..] {
            let right = self.keyed(table, hints)?;
            joined = self.join_on_keys(joined, right).at(table.factor.position)?;
            self.plan_depth(&joined.input.plan)?;
        }
        let mut reasons_to_keep = Vec::new();
        for (is_present, table) in joined.present.iter().zip(tables) {
            if table.preserve {
                reasons_to_keep.push(is_present.clone());
            }
        }
        reasons_to_keep.push(Expr::all(joined.present));
        let plan = joined.input.plan.filter([Expr::any(reasons_to_keep)]);
        Ok(BoundRelation { plan, scope: joined.input.scope })
    }

    fn keyed(&mut self, table: &UniqueJoinInput, hints: &mut Hints) -> Result<KeyedRelation> {
        let BoundRelation { plan, scope } = self.hinted_factor(&table.factor, hints)?;
        let (values, level) = self.with_level(scope, Clause::PerRow("UNIQUEJOIN"), |binder| {
            binder.expressions(&table.keys)
        })?;
        let keys: Vec<Field> =
            values.iter().map(|value| Field::new("key", value.data_type.clone())).collect();
        // This column is always true, so it is NULL only where a full join has padded the table.
        let mark = Field::new("present", DataType::Boolean);
        let present = vec![mark.expr().null_test().negated()];
        let plan = level
            .pending
            .attach(plan)?
            .extend(keys.iter().cloned().zip(values).chain([(mark, Expr::boolean(true))]));
        Ok(KeyedRelation { input: BoundRelation { plan, scope: level.scope }, keys, present })
    }

    fn join_on_keys(&self, mut left: KeyedRelation, right: KeyedRelation) -> Result<KeyedRelation> {
        if left.keys.len() != right.keys.len() {
            return Err(error!(
                Invalid,
                "each table of a UNIQUEJOIN needs the same number of keys"
            ));
        }
        let mut condition = Vec::new();
        let mut merged = Vec::new();
        for (key, other) in left.keys.iter_mut().zip(&right.keys) {
            condition.push(coercion::compare(
                Comparison::Equal,
                key.expr(),
                other.expr(),
                self.dialect,
            )?);
            // The next table is joined to the key of whichever side has a row.
            let either = self.function("coalesce", vec![key.expr(), other.expr()])?;
            *key = Field::new("key", either.data_type.clone());
            merged.push((key.clone(), either));
        }
        left.input.plan =
            left.input.plan.join(JoinKind::Full, right.input.plan, condition).extend(merged);
        left.input.scope.columns.extend(right.input.scope.columns);
        left.present.extend(right.present);
        Ok(left)
    }
}
