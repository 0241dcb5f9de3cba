//! `count(t.*)`, which counts the rows that `t` gave, and not those that an outer join padded in its place.
//!
//! A row of `t` may be all NULLs too. So `t` gets a column that is always true, below any join, and that is counted.

use super::{Binder, pass_through};
use crate::base::error::{Position, Result, error};
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{Generate, Join, JoinKind, Operator, Plan, Subquery};
use crate::sql::Name;
use crate::types::DataType;

/// A column that is true where a table has a row.
pub(super) struct Marker {
    field: Field,
    /// The table's columns, and the other columns in scope.
    own: ColumnSet,
    others: ColumnSet,
    position: Position,
}

impl Binder<'_> {
    /// The arguments for `count` that count the rows of the table `qualifier`.
    pub(super) fn rows_of(&mut self, qualifier: &[Name], position: Position) -> Result<Vec<Expr>> {
        let own: ColumnSet =
            self.star(qualifier, position)?.iter().map(|column| column.field.id).collect();
        let level = self.level();
        let others: ColumnSet = level
            .scope
            .columns
            .iter()
            .map(|column| column.field.id)
            .filter(|id| !own.contains(id))
            .collect();
        if others.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(marker) = level.markers.iter().find(|marker| marker.own == own) {
            return Ok(vec![marker.field.expr()]);
        }
        let field = Field::new("has_row", DataType::Boolean);
        level.markers.push(Marker { field: field.clone(), own, others, position });
        Ok(vec![field.expr()])
    }
}

impl Marker {
    /// Adds the column to the plan of a FROM clause.
    pub fn add_to(&self, plan: &mut Plan) -> Result<()> {
        let marked = |rows: Plan| rows.extend([(self.field.clone(), Expr::boolean(true))]);
        match &plan.operator {
            // LATERAL VIEW OUTER pads rows itself, so it is taken apart into a table function and a left join.
            Operator::Generate(generate)
                if generate.fields.iter().any(|field| self.own.contains(&field.id)) =>
            {
                let kind = if generate.outer { JoinKind::Left } else { JoinKind::Inner };
                let generated = Plan::single_row()
                    .then(Operator::Generate(Generate { outer: false, ..generate.clone() }));
                let lateral =
                    Operator::Subquery(Subquery::Lateral(Join { kind, condition: Vec::new() }));
                *plan = Plan::new(lateral, vec![plan.inputs.remove(0), marked(generated)]);
                return Ok(());
            }
            _ if plan.columns().is_disjoint(&self.others) => {
                *plan = marked(plan.take());
                return Ok(());
            }
            _ => {}
        }
        let Some(input) =
            plan.inputs.iter_mut().find(|input| input.columns().is_superset(&self.own))
        else {
            let error =
                error!(Unsupported, "count(table.*) cannot tell the rows of a table apart here")
                    .at(self.position);
            return Err(error.with_hint("count a column of the table that is never NULL"));
        };
        self.add_to(input)?;
        if let Operator::Project(project) = &mut plan.operator {
            project.columns.push(pass_through(&self.field));
        }
        Ok(())
    }
}
