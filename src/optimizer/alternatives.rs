//! Splits a join on `a = x OR b = y` into a hash join for each alternative.
//!
//! ```text
//! Join a = x OR b = y     ==>     Union
//!                                   Join a = x
//!                                   Join b = y AND NOT coalesce(a = x, false)
//! ```
//!
//! A join that asks only whether a row has a match becomes a mark join for each alternative. An
//! outer join is the inner one, and the rows for which all those marks are false.

use super::context::PassContext;
use super::estimate::Estimator;
use super::estimate::join::keys_leave_many_pairs;
use super::shared::SharedSubplan;
use super::terms::{join_key_sides, passed_through};
use crate::base::error::Result;
use crate::expr::{Expr, Field, Op};
use crate::plan::{Join, JoinKind, Operator, Plan, Renaming};
use crate::types::DataType;

/// Each alternative reads both inputs again.
const MAX_ALTERNATIVES: usize = 8;
/// That pays once the pairs to be tested outnumber the rows that are read this many times.
const MIN_PAIRS_PER_ROW: f64 = 4.0;
/// An alternative with no key must keep less than this share of one input.
const MAX_ROW_SHARE: f64 = 0.25;

/// This is safe because a pair that matches does so by exactly one first alternative, and the inputs
/// are computed once, so every join sees the same rows.
pub fn split_alternatives(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    Ok(plan.transform(&mut |plan| {
        let Operator::Join(join) = &plan.operator else { return plan };
        let mut join = join.clone();
        // A CASE may be there to guard what can fail, and then it stays as it is.
        for term in join.condition.iter_mut().filter(|term| !context.estimator.may_fail(term)) {
            case_to_alternatives(term);
        }
        match splittable_term(&join, &plan.inputs, &mut context.estimator) {
            Some(term) => split(join, term, plan),
            None => plan,
        }
    }))
}

/// Makes a CASE into an OR that is true for the same rows.
fn case_to_alternatives(term: &mut Expr) {
    if term.op != Op::Case || term.args.len() > 2 * MAX_ALTERNATIVES {
        return;
    }
    let mut passed_over = Vec::new();
    let mut alternatives = Vec::new();
    for branch in term.args.chunks(2) {
        let never_holds = |it: &Expr| it.as_literal().is_some_and(|it| it.as_bool() != Some(true));
        if !branch.iter().any(never_holds) {
            alternatives.push(Expr::all(passed_over.iter().chain(branch).cloned()));
        }
        passed_over.push(is_true(branch[0].clone()).negated());
    }
    *term = Expr::any(alternatives);
}

/// False where the condition is NULL.
fn is_true(condition: Expr) -> Expr {
    Expr::new(Op::Coalesce, vec![condition, Expr::boolean(false)], DataType::Boolean)
}

/// The place of an OR whose alternatives are each cheap to join on, if the join's own keys leave many
/// pairs.
fn splittable_term(join: &Join, inputs: &[Plan], estimator: &mut Estimator) -> Option<usize> {
    if !join.condition.iter().any(|term| term.op == Op::Or)
        || join.condition.iter().any(Expr::is_volatile)
    {
        return None;
    }
    let columns = [0, 1].map(|side| inputs[side].columns());
    let estimates = [0, 1].map(|side| estimator.estimate_plan(&inputs[side]));
    let is_key = |term: &Expr| join_key_sides(term, &columns[1]).is_some();
    let has_key = |alternative: &Expr| alternative.clone().conjuncts().iter().any(is_key);
    let leaves_few_rows = |term: &Expr| {
        (0..2).any(|side| {
            term.reads_only(&columns[side]) && estimates[side].selectivity(term) < MAX_ROW_SHARE
        })
    };
    let is_cheap = |alternative: &Expr| {
        has_key(alternative) || alternative.clone().conjuncts().iter().any(leaves_few_rows)
    };
    let place = join.condition.iter().position(|term| {
        term.op == Op::Or
            && term.args.len() <= MAX_ALTERNATIVES
            && term.args.iter().any(has_key)
            && term.args.iter().all(is_cheap)
    })?;
    let term = &join.condition[place];
    if estimator.may_fail(term) {
        return None;
    }
    let [left, right] = &estimates;
    let ratio = MIN_PAIRS_PER_ROW * term.args.len() as f64;
    keys_leave_many_pairs(&join.condition, left, right, ratio).then_some(place)
}

/// Takes the terms that read only the columns of `rows` out of `terms`.
fn take_terms_on(rows: &Plan, terms: &mut Vec<Expr>) -> Vec<Expr> {
    let columns = rows.columns();
    terms.extract_if(.., |term| term.reads_only(&columns)).collect()
}

fn split(join: Join, place: usize, plan: Plan) -> Plan {
    let fields = plan.fields();
    let inputs = plan.inputs.into_iter().map(SharedSubplan::new).collect();
    let split = SplitJoin { inputs, condition: join.condition, place };

    let body = if join.kind.outputs_right() {
        let mut branches = split.pairs();
        if matches!(join.kind, JoinKind::Left | JoinKind::Full) {
            branches.push(split.unmatched(0));
        }
        if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
            branches.push(split.unmatched(1));
        }
        let padded = |(rows, renaming): (Plan, Renaming)| {
            let value = |field: &Field| match renaming.get(&field.id) {
                Some(own) => passed_through(own),
                None => (field.fresh_copy(), Expr::null(field.data_type.clone())),
            };
            rows.project(fields.iter().map(value).collect())
        };
        let branches = branches.into_iter().map(padded).collect();
        Plan::union(fields, branches)
    } else {
        let (rows, matched) = split.marked(split.inputs[0].first_reader(), 0, &Renaming::new());
        match join.kind {
            JoinKind::Mark(mark) => rows.extend([(mark, matched)]),
            JoinKind::Anti => rows.filter([matched.negated()]),
            _ => rows.filter([matched]),
        }
    };
    split.inputs.into_iter().fold(body, |body, input| input.around(body))
}

struct SplitJoin {
    /// The left input and the right.
    inputs: Vec<SharedSubplan>,
    condition: Vec<Expr>,
    /// That of the OR among the terms.
    place: usize,
}

impl SplitJoin {
    fn alternatives(&self) -> &[Expr] {
        &self.condition[self.place].args
    }

    /// The join's condition with `terms` in place of the OR.
    fn condition_with(&self, terms: Vec<Expr>, renaming: &Renaming) -> Vec<Expr> {
        let mut condition: Vec<_> =
            self.condition.iter().map(|term| term.renamed(renaming)).collect();
        condition.splice(self.place..=self.place, terms);
        condition
    }

    /// An inner join for each alternative, with its column for each of the inputs'.
    fn pairs(&self) -> Vec<(Plan, Renaming)> {
        let join = |(number, alternative): (usize, &Expr)| {
            let (left, mut renaming) = self.inputs[0].another_reader();
            let (right, of_right) = self.inputs[1].another_reader();
            renaming.extend(of_right);
            let earlier = self.alternatives()[..number].iter().cloned();
            let is_first = earlier.map(|earlier| is_true(earlier).negated());
            let mut terms = Expr::all([alternative.clone()].into_iter().chain(is_first))
                .renamed(&renaming)
                .conjuncts();
            let [left, right] = [left, right].map(|rows| {
                let own = take_terms_on(&rows, &mut terms);
                rows.filter(own)
            });
            (left.join(JoinKind::Inner, right, self.condition_with(terms, &renaming)), renaming)
        };
        self.alternatives().iter().enumerate().map(join).collect()
    }

    /// The rows of one input that have no match, with its column for each of that input's.
    fn unmatched(&self, side: usize) -> (Plan, Renaming) {
        let (rows, renaming) = self.inputs[side].another_reader();
        let (rows, matched) = self.marked(rows, side, &renaming);
        (rows.filter([matched.negated()]), renaming)
    }

    /// A reader of one input, with more columns, and the expression of those that says whether a row
    /// has a match.
    fn marked(&self, mut rows: Plan, side: usize, own: &Renaming) -> (Plan, Expr) {
        let mut marks = Vec::new();
        for alternative in self.alternatives() {
            let (other, mut renaming) = self.inputs[1 - side].another_reader();
            renaming.extend(own.clone());
            let mark = Field::new("matched", DataType::Boolean);
            let mut terms = alternative.renamed(&renaming).conjuncts();
            let of_other = take_terms_on(&other, &mut terms);
            let of_own = take_terms_on(&rows, &mut terms).into_iter().map(is_true);
            marks.push(Expr::all(of_own.chain([mark.expr()])));
            let condition = self.condition_with(terms, &renaming);
            rows = rows.join(JoinKind::Mark(mark), other.filter(of_other), condition);
        }
        (rows, Expr::any(marks))
    }
}
