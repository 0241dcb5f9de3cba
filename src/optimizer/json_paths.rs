//! Makes the calls that pick values out of one JSON document share a parse of it.

use hashbrown::HashMap;

use super::context::PassContext;
use crate::base::error::Result;
use crate::expr::{Expr, MAX_SHARED_PATHS};
use crate::plan::{Operator, Plan};

/// Works within each operator that computes its expressions together. It is safe because finding a
/// value can neither fail nor lose anything, so it does no harm to find one that a row does not need.
pub fn share_parses(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    plan.try_transform(&mut |mut plan| {
        if let Operator::Project(_) | Operator::Aggregate(_) | Operator::Generate(_) = plan.operator
        {
            let replacements = replacements(&plan.operator)?;
            for expr in plan.operator.expressions_mut().filter(|_| !replacements.is_empty()) {
                replace(expr, &replacements);
            }
        }
        Ok(plan)
    })
}

/// What takes the place of each call that has another on its document.
fn replacements(operator: &Operator) -> Result<HashMap<Expr, Expr>> {
    let mut by_document: HashMap<_, Vec<&Expr>> = HashMap::new();
    for call in operator.expressions().flat_map(Expr::nodes) {
        if let Some(document) = call.json_document() {
            let calls = by_document.entry((&call.op, document)).or_default();
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
    }
    let mut replacements = HashMap::new();
    let sets = by_document.values().flat_map(|calls| calls.chunks(MAX_SHARED_PATHS));
    for calls in sets.filter(|calls| calls.len() > 1) {
        replacements.extend(calls.iter().copied().cloned().zip(Expr::sharing_json_parse(calls)?));
    }
    Ok(replacements)
}

fn replace(expr: &mut Expr, replacements: &HashMap<Expr, Expr>) {
    if let Some(replacement) = expr.json_document().and_then(|_| replacements.get(expr)) {
        expr.clone_from(replacement);
    }
    // A document may itself be picked out of another.
    for arg in &mut expr.args {
        replace(arg, replacements);
    }
}
