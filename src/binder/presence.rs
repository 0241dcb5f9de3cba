//! `count(t.*)`, which counts the rows that `t` gave, and not those that an outer join padded in
//! its place.
//!
//! A row of `t` may be all NULLs too. So `t` gets a column that is always true, below any join, and
//! that is counted.

use super::rows::pass_through;
use crate::base::error::{Position, Result, error};
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{Generate, Join, JoinKind, Operator, Plan, Subquery};

/// A column that is true where a table has a row.
pub(super) struct PresenceMarker {
    pub field: Field,
    /// The table's columns.
    pub own: ColumnSet,
    /// The other columns in scope.
    pub others: ColumnSet,
    pub position: Position,
}

impl PresenceMarker {
    /// Adds the column to the plan of a FROM clause.
    pub fn add_to(&self, plan: &mut Plan) -> Result<()> {
        let marked = |rows: Plan| rows.extend([(self.field.clone(), Expr::boolean(true))]);
        match &plan.operator {
            // LATERAL VIEW OUTER pads rows itself, so it is taken apart into a table function and a
            // left join.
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
            // No other table has been joined yet, so this is the place.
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
        // A projection on the way up must pass the column on.
        if let Operator::Project(project) = &mut plan.operator {
            project.columns.push(pass_through(&self.field));
        }
        Ok(())
    }
}
