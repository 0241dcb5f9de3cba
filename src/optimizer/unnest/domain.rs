//! Computes a correlated plan for all the outer rows at once (Neumann and Kemper, "Unnesting Arbitrary Queries").
//!
//! The *domain* is the distinct values that the outer rows have in the correlated columns. Where an operator reads such a
//! column, its input is joined with the domain, and the column is *bound* to the domain's copy of it. From there up each
//! operator keeps the domain's values apart: a grouping also groups by them, a window also partitions by them.
//! Where a filter equates the outer column with an inner one, the inner one can stand in for it, and no join is needed.
//!
//! Invariant: for each value in the domain, the rewritten plan's rows whose bound columns hold that value are the rows of
//! the original plan for that value. Rows with other values may exist, and match no outer row.

use std::collections::BTreeMap;

use super::outer::Outer;
use crate::base::error::{Result, bail};
use crate::expr::aggregate::WindowCall;
use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};
use crate::optimizer::aggregates::or_result_of_no_rows;
use crate::optimizer::shared::inline;
use crate::optimizer::simplify::simplify;
use crate::optimizer::terms::{named, passed, reads_any};
use crate::plan::{
    Aggregate, Frame, FrameBound, Join, JoinKind, Limit, Operator, Plan, Renaming, Union, Window,
};
use crate::sql::{Comparison, FrameUnit};
use crate::types::DataType;

pub(super) struct Decorrelator<'o> {
    pub outer: &'o mut Outer,
    pub correlated: ColumnSet,
    /// Whether the plan may be computed for values outside the domain, which it may unless that could fail.
    pub may_substitute: bool,
}

/// A rewritten plan, and the column that stands for each outer column that it depends on.
pub(super) struct Bound {
    pub plan: Plan,
    bindings: BTreeMap<ColumnId, Binding>,
}

#[derive(Clone)]
struct Binding {
    outer: Field,
    column: Field,
    is_nullable: bool,
}

impl Binding {
    fn equals(&self, other: &Field, other_is_nullable: bool) -> Expr {
        let comparison = if self.is_nullable && other_is_nullable {
            Comparison::NullSafeEqual
        } else {
            Comparison::Equal
        };
        other.expr().compare(comparison, self.column.expr())
    }
}

impl Bound {
    fn free(plan: Plan) -> Self {
        Self { plan, bindings: BTreeMap::new() }
    }

    /// That a row belongs to an outer row.
    pub fn condition(&self) -> Vec<Expr> {
        self.bindings.values().map(|binding| binding.equals(&binding.outer, true)).collect()
    }

    /// That a row of this plan and one of `other` belong to the same outer rows.
    fn agreement(&self, other: &Bound) -> Vec<Expr> {
        let agrees = |(id, ours): (_, &Binding)| {
            Some(other.bindings.get(id)?.equals(&ours.column, ours.is_nullable))
        };
        self.bindings.iter().filter_map(agrees).collect()
    }

    fn renaming(&self) -> Renaming {
        self.bindings.iter().map(|(id, binding)| (*id, binding.column.clone())).collect()
    }

    fn outer_fields(&self) -> Vec<Field> {
        self.bindings.values().map(|binding| binding.outer.clone()).collect()
    }

    /// Adds the bound columns to a projection's or a grouping's list.
    fn pass_through(&self, columns: &mut Vec<(Field, Expr)>) {
        for Binding { column, .. } in self.bindings.values() {
            if columns.iter().all(|(field, _)| field != column) {
                columns.push(passed(column));
            }
        }
    }

    fn then(self, add: impl FnOnce(Plan) -> Plan) -> Self {
        Self { plan: add(self.plan), ..self }
    }
}

impl Decorrelator<'_> {
    pub fn bind(&mut self, mut plan: Plan) -> Result<Bound> {
        match &plan.operator {
            _ if plan.inputs.is_empty() => Ok(Bound::free(plan)),
            Operator::Filter(condition) => {
                let input = self.bind(plan.inputs.remove(0))?;
                Ok(self.filter(input, condition.clone().conjuncts()))
            }
            Operator::Aggregate(aggregate) if aggregate.keys.is_empty() => {
                self.aggregate_without_keys(plan)
            }
            Operator::Aggregate(_) => self.group(plan),
            Operator::Join(join) => self.join(join, plan.inputs),
            Operator::Subquery(_) => self.nested(plan),
            Operator::Limit(limit) => self.limit(*limit, plan.inputs.remove(0)),
            Operator::Union(union) => self.union(union.clone(), plan.inputs),
            Operator::With(id) if self.is_correlated(&plan.inputs[0]) => {
                let reads = |node: &&Plan| matches!(&node.operator, Operator::SharedScan(scan) if scan.id == *id);
                if plan.inputs[1].nodes().filter(reads).count() > 1
                    && plan.inputs[0]
                        .nodes()
                        .any(|node| node.operator.expressions().any(Expr::is_volatile))
                {
                    bail!(
                        Unsupported,
                        "a CTE that reads an outer query and has a function such as rand() can be read only once"
                    );
                }
                self.bind(inline(plan))
            }
            Operator::With(_) => {
                let body = self.bind(plan.inputs.remove(1))?;
                Ok(body.then(|body| Plan::new(plan.operator, vec![plan.inputs.remove(0), body])))
            }
            Operator::Write(_) | Operator::Delete(_) | Operator::Export(_) => {
                bail!(Internal, "a subquery cannot write")
            }
            _ => self.unary(plan),
        }
    }

    fn is_correlated(&self, plan: &Plan) -> bool {
        plan.nodes()
            .flat_map(|node| node.operator.fields_read())
            .any(|field| self.correlated.contains(&field.id))
    }

    /// The distinct values of these outer columns.
    fn domain(&mut self, fields: &[Field]) -> Bound {
        let (reader, columns) = self.outer.reader(fields, self.may_substitute);
        let distinct =
            Aggregate { keys: columns.iter().map(passed).collect(), aggregates: Vec::new() };
        let binding = |(outer, column): (&Field, Field)| {
            (outer.id, Binding { outer: outer.clone(), column, is_nullable: true })
        };
        Bound {
            plan: reader.then(Operator::Aggregate(distinct)),
            bindings: fields.iter().zip(columns).map(binding).collect(),
        }
    }

    /// Binds the outer columns among `fields`, by a join with the domain if any is not bound yet.
    fn require<'f>(&mut self, input: Bound, fields: impl IntoIterator<Item = &'f Field>) -> Bound {
        let is_missing = |field: &&Field| {
            self.correlated.contains(&field.id) && !input.bindings.contains_key(&field.id)
        };
        let missing: BTreeMap<_, _> =
            fields.into_iter().filter(is_missing).map(|field| (field.id, field.clone())).collect();
        if missing.is_empty() {
            return input;
        }
        let Bound { plan: domain, mut bindings } = {
            let domain =
                self.domain(&[input.outer_fields(), missing.into_values().collect()].concat());
            let condition = input.agreement(&domain);
            domain.then(|domain| input.plan.join(JoinKind::Inner, domain, condition))
        };
        bindings.extend(input.bindings);
        Bound { plan: domain, bindings }
    }

    /// Binds the input of an operator that has one, and makes the operator read the bound columns.
    fn input_of(&mut self, plan: &mut Plan) -> Result<Bound> {
        let input = self.bind(plan.inputs.remove(0))?;
        let input = self.require(input, plan.operator.fields_read());
        plan.operator.rename(&input.renaming());
        Ok(input)
    }

    fn unary(&mut self, mut plan: Plan) -> Result<Bound> {
        let input = self.input_of(&mut plan)?;
        match &mut plan.operator {
            Operator::Project(project) => input.pass_through(&mut project.columns),
            Operator::Window(window) => window
                .partition_by
                .extend(input.bindings.values().map(|binding| binding.column.expr())),
            _ => {}
        }
        Ok(input.then(|input| input.then(plan.operator)))
    }

    /// An aggregate, grouped by the bound columns too. A value for which the input is empty gets no row.
    pub fn group(&mut self, mut plan: Plan) -> Result<Bound> {
        let input = self.input_of(&mut plan)?;
        if let Operator::Aggregate(aggregate) = &mut plan.operator {
            input.pass_through(&mut aggregate.keys);
        }
        Ok(input.then(|input| input.then(plan.operator)))
    }

    /// Every value in the domain gets a row, even if the input has none for it.
    fn aggregate_without_keys(&mut self, plan: Plan) -> Result<Bound> {
        let mut groups = self.group(plan)?;
        let outer_fields = groups.outer_fields();
        let Operator::Aggregate(aggregate) = &mut groups.plan.operator else { return Ok(groups) };
        if outer_fields.is_empty() {
            return Ok(groups);
        }
        let mut results = Vec::new();
        for (field, call) in &mut aggregate.aggregates {
            let result = std::mem::replace(field, field.fresh_copy());
            results.push((result, or_result_of_no_rows(field.expr(), call)?));
        }
        let domain = self.domain(&outer_fields);
        let condition = domain.agreement(&groups);
        domain.pass_through(&mut results);
        Ok(domain
            .then(|domain| domain.join(JoinKind::Left, groups.plan, condition).project(results)))
    }

    fn filter(&mut self, mut input: Bound, mut terms: Vec<Expr>) -> Bound {
        for term in terms.iter_mut().filter(|_| self.may_substitute) {
            let (Op::Compare(comparison @ (Comparison::Equal | Comparison::NullSafeEqual)), [a, b]) =
                (&term.op, &term.args[..])
            else {
                continue;
            };
            let stands_in = |(outer, inner): (&Expr, &Expr)| {
                let outer =
                    outer.as_column().filter(|field| self.correlated.contains(&field.id))?;
                let is_new =
                    !input.bindings.contains_key(&outer.id) && outer.data_type == inner.data_type;
                (is_new && !reads_any(inner, &self.correlated) && !inner.is_volatile())
                    .then(|| (outer.clone(), inner.clone()))
            };
            let Some((outer, inner)) = stands_in((a, b)).or_else(|| stands_in((b, a))) else {
                continue;
            };
            let is_nullable = *comparison == Comparison::NullSafeEqual;
            let (column, inner) = named(&outer.name, inner);
            if inner.as_column().is_none() {
                input = input.then(|plan| plan.extend([(column.clone(), inner)]));
            }
            *term =
                if is_nullable { Expr::boolean(true) } else { column.expr().null_test().negated() };
            input.bindings.insert(outer.id, Binding { outer, column, is_nullable });
        }
        let input = self.require(input, terms.iter().flat_map(Expr::fields));
        let renaming = input.renaming();
        input.then(|plan| plan.filter(terms.iter().map(|term| term.renamed(&renaming))))
    }

    fn join(&mut self, join: &Join, mut inputs: Vec<Plan>) -> Result<Bound> {
        let (mut left, mut right) = (self.bind(inputs[0].take())?, self.bind(inputs[1].take())?);
        let mut kind = join.kind.clone();
        if kind == JoinKind::Inner {
            let condition = left.agreement(&right);
            right.bindings.extend(left.bindings);
            let joined = Bound {
                plan: left.plan.join(kind, right.plan, condition),
                bindings: right.bindings,
            };
            return Ok(self.filter(joined, join.condition.clone()));
        }
        if kind == JoinKind::Right {
            (left, right, kind) = (right, left, JoinKind::Left);
        }
        // A row that is output without a match must still say which outer rows it belongs to.
        left = self.require(
            left,
            join.condition.iter().flat_map(Expr::fields).chain(&right.outer_fields()),
        );
        if kind == JoinKind::Full {
            right = self.require(right, &left.outer_fields());
        }
        let (mut condition, renaming) = (left.agreement(&right), left.renaming());
        condition.extend(join.condition.iter().map(|term| term.renamed(&renaming)));
        let mut either = Vec::new();
        for (id, binding) in left.bindings.iter_mut().filter(|_| kind == JoinKind::Full) {
            let (sides, column) = (
                vec![binding.column.expr(), right.bindings[id].column.expr()],
                binding.column.fresh_copy(),
            );
            either.push((column.clone(), Expr::new(Op::Coalesce, sides, column.data_type.clone())));
            *binding = Binding { column, is_nullable: true, outer: binding.outer.clone() };
        }
        let joined = left.then(|left| left.join(kind, right.plan, condition));
        Ok(if either.is_empty() { joined } else { joined.then(|plan| plan.extend(either)) })
    }

    /// A subquery inside this one finds our outer columns in its own left side.
    fn nested(&mut self, mut plan: Plan) -> Result<Bound> {
        let left = self.bind(plan.inputs.remove(0))?;
        let left = self.require(left, plan.nodes().flat_map(|node| node.operator.fields_read()));
        plan.rename(&left.renaming());
        Ok(left.then(|left| Plan::new(plan.operator, vec![left, plan.inputs.remove(0)])))
    }

    /// A limit for each outer value is a filter on the row's number among that value's rows.
    fn limit(&mut self, limit: Limit, input: Plan) -> Result<Bound> {
        if matches!(input.operator, Operator::Project(_)) {
            return self.bind(input.map_inputs(&mut |below| below.then(Operator::Limit(limit))));
        }
        let is_sorted = matches!(input.operator, Operator::Sort(_));
        let mut bound = self.bind(input)?;
        if bound.bindings.is_empty() {
            return Ok(bound.then(|plan| plan.then(Operator::Limit(limit))));
        }
        let mut order_by = Vec::new();
        if let (Operator::Sort(keys), true) = (&mut bound.plan.operator, is_sorted) {
            order_by = std::mem::take(keys);
            bound.plan = bound.plan.inputs.remove(0);
        }
        let call = WindowCall::row_number()?;
        let number = Field::new("row_number", call.data_type.clone());
        let compared = |comparison, rows: u64| {
            let rows = Expr::literal(i64::try_from(rows).unwrap_or(i64::MAX), DataType::BigInt);
            simplify(number.expr().cast(&DataType::BigInt).compare(comparison, rows))
        };
        let after = (limit.offset > 0).then(|| compared(Comparison::Greater, limit.offset));
        let until = limit
            .count
            .map(|count| compared(Comparison::LessOrEqual, limit.offset.saturating_add(count)));
        let frame = Frame {
            unit: FrameUnit::Rows,
            start: FrameBound::Unbounded,
            end: FrameBound::CurrentRow,
        };
        let partition_by = bound.bindings.values().map(|binding| binding.column.expr()).collect();
        let window =
            Window { partition_by, order_by, functions: vec![(number, call, frame)], top: None };
        Ok(bound.then(|plan| {
            plan.then(Operator::Window(window)).filter(after.into_iter().chain(until))
        }))
    }

    fn union(&mut self, mut union: Union, inputs: Vec<Plan>) -> Result<Bound> {
        let branches =
            inputs.into_iter().map(|input| self.bind(input)).collect::<Result<Vec<_>>>()?;
        let outer: BTreeMap<_, _> =
            branches.iter().flat_map(Bound::outer_fields).map(|field| (field.id, field)).collect();
        let branches: Vec<_> =
            branches.into_iter().map(|branch| self.require(branch, outer.values())).collect();
        let mut bindings = BTreeMap::new();
        for (id, outer) in outer {
            let column = outer.fresh_copy();
            union.fields.push(column.clone());
            for (columns, branch) in union.branches.iter_mut().zip(&branches) {
                columns.push(branch.bindings[&id].column.clone());
            }
            let is_nullable = branches.iter().any(|branch| branch.bindings[&id].is_nullable);
            bindings.insert(id, Binding { outer, column, is_nullable });
        }
        Ok(Bound {
            plan: Plan::new(
                Operator::Union(union),
                branches.into_iter().map(|branch| branch.plan).collect(),
            ),
            bindings,
        })
    }
}
