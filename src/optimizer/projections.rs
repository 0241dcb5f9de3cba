//! Removes projections that only rename or choose columns, and merges those that are stacked. What
//! is left are the projections that compute something.

use std::collections::{HashMap, HashSet};

use super::context::PassContext;
use super::simplify::simplify;
use crate::base::error::Result;
use crate::expr::{ColumnId, Expr, Field};
use crate::plan::{Aggregate, Operator, Plan, Project, Renaming};

/// Merging stops at an expression of this many nodes, which keeps expressions shallow however tall
/// the stack is.
const MAX_MERGED_EXPRESSION: usize = 100;

/// Removes and merges projections. This is safe because a column has one id wherever it goes. A
/// copy of it under another name can be replaced by the original, and an operator is not disturbed
/// by columns that it does not read.
pub fn remove_projections(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    let mut originals = Renaming::new();
    let plan = without_copies(plan, &mut originals);
    for field in &mut context.output {
        if let Some(original) = originals.get(&field.id) {
            field.clone_from(original);
        }
    }
    Ok(plan)
}

/// `originals` gains the column that takes the place of each copy.
pub fn without_copies(plan: Plan, originals: &mut Renaming) -> Plan {
    plan.transform(&mut |mut plan| {
        plan.operator.rename(originals);
        if let Operator::Project(Project { columns })
        | Operator::Aggregate(Aggregate { keys: columns, .. }) = &mut plan.operator
        {
            for (field, expr) in columns.iter_mut() {
                if let Some(original) = expr.as_column().filter(|original| *original != field) {
                    let copy = std::mem::replace(field, original.clone());
                    originals.insert(copy.id, original.clone());
                }
            }
            // Two copies of one column are now the same entry.
            let mut seen = HashSet::new();
            columns.retain(|(field, _)| seen.insert(field.id));
        }
        match &plan.operator {
            Operator::Project(_) if plan.operator.fields_introduced().is_empty() => {
                plan.inputs.remove(0)
            }
            _ => merged(plan),
        }
    })
}

/// Moves a projection's expressions into the projection or grouping above it, if nothing would then
/// be computed twice.
pub fn merged(mut plan: Plan) -> Plan {
    let (
        upper @ (Operator::Project(_) | Operator::Aggregate(_)),
        [Plan { operator: Operator::Project(lower), inputs }],
    ) = (&mut plan.operator, &mut plan.inputs[..])
    else {
        return plan;
    };
    let definitions: HashMap<ColumnId, &Expr> =
        lower.columns.iter().map(|(field, expr)| (field.id, expr)).collect();
    // A column or a constant can be inlined any number of times, anything else only once.
    let mut read = HashSet::new();
    let may_inline = |field: &Field| {
        definitions.get(&field.id).is_some_and(|definition| {
            let is_small = definition.nodes().count() <= MAX_MERGED_EXPRESSION;
            !definition.is_volatile()
                && (definition.args.is_empty() || (read.insert(field.id) && is_small))
        })
    };
    if upper.fields_read().all(may_inline) {
        for expr in upper.expressions_mut() {
            let is_column = expr.as_column().is_some();
            expr.substitute(&|field| {
                definitions.get(&field.id).map(|&definition| definition.clone())
            });
            if !is_column {
                *expr = simplify(std::mem::replace(expr, Expr::boolean(true)));
            }
        }
        plan.inputs = std::mem::take(inputs);
    }
    plan
}
