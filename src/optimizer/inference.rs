//! Derives filters that nobody wrote: `a.k = b.k AND a.k > 5` also gives `b.k > 5`.

use super::context::PassContext;
use super::estimate::Estimator;
use super::simplify::simplify_condition;
use super::terms::{ids, is_constant, reads_any, without_repeats};
use crate::base::error::Result;
use crate::expr::{Expr, Field, Op};
use crate::plan::{Aggregate, FileScan, Join, JoinKind, Operator, Plan, Project, Scan};
use crate::sql::Comparison;

/// Beyond this many, more facts about one relation cost more to carry than they can save.
const MAX_FACTS: usize = 32;

/// Adds the filters that follow from join keys. This is safe because what is true of a join key on
/// one side is true of the matching rows on the other, and only an input whose unmatched rows are
/// dropped is filtered. Filter pushdown does the same for the terms that it moves past a join. This
/// pass does it for those that were written inside an input, and leaves the new filters for
/// pushdown to move further.
pub fn infer_filters(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    propagate_facts(&mut plan, &context.estimator);
    Ok(plan)
}

/// Adds the derived filters within the plan, and returns its *facts*: comparisons of one column
/// with constants that every output row meets.
fn propagate_facts(plan: &mut Plan, estimator: &Estimator) -> Vec<Expr> {
    let mut below: Vec<_> =
        plan.inputs.iter_mut().map(|input| propagate_facts(input, estimator)).collect();
    let simple = |terms: &[Expr]| {
        terms.iter().filter(|term| tested_column(term).is_some()).cloned().collect::<Vec<_>>()
    };
    let mut facts = match &plan.operator {
        Operator::Scan(Scan { filters, .. }) | Operator::FileScan(FileScan { filters, .. }) => {
            simple(filters)
        }
        Operator::Filter(condition) => {
            [below.remove(0), simple(&condition.clone().conjuncts())].concat()
        }
        Operator::Project(Project { columns })
        | Operator::Aggregate(Aggregate { keys: columns, .. }) => {
            let kept = ids(columns.iter().map(|(field, _)| field));
            below.remove(0).into_iter().filter(|fact| fact.reads_only(&kept)).collect()
        }
        Operator::Join(Join { kind: JoinKind::Right | JoinKind::Full, .. }) => Vec::new(),
        Operator::Join(Join { kind, condition }) => {
            let needs_match = matches!(kind, JoinKind::Inner | JoinKind::Semi);
            let right = plan.inputs[1].columns();
            // The left input may be filtered only if its unmatched rows are dropped.
            let directions: &[(usize, usize)] =
                if needs_match { &[(0, 1), (1, 0)] } else { &[(0, 1)] };
            for &(from, to) in directions {
                let mut derived = across_keys(&below[from], condition, estimator);
                let is_on_side = |term: &Expr| {
                    if to == 1 { term.reads_only(&right) } else { !reads_any(term, &right) }
                };
                derived.retain(|term| is_on_side(term) && !below[to].contains(term));
                below[to].extend(simple(&derived));
                plan.inputs[to] = plan.inputs[to].take().filter(derived);
            }
            if *kind == JoinKind::Inner { below.concat() } else { below.remove(0) }
        }
        Operator::With(_) => below.remove(1),
        Operator::Union(_)
        | Operator::Recursive(_)
        | Operator::Values(_)
        | Operator::Numbers(_)
        | Operator::SharedScan(_) => Vec::new(),
        _ => below.remove(0),
    };
    facts.truncate(MAX_FACTS);
    facts
}

/// The column of a term that only compares one column with constants. Such a term is cheap, cannot
/// fail, and cannot tell apart two values that are equal. A test for NULL is not one: the join
/// makes it already.
fn tested_column(term: &Expr) -> Option<&Field> {
    match &term.op {
        Op::Compare(_) if term.args[1].as_literal().is_some() => term.args[0].as_column(),
        Op::In(_) => term.args[0].as_column(),
        Op::And | Op::Or | Op::Not => {
            let first = tested_column(&term.args[0])?;
            term.args[1..].iter().all(|arg| tested_column(arg) == Some(first)).then_some(first)
        }
        _ => None,
    }
}

/// Restates each of `terms` that tests a key of the join `condition` as a test of the other side's
/// key.
pub fn across_keys(terms: &[Expr], condition: &[Expr], estimator: &Estimator) -> Vec<Expr> {
    let equalities = condition.iter().filter(|term| {
        matches!(term.op, Op::Compare(Comparison::Equal | Comparison::NullSafeEqual))
    });
    let pairs = equalities
        .flat_map(|term| [(&term.args[0], &term.args[1]), (&term.args[1], &term.args[0])]);
    let mut derived = Vec::new();
    for (key, other) in pairs.filter_map(|(key, other)| Some((key.as_column()?, other))) {
        for term in terms.iter().filter(|term| tested_column(term) == Some(key)) {
            if key.data_type == other.data_type
                && !is_constant(other)
                && !other.is_volatile()
                && !estimator.may_fail(other)
            {
                let mut term = term.clone();
                term.substitute(&|_| Some(other.clone()));
                derived.extend(simplify_condition(term).conjuncts());
            }
        }
    }
    without_repeats(derived)
}

/// If each alternative of an OR says something of one table, a row of that table must meet one of
/// those things: `(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)` implies `a.x IN (1, 3)`.
pub fn implied_by_alternatives(term: &Expr, is_usable: &dyn Fn(&Expr) -> bool) -> Vec<Expr> {
    // The term with its unusable parts taken as TRUE. `None` if nothing is left.
    fn weakened(term: &Expr, is_usable: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
        let parts = term.args.iter().map(|arg| weakened(arg, is_usable));
        match term.op {
            Op::And => parts.flatten().reduce(|a, b| Expr::all([a, b])),
            Op::Or => parts.collect::<Option<Vec<_>>>().map(Expr::any),
            _ => is_usable(term).then(|| term.clone()),
        }
    }
    let implied = if term.op == Op::Or { weakened(term, is_usable) } else { None };
    implied.map_or_else(Vec::new, |implied| simplify_condition(implied).conjuncts())
}
