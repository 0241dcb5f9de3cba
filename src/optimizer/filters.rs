//! Moves each term of a filter as far down as it removes the same rows: into a scan, or into a
//! join's condition.
//!
//! Invariant: a volatile term never moves, and a term that may fail is never shown a row that it
//! would not have seen where it was written. So it stays behind every earlier term and every term
//! that cannot fail, and above every operator that drops rows.

use hashbrown::HashMap;

use super::context::PassContext;
use super::estimate::Estimator;
use super::inference::{across_keys, implied_by_alternatives};
use super::keys::respects_equality;
use super::simplify::{simplify, simplify_condition};
use super::terms::{ids, reads_any, rejects_nulls, strict_columns, without_repeats};
use crate::base::error::Result;
use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};
use crate::plan::{
    Aggregate, FileScan, Join, JoinKind, Operator, Plan, Project, Renaming, Scan, SharedId,
    Subquery, Union,
};

/// Substituting through a stack of projections can double a term at each. It stops growing at this
/// many nodes.
const MAX_SUBSTITUTED_TERM: usize = 500;

/// Moves filters down. This is safe because a term passes an operator only if the rows that it
/// removes below are exactly those that would have led to the rows it removed above.
pub fn push_filters_down(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    let mut pusher = FilterPusher { estimator: &context.estimator, wanted: HashMap::new() };
    Ok(pusher.push(plan, Vec::new()))
}

struct FilterPusher<'e> {
    estimator: &'e Estimator<'e>,
    /// For each shared subplan, the rows that each of its readers wants.
    wanted: HashMap<SharedId, Vec<Expr>>,
}

/// Whether a term that moves below an operator meets rows there that it would not have met above.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meets {
    SameRows,
    MoreRows,
}

impl FilterPusher<'_> {
    /// The plan's rows that meet `terms`, which are in the order in which they were to be tested.
    fn push(&mut self, mut plan: Plan, terms: Vec<Expr>) -> Plan {
        match &mut plan.operator {
            Operator::Filter(condition) => {
                let mut all = std::mem::replace(condition, Expr::boolean(true)).conjuncts();
                all.extend(terms);
                self.push(plan.inputs.remove(0), without_repeats(all))
            }
            Operator::Join(_) => self.join(plan, terms),
            Operator::Union(_) => self.union(plan, terms),
            Operator::With(_) => self.with(plan, terms),
            // A row that is not wanted may lead to one that is.
            Operator::Recursive(_) => {
                plan.map_inputs(&mut |input| self.push(input, Vec::new())).filter(terms)
            }
            _ if plan.inputs.is_empty() => self.leaf(plan, terms),
            _ => self.unary(plan, terms),
        }
    }

    /// Takes out of `terms` those that may move. `lower` restates a term for the place below, or
    /// gives `None` if it cannot go there.
    fn take_movable(
        &self,
        terms: &mut Vec<Expr>,
        meets: Meets,
        lower: &dyn Fn(&Expr) -> Option<Expr>,
    ) -> Vec<Expr> {
        let may_fail: Vec<bool> = terms.iter().map(|term| self.estimator.may_fail(term)).collect();
        let mut lowered: Vec<_> =
            terms.iter().map(|term| if term.is_volatile() { None } else { lower(term) }).collect();

        // A term that may fail moves only if all that may be guarding it move too.
        let safe_term_stays =
            lowered.iter().zip(&may_fail).any(|(lowered, may_fail)| lowered.is_none() && !may_fail);
        let mut is_guarded = meets == Meets::MoreRows || safe_term_stays;
        for (lowered, may_fail) in lowered.iter_mut().zip(may_fail) {
            if may_fail && is_guarded {
                *lowered = None;
            }
            is_guarded |= lowered.is_none();
        }

        let mut stays = lowered.iter().map(Option::is_none);
        terms.retain(|_| stays.next() == Some(true));
        lowered.into_iter().flatten().flat_map(Expr::conjuncts).collect()
    }

    fn take_movable_if(
        &self,
        terms: &mut Vec<Expr>,
        meets: Meets,
        may_move: impl Fn(&Expr) -> bool,
    ) -> Vec<Expr> {
        self.take_movable(terms, meets, &|term| may_move(term).then(|| term.clone()))
    }

    fn leaf(&mut self, mut plan: Plan, mut terms: Vec<Expr>) -> Plan {
        match &mut plan.operator {
            // A scan tests its filters in whatever order is fastest. A constant is left for
            // `trivial`.
            Operator::Scan(Scan { filters, .. }) | Operator::FileScan(FileScan { filters, .. }) => {
                filters.extend(self.take_movable_if(&mut terms, Meets::MoreRows, |term| {
                    term.as_literal().is_none()
                }));
                *filters = without_repeats(std::mem::take(filters));
            }
            Operator::SharedScan(scan) => {
                // The terms stay here, since other readers may want other rows. A copy goes to the
                // `With`.
                let sources: Renaming =
                    scan.columns.iter().map(|(field, source)| (field.id, source.clone())).collect();
                let wanted = self.take_movable(&mut terms.clone(), Meets::MoreRows, &|term| {
                    Some(term.renamed(&sources))
                });
                self.wanted.entry(scan.id).or_default().push(Expr::all(wanted));
            }
            _ => {}
        }
        plan.filter(terms)
    }

    fn unary(&mut self, mut plan: Plan, mut terms: Vec<Expr>) -> Plan {
        let mut moved =
            if terms.is_empty() { Vec::new() } else { self.take_for_input(&plan, &mut terms) };
        // An OR that has to stay may still imply something that can move.
        let may_move = |part: &Expr| {
            !self.estimator.may_fail(part)
                && !self.take_for_input(&plan, &mut vec![part.clone()]).is_empty()
        };
        let mut implied: Vec<_> =
            terms.iter().flat_map(|term| implied_by_alternatives(term, &may_move)).collect();
        if !implied.is_empty() {
            moved.extend(self.take_for_input(&plan, &mut implied));
        }
        plan.inputs[0] = self.push(plan.inputs[0].take(), moved);
        // A subquery's right side waits until it is unnested, and meanwhile may want any row of a
        // shared subplan.
        for node in plan.inputs[1..].iter().flat_map(Plan::nodes) {
            if let Operator::SharedScan(scan) = &node.operator {
                self.wanted.entry(scan.id).or_default().push(Expr::boolean(true));
            }
        }
        plan.filter(terms)
    }

    /// Takes out the terms that can be applied to the operator's first input instead.
    fn take_for_input(&self, plan: &Plan, terms: &mut Vec<Expr>) -> Vec<Expr> {
        let added = || ids(plan.operator.fields_introduced());
        let mut avoiding = |columns: ColumnSet, meets| {
            self.take_movable_if(terms, meets, |term| !reads_any(term, &columns))
        };
        match &plan.operator {
            Operator::Sort(_) | Operator::Hint(_) | Operator::Expand(_) => {
                avoiding(added(), Meets::SameRows)
            }
            Operator::Generate(_) => avoiding(added(), Meets::MoreRows),
            Operator::Subquery(Subquery::Lateral(_)) => {
                avoiding(plan.inputs[1].columns(), Meets::MoreRows)
            }
            Operator::Subquery(_) => avoiding(added(), Meets::SameRows),
            // A term on the keys alone keeps or drops whole groups, and whole window partitions.
            Operator::Project(Project { columns })
            | Operator::Aggregate(Aggregate { keys: columns, .. })
                if !columns.is_empty() =>
            {
                let definitions: HashMap<_, _> =
                    columns.iter().map(|(field, expr)| (field.id, expr)).collect();
                let may_move = |term: &Expr| {
                    matches!(plan.operator, Operator::Project(_)) || respects_equality(term)
                };
                self.take_movable(terms, Meets::SameRows, &|term| {
                    substituted(term, &definitions).filter(|_| may_move(term))
                })
            }
            Operator::Window(window) => {
                let keys = ids(window.partition_by.iter().filter_map(Expr::as_column));
                self.take_movable_if(terms, Meets::SameRows, |term| {
                    term.reads_only(&keys) && respects_equality(term)
                })
            }
            _ => Vec::new(),
        }
    }

    /// Every branch gets the terms, in its own columns.
    fn union(&mut self, mut plan: Plan, mut terms: Vec<Expr>) -> Plan {
        let moved = self.take_movable_if(&mut terms, Meets::SameRows, |_| true);
        if let Operator::Union(Union { fields, branches }) = &plan.operator {
            let read = ids(moved.iter().flat_map(Expr::fields));
            for (input, branch) in plan.inputs.iter_mut().zip(branches) {
                let columns =
                    fields.iter().zip(branch).filter(|(field, _)| read.contains(&field.id));
                let renaming: Renaming =
                    columns.map(|(field, column)| (field.id, column.clone())).collect();
                *input = self
                    .push(input.take(), moved.iter().map(|term| term.renamed(&renaming)).collect());
            }
        }
        plan.filter(terms)
    }

    /// A shared subplan need produce only the rows that some reader wants. Each reader keeps its
    /// own filter.
    fn with(&mut self, mut plan: Plan, terms: Vec<Expr>) -> Plan {
        const MAX_ALTERNATIVES: usize = 16;
        plan.inputs[1] = self.push(plan.inputs[1].take(), terms);
        let wanted =
            if let Operator::With(id) = &plan.operator { self.wanted.remove(id) } else { None };
        let wanted = wanted.map(without_repeats).filter(|wanted| wanted.len() <= MAX_ALTERNATIVES);
        let terms = wanted.map_or_else(Vec::new, |wanted| simplify(Expr::any(wanted)).conjuncts());
        plan.inputs[0] = self.push(plan.inputs[0].take(), terms);
        plan
    }

    fn join(&mut self, mut plan: Plan, mut terms: Vec<Expr>) -> Plan {
        if let Some(constants) = to_existence_join(&mut plan, &terms, self.estimator) {
            // The terms now read constants, and fold away as they pass the projection.
            return self.push(plan.extend(constants), terms);
        }
        let [for_left, for_right] = self.split_between_inputs(&mut plan, &mut terms);
        plan.inputs[0] = self.push(plan.inputs[0].take(), for_left);
        plan.inputs[1] = self.push(plan.inputs[1].take(), for_right);
        plan.filter(terms)
    }

    /// Takes, from the terms above a join and from its condition, those for its left input and
    /// those for its right.
    fn split_between_inputs(&self, plan: &mut Plan, terms: &mut Vec<Expr>) -> [Vec<Expr>; 2] {
        for term in terms.iter() {
            simplify_outer_joins(plan, term);
        }
        // From here on a right join is a left join.
        if let Operator::Join(Join { kind: kind @ JoinKind::Right, .. }) = &mut plan.operator {
            *kind = JoinKind::Left;
            plan.inputs.swap(0, 1);
        }
        let Plan { operator: Operator::Join(Join { kind, condition }), inputs } = plan else {
            return [Vec::new(), Vec::new()];
        };
        // A full join keeps the unmatched rows of both inputs, so neither can be filtered.
        if *kind == JoinKind::Full {
            return [Vec::new(), Vec::new()];
        }
        let mut right = inputs[1].columns();
        if let JoinKind::Mark(mark) = kind {
            right.insert(mark.id);
        }
        let is_left = |term: &Expr| !reads_any(term, &right);
        let is_right = |term: &Expr| term.reads_only(&right);
        // Whether a left row is dropped if it has no match. Only then may the condition filter it.
        let needs_match = matches!(kind, JoinKind::Inner | JoinKind::Semi);
        if *kind == JoinKind::Inner {
            // Above an inner join, a filter is the same as more of its condition.
            let movable = terms.iter().position(Expr::is_volatile).unwrap_or(terms.len());
            condition.extend(terms.drain(..movable));
            condition.extend(self.take_movable_if(terms, Meets::MoreRows, |_| true));
            *condition = without_repeats(std::mem::take(condition));
        }
        // A left or mark join outputs every left row, so the terms above it saw them all.
        let meets = if matches!(kind, JoinKind::Left | JoinKind::Mark(_)) {
            Meets::SameRows
        } else {
            Meets::MoreRows
        };
        let mut for_left =
            if needs_match { self.take_movable_if(condition, meets, is_left) } else { Vec::new() };
        for_left.extend(self.take_movable_if(terms, meets, is_left));
        let mut for_right = self.take_movable_if(condition, Meets::MoreRows, is_right);

        // An OR that reads both sides may imply something of each.
        let implied = |term: &Expr, is_side: &dyn Fn(&Expr) -> bool| {
            let is_usable = |part: &Expr| {
                is_side(part) && !part.is_volatile() && !self.estimator.may_fail(part)
            };
            implied_by_alternatives(term, &is_usable)
        };
        for_left.extend(
            terms
                .iter()
                .chain(condition.iter().filter(|_| needs_match))
                .flat_map(|term| implied(term, &is_left)),
        );
        for_right.extend(condition.iter().flat_map(|term| implied(term, &is_right)));
        // What one side's terms say of a join key holds for the other side's key too.
        let from_left = across_keys(&for_left, condition, self.estimator);
        if needs_match {
            for_left.extend(
                across_keys(&for_right, condition, self.estimator).into_iter().filter(is_left),
            );
        }
        for_right.extend(from_left.into_iter().filter(is_right));
        // The condition acts as a filter on an input whose unmatched rows are dropped.
        for input in &mut inputs[usize::from(!needs_match)..] {
            for term in condition.iter() {
                simplify_outer_joins(input, term);
            }
        }
        [without_repeats(for_left), without_repeats(for_right)]
    }
}

/// The term over a projection's input, unless that would compute something volatile twice or make
/// the term huge.
fn substituted(term: &Expr, definitions: &HashMap<ColumnId, &Expr>) -> Option<Expr> {
    let mut growth = 0;
    for field in term.fields() {
        let definition =
            definitions.get(&field.id).filter(|definition| !definition.is_volatile())?;
        growth += definition.nodes().count() - 1;
    }
    if growth > 0 && term.nodes().count() + growth > MAX_SUBSTITUTED_TERM {
        return None;
    }
    let mut term = term.clone();
    term.substitute(&|field| definitions.get(&field.id).map(|&definition| definition.clone()));
    Some(simplify_condition(term))
}

/// An outer join need not pad with NULLs the rows that `term`, somewhere above it, will reject for
/// those NULLs.
fn simplify_outer_joins(plan: &mut Plan, term: &Expr) {
    match &mut plan.operator {
        Operator::Join(Join {
            kind: kind @ (JoinKind::Left | JoinKind::Right | JoinKind::Full),
            ..
        }) => {
            let is_rejected = |input: &Plan| {
                let columns = input.columns();
                reads_any(term, &columns) && rejects_nulls(term, &|id| columns.contains(&id))
            };
            let pads_right = *kind != JoinKind::Right && !is_rejected(&plan.inputs[1]);
            let pads_left = *kind != JoinKind::Left && !is_rejected(&plan.inputs[0]);
            *kind = match (pads_left, pads_right) {
                (false, false) => JoinKind::Inner,
                (false, true) => JoinKind::Left,
                (true, false) => JoinKind::Right,
                (true, true) => JoinKind::Full,
            };
        }
        Operator::Join(_)
        | Operator::Filter(_)
        | Operator::Project(_)
        | Operator::Sort(_)
        | Operator::Hint(_) => {}
        _ => return,
    }
    for input in &mut plan.inputs {
        simplify_outer_joins(input, term);
    }
}

/// Turns the join into a semi or an anti join, if the `terms` above it allow. Returns the columns
/// that it no longer outputs, with the constants that they now are.
///
/// A mark that must be true makes a semi join, and one that must be false an anti join. So does a
/// left join's column that must be NULL, if it is so only in rows without a match.
fn to_existence_join(
    plan: &mut Plan,
    terms: &[Expr],
    estimator: &Estimator,
) -> Option<Vec<(Field, Expr)>> {
    let Plan { operator: Operator::Join(Join { kind, condition }), inputs } = plan else {
        return None;
    };
    match kind.clone() {
        JoinKind::Mark(mark) => {
            let is_true = terms.contains(&mark.expr());
            if !is_true && !terms.contains(&mark.expr().negated()) {
                return None;
            }
            *kind = if is_true { JoinKind::Semi } else { JoinKind::Anti };
            Some(vec![(mark, Expr::boolean(is_true))])
        }
        JoinKind::Left => {
            let mut nulls = terms
                .iter()
                .filter(|term| term.op == Op::IsNull)
                .filter_map(|term| term.args[0].as_column())
                .peekable();
            nulls.peek()?;
            let matched: ColumnSet =
                &condition.iter().flat_map(strict_columns).collect() & &inputs[1].columns();
            let adds_no_nulls = |node: &Plan| {
                matches!(
                    node.operator,
                    Operator::Scan(_) | Operator::Filter(_) | Operator::Project(_)
                )
            };
            let is_never_null = |field: &Field| {
                inputs[1].columns().contains(&field.id)
                    && inputs[1].nodes().all(adds_no_nulls)
                    && estimator.is_stored_without_nulls(field)
            };
            nulls.find(|field| matched.contains(&field.id) || is_never_null(field))?;
            let padding = inputs[1]
                .fields()
                .into_iter()
                .map(|field| (field.clone(), Expr::null(field.data_type)))
                .collect();
            // The constants take over the right input's columns, so it needs new ones.
            let (right, renaming) = inputs[1].fresh_copy();
            inputs[1] = right;
            for term in condition.iter_mut() {
                term.rename(&renaming);
            }
            *kind = JoinKind::Anti;
            Some(padding)
        }
        _ => None,
    }
}
