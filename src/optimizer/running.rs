//! Turns an aggregate over a join on one inequality into running totals, which need only a sort.
//!
//! ```text
//! sum(b.v) by a.id                   sum(total) by a.id
//!   Join b.x <= a.x          ==>       keep the rows of a
//!     Scan a                             sum(v) AS total, over the rows so far in the order of x
//!     Scan b                               Union of a and b
//! ```
//!
//! Such a join comes from a correlated subquery, or is written to get a running total.

use std::collections::btree_map::Entry;

use super::aggregates::{self, TwoPhaseAggregate, rewrite_aggregates};
use super::context::PassContext;
use super::estimate::Estimator;
use super::estimate::join::keys_leave_many_pairs;
use super::terms::{becomes_null, compared_sides, join_key_sides, passed_through};
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction, WindowCall, WindowFunction};
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{
    Aggregate, FrameSpec, Join, JoinKind, Operator, Plan, Renaming, SortKey, Window,
};
use crate::sql::Comparison;
use crate::types::{DataType, SortOrder};

/// Sorting both inputs pays once the pairs outnumber their rows this many times.
const MIN_PAIRS_PER_ROW: f64 = 16.0;

/// Applies where the keys read one input, the *asking* one, and the aggregates read the other. It is
/// safe because the rows that match an asking row are exactly those that sort before it, and the
/// aggregates can be computed in two phases: for each asking row, and then for each group of them.
pub fn use_running_totals(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    rewrite_aggregates(plan, &mut |aggregate, input| {
        if let Operator::Join(join) = &input.operator {
            let asking_sides: &[usize] = match join.kind {
                JoinKind::Inner => &[0, 1],
                JoinKind::Left => &[0],
                JoinKind::Right => &[1],
                _ => &[],
            };
            for &side in asking_sides {
                let inputs = [&input.inputs[side], &input.inputs[1 - side]];
                if let Some(found) =
                    RunningJoin::find(&aggregate, join, inputs, &mut context.estimator)?
                {
                    return found.rewrite(inputs.map(Plan::clone));
                }
            }
        }
        Ok(input.then(Operator::Aggregate(aggregate)))
    })
}

/// Each pair of expressions has one of the asking input, and then one of the other.
struct RunningJoin {
    keys: Vec<([Expr; 2], Comparison)>,
    compared: [Expr; 2],
    comparison: Comparison,
    /// Whether an asking row with no match is kept.
    is_outer: bool,
    /// In terms of the asking input.
    groups: Vec<(Field, Expr)>,
    aggregates: Vec<(Field, TwoPhaseAggregate)>,
}

impl RunningJoin {
    fn find(
        aggregate: &Aggregate,
        join: &Join,
        [asking, other]: [&Plan; 2],
        estimator: &mut Estimator,
    ) -> Result<Option<Self>> {
        let other_columns = other.columns();
        let (keys, rest): (Vec<_>, Vec<_>) = join
            .condition
            .iter()
            .cloned()
            .partition(|term| join_key_sides(term, &other_columns).is_some());
        let sides = |term| {
            let (own, comparison, others) = compared_sides(term, &other_columns)?;
            Some(([own.clone(), others.clone()], comparison))
        };
        let [term] = &rest[..] else { return Ok(None) };
        let Some((compared, comparison)) = sides(term) else { return Ok(None) };
        let is_usable = comparison != Comparison::NotEqual
            && !compared[0].data_type.is_nested()
            && !join.condition.iter().any(|term| estimator.may_fail(term));
        if !is_usable {
            return Ok(None);
        }
        let [asking_rows, other_rows] = [asking, other].map(|input| estimator.estimate_plan(input));
        if !keys_leave_many_pairs(&keys, &asking_rows, &other_rows, MIN_PAIRS_PER_ROW) {
            return Ok(None);
        }

        let is_outer = join.kind != JoinKind::Inner;
        let keys: Vec<_> = keys.iter().filter_map(sides).collect();
        let mut groups = aggregate.keys.clone();
        for (_, group) in &mut groups {
            // A join key of the other input is as good as its partner, but for the sign of zero.
            let partner = keys.iter().find(|([_, others], _)| others == group);
            if let Some(([own, _], _)) =
                partner.filter(|_| !is_outer && !group.data_type.is_floating())
            {
                *group = own.clone();
            }
        }
        let asking_columns = asking.columns();
        if groups.iter().any(|(_, group)| group.is_volatile() || !group.reads_only(&asking_columns))
        {
            return Ok(None);
        }

        let mut aggregates = Vec::new();
        for (field, call) in &aggregate.aggregates {
            let phases = aggregates::in_two_phases(call, &other_rows)?;
            match phases.filter(|_| can_run_over(call, &other_columns, is_outer, estimator)) {
                Some(phases) => aggregates.push((field.clone(), phases)),
                None => return Ok(None),
            }
        }
        Ok(Some(Self { keys, compared, comparison, is_outer, groups, aggregates }))
    }

    fn rewrite(self, [asking, other]: [Plan; 2]) -> Result<Plan> {
        // A row of the other input that has a NULL where it is compared matches nothing.
        let equalities =
            self.keys.iter().filter(|(_, comparison)| *comparison == Comparison::Equal);
        let compared = equalities.map(|(pair, _)| pair).chain([&self.compared]);
        let other = other.filter(compared.map(|[_, value]| value.clone().null_test().negated()));

        let mut both = UnionBuilder::default();
        let partition_by = self.keys.iter().map(|(pair, _)| both.add(pair.clone())).collect();
        let position = both.add(self.compared.clone());
        let is_other = both.add([false, true].map(Expr::boolean));
        // Asking rows with a NULL come first, before any row that they could count. Among equal
        // values, they come first only if the comparison is strict.
        let descending = matches!(self.comparison, Comparison::Less | Comparison::LessOrEqual);
        let is_strict = matches!(self.comparison, Comparison::Less | Comparison::Greater);
        let order_by = vec![
            SortKey { expr: position, order: SortOrder { descending, nulls_first: true } },
            SortKey { expr: is_other.clone(), order: SortOrder::stored(!is_strict) },
        ];

        let mut second = Aggregate { keys: Vec::new(), aggregates: Vec::new() };
        let mut output = Vec::new();
        for (field, group) in &self.groups {
            second.keys.push((field.clone(), both.carry(0, group)));
            output.push(passed_through(field));
        }
        let mut functions = Vec::new();
        for (field, phases) in self.aggregates {
            for (partial, mut call) in phases.first {
                for expr in call.args.iter_mut().chain(&mut call.filter) {
                    *expr = both.carry(1, expr);
                }
                functions.push(running(partial, call, &is_other));
            }
            second.aggregates.extend(phases.second);
            output.push((field, phases.result));
        }

        let mut kept = vec![is_other.clone().negated()];
        if !self.is_outer {
            let (matched, count) = aggregates::call(AggregateFunction::Count, Vec::new())?;
            let none = Expr::literal(0i64, DataType::BigInt);
            kept.push(matched.expr().compare(Comparison::Greater, none));
            functions.push(running(matched, count, &is_other));
        }
        let window = Window { partition_by, order_by, functions, top: None };
        let totals = both.of([asking, other]).then(Operator::Window(window)).filter(kept);
        Ok(totals.then(Operator::Aggregate(second)).project(output))
    }
}

/// Whether the call can be computed over the other input's rows, including those that match nothing.
fn can_run_over(
    call: &AggregateCall,
    other: &ColumnSet,
    is_outer: bool,
    estimator: &Estimator,
) -> bool {
    let is_safe =
        |expr: &Expr| expr.reads_only(other) && !expr.is_volatile() && !estimator.may_fail(expr);
    let ignores_padding = call.args.iter().any(|arg| becomes_null(arg, &|id| other.contains(&id)));
    call.args.iter().chain(&call.filter).all(is_safe) && (!is_outer || ignores_padding)
}

/// The call as a window function, over the rows so far for which `counts` holds.
fn running(result: Field, call: AggregateCall, counts: &Expr) -> (Field, WindowCall, FrameSpec) {
    let AggregateCall { function, args, filter, data_type, on_loss, .. } = call;
    let call = WindowCall {
        function: WindowFunction::Aggregate(function),
        args,
        distinct: false,
        ignore_nulls: false,
        filter: Some(Expr::all([counts.clone()].into_iter().chain(filter))),
        data_type,
        on_loss,
    };
    let frame = FrameSpec::RUNNING;
    (result, call, frame)
}

/// The columns of a union of two inputs.
#[derive(Default)]
struct UnionBuilder {
    /// Each with its value in the rows of each input.
    columns: Vec<(Field, [Expr; 2])>,
    /// The union's column for each one of an input that it carries.
    carried: Renaming,
}

impl UnionBuilder {
    fn add(&mut self, values: [Expr; 2]) -> Expr {
        let field = Field::new("value", values[0].data_type.clone());
        self.columns.push((field.clone(), values));
        field.expr()
    }

    /// An expression of one input, in terms of the union. The columns that it reads are NULL in the
    /// rows of the other input.
    fn carry(&mut self, side: usize, expr: &Expr) -> Expr {
        for column in expr.fields() {
            if let Entry::Vacant(entry) = self.carried.entry(column.id) {
                let mut values = [0, 1].map(|_| Expr::null(column.data_type.clone()));
                values[side] = column.expr();
                self.columns.push((entry.insert(column.fresh_copy()).clone(), values));
            }
        }
        expr.renamed(&self.carried)
    }

    fn of(self, inputs: [Plan; 2]) -> Plan {
        let branch = |(side, input): (usize, Plan)| {
            // The input gets new columns, which leaves the old ones for the keys of the grouping.
            let (input, renaming) = input.fresh_copy();
            let value = |(field, values): &(Field, [Expr; 2])| {
                (field.fresh_copy(), values[side].renamed(&renaming))
            };
            input.project(self.columns.iter().map(value).collect())
        };
        let branches = inputs.into_iter().enumerate().map(branch).collect();
        Plan::union(self.columns.into_iter().map(|(field, _)| field).collect(), branches)
    }
}
