//! Binds what surrounds a SELECT: WITH, set operations and LIMIT.

use super::errors::{At, check_steps, counted};
use super::rows::{Input, Rows, column_for, pass_through};
use super::scope::rename_columns;
use super::state::{Binder, State, WithClause};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, error};
use crate::expr::aggregate::WindowCall;
use crate::expr::{Field, coercion};
use crate::plan::{
    Aggregate, Frame, FrameBound, JoinKind, Limit, Operator, Plan, Renaming, SharedId, SharedScan,
    Union, Window,
};
use crate::sql::{
    Body, Comparison, Cte, Expression, FrameUnit, Query, SetKind, SetOperator, limits,
};
use crate::types::{DataType, Scalar};

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &Query) -> Result<Rows> {
        self.query_over(query, None)
    }

    /// `input` takes the place of FROM in a branch of a multi-insert.
    pub(super) fn query_over(&mut self, query: &Query, input: Option<Input>) -> Result<Rows> {
        self.descend(limits::QUERY_LEVELS, query.position)?;
        self.open_with(&query.ctes)?;
        let rows = self.body(query, input).and_then(|rows| self.finish_query(rows, query));
        self.depth -= limits::QUERY_LEVELS;
        rows.at(query.position)
    }

    fn body(&mut self, query: &Query, input: Option<Input>) -> Result<Rows> {
        let rows = match &query.body {
            Body::Select(select) => {
                return self
                    .select_input(select, input)
                    .and_then(|input| self.select(select, query, input));
            }
            Body::Values(rows) => self.values(rows, None),
            Body::Nested(inner) => self.query(inner),
            Body::SetOperations(first, rest) => self.set_operations(first, rest),
        };
        self.sorted(rows?, query)
    }

    fn finish_query(&mut self, Rows { mut plan, columns }: Rows, query: &Query) -> Result<Rows> {
        let (count, offset) =
            (self.row_count(&query.limit, "LIMIT")?, self.row_count(&query.offset, "OFFSET")?);
        if count.is_some() || offset.is_some() {
            plan = plan.then(Operator::Limit(Limit { offset: offset.unwrap_or(0), count }));
        }
        Ok(Rows { plan: self.close_with(plan)?, columns })
    }

    fn row_count(
        &mut self,
        count: &Option<Expression>,
        clause: &'static str,
    ) -> Result<Option<u64>> {
        let Some(count) = count else { return Ok(None) };
        match self.constant(count, clause)? {
            (Scalar::Int(rows @ 0..), data_type) if data_type.is_integer() => Ok(Some(rows as u64)),
            _ => Err(error!(Invalid, "{clause} must be a whole number that is not negative")
                .at(count.position)),
        }
    }

    pub(super) fn open_with(&mut self, ctes: &[Cte]) -> Result<()> {
        if let Some(last) = ctes.last() {
            check_steps(ctes.len()).at(last.name.position)?;
        }
        let ctes = ctes.iter().map(|cte| (cte.clone(), State::Unread)).collect();
        self.with_clauses.push(WithClause { ctes, levels: self.levels.len(), plans: Vec::new() });
        Ok(())
    }

    /// Puts the CTEs of the innermost clause around `plan`, and checks the depth of the whole.
    pub(super) fn close_with(&mut self, plan: Plan) -> Result<Plan> {
        let plans = self.with_clauses.pop().into_iter().flat_map(|clause| clause.plans);
        let plan = plans
            .rfold(plan, |body, (id, shared)| Plan::new(Operator::With(id), vec![shared, body]));
        self.plan_depth(&plan).map(|_| plan)
    }

    pub(super) fn cte_names(&self) -> impl Iterator<Item = &str> {
        self.with_clauses
            .iter()
            .flat_map(|clause| &clause.ctes)
            .map(|(cte, _)| cte.name.text.as_str())
    }

    /// A reader of the CTE of that name, if one is in scope.
    pub(super) fn cte(&mut self, name: &str) -> Result<Option<Rows>> {
        let is_it =
            |(cte, state): &(Cte, State)| cte.name.text == name && !matches!(state, State::Binding);
        let mut clauses = self.with_clauses.iter().enumerate().rev();
        let Some((clause, index)) =
            clauses.find_map(|(at, clause)| Some((at, clause.ctes.iter().position(is_it)?)))
        else {
            return Ok(None);
        };
        if let State::Bound(id, columns) = &self.with_clauses[clause].ctes[index].1 {
            let rows = read_shared(*id, columns);
            self.partition_keys.follow(&rows.plan.operator);
            return self.expand(rows.columns.len()).map(|()| Some(rows));
        }
        // Those that it builds on are bound first, so that a long chain of CTEs is not a deep
        // recursion.
        let is_unread = |binder: &Self, index: usize| {
            matches!(binder.with_clauses[clause].ctes[index].1, State::Unread)
        };
        let mut needed = vec![false; index + 1];
        needed[index] = true;
        for reader in (0..=index).rev() {
            if needed[reader] && is_unread(self, reader) {
                self.with_clauses[clause].ctes[reader]
                    .0
                    .reads
                    .iter()
                    .for_each(|&read| needed[read] = true);
            }
        }
        self.with_clauses[clause].ctes[index].1 = State::Binding;
        for (earlier, &is_needed) in needed[..index].iter().enumerate() {
            if is_needed && is_unread(self, earlier) {
                self.bind_cte(clause, earlier)?;
            }
        }
        self.bind_cte(clause, index).map(Some)
    }

    /// Binds a CTE as it would be where it is written, and returns a first reader.
    fn bind_cte(&mut self, clause: usize, index: usize) -> Result<Rows> {
        let inner_clauses = self.with_clauses.split_off(clause + 1);
        let inner_levels = self.levels.split_off(self.with_clauses[clause].levels);
        let (cte, state) = &mut self.with_clauses[clause].ctes[index];
        let cte = cte.clone();
        *state = State::Binding;
        let Rows { plan, mut columns } = self.query(&cte.query)?;
        rename_columns(&mut columns, &cte.columns)?;
        let id = self.share(&cte.name.text, &plan)?;
        let reader = read_shared(id, &columns);
        self.partition_keys.follow(&reader.plan.operator);
        self.with_clauses[clause].plans.push((id, plan));
        self.with_clauses[clause].ctes[index].1 = State::Bound(id, columns);
        self.with_clauses.extend(inner_clauses);
        self.levels.extend(inner_levels);
        Ok(reader)
    }

    /// An id under which `plan` can have several readers.
    pub(super) fn share(&mut self, name: &str, plan: &Plan) -> Result<SharedId> {
        let id = Field::new(name, DataType::Null).id;
        self.shared_depths.insert(id, self.plan_depth(plan)?);
        Ok(id)
    }

    /// A reader of every column of the `shared` plan, and the reader's own field for each.
    pub(super) fn read_all_of(&mut self, id: SharedId, shared: &Plan) -> Result<(Plan, Renaming)> {
        let columns: Vec<_> =
            shared.fields().into_iter().map(|field| (field.fresh_copy(), field)).collect();
        self.expand(columns.len())?;
        let renaming = columns.iter().map(|(own, field)| (field.id, own.clone())).collect();
        let reader = Operator::SharedScan(SharedScan { id, columns });
        self.partition_keys.follow(&reader);
        Ok((Plan::new(reader, Vec::new()), renaming))
    }

    /// Gathers each run of UNIONs into one operator, so that a long chain is not a deep plan.
    fn set_operations(&mut self, first: &Query, rest: &[(SetOperator, Query)]) -> Result<Rows> {
        let mut branches = vec![self.query(first)?];
        let mut steps = 0;
        for (index, (operator, query)) in rest.iter().enumerate() {
            let right = self.query(query)?;
            if right.columns.len() != branches[0].columns.len() {
                let (right, left) =
                    (counted(right.columns.len(), "column"), branches[0].columns.len());
                return Err(error!(
                    Invalid,
                    "this query has {right}, but the one before it has {left}"
                )
                .at(query.position));
            }
            branches.push(right);
            let next = rest.get(index + 1).map(|(next, _)| *next);
            // A later UNION DISTINCT does the work of an earlier one.
            if operator.kind == SetKind::Union
                && next
                    .is_some_and(|next| next.kind == SetKind::Union && (operator.all || !next.all))
            {
                continue;
            }
            steps += 1;
            check_steps(steps)?;
            branches = vec![combine(branches, *operator, self.dialect).at(query.position)?];
            // The union is the plan itself, or under UNION DISTINCT its input.
            for node in branches[0].plan.nodes().take(2) {
                self.partition_keys.follow(&node.operator);
            }
        }
        Ok(branches.remove(0))
    }
}

pub(super) fn read_shared(id: SharedId, columns: &[(String, Field)]) -> Rows {
    let copy = |(name, field): &(String, Field)| {
        (Field::new(name.as_str(), field.data_type.clone()), field.clone())
    };
    Rows::of(Plan::new(
        Operator::SharedScan(SharedScan { id, columns: columns.iter().map(copy).collect() }),
        Vec::new(),
    ))
}

fn combine(branches: Vec<Rows>, operator: SetOperator, dialect: Dialect) -> Result<Rows> {
    let mut branches = of_common_types(branches, dialect)?;
    let distinct = |rows: Rows| {
        let keys = rows.columns.iter().map(|(_, field)| pass_through(field)).collect();
        Rows {
            plan: rows.plan.then(Operator::Aggregate(Aggregate { keys, aggregates: Vec::new() })),
            ..rows
        }
    };
    let kind = match operator.kind {
        SetKind::Union => {
            return Ok(if operator.all { union(branches) } else { distinct(union(branches)) });
        }
        SetKind::Intersect => JoinKind::Semi,
        SetKind::Except => JoinKind::Anti,
    };
    let (mut right, mut left) = (branches.remove(1), branches.remove(0));
    let (columns, outputs) = (left.columns.clone(), left.fields());
    if operator.all {
        (left, right) = (numbered(left)?, numbered(right)?);
    }
    let equal = |(a, b): (Field, Field)| a.expr().compare(Comparison::NullSafeEqual, b.expr());
    let condition = left.fields().into_iter().zip(right.fields()).map(equal).collect();
    let plan = left.plan.join(kind, right.plan, condition);
    if operator.all {
        return Ok(Rows {
            plan: plan.project(outputs.iter().map(pass_through).collect()),
            columns,
        });
    }
    Ok(distinct(Rows { plan, columns }))
}

/// Numbers the copies of each row, so that under INTERSECT ALL and EXCEPT ALL each meets at most
/// one of the other side.
fn numbered(mut rows: Rows) -> Result<Rows> {
    let call = WindowCall::row_number()?;
    let number = Field::new("copy", call.data_type.clone());
    let frame =
        Frame { unit: FrameUnit::Rows, start: FrameBound::Unbounded, end: FrameBound::Unbounded };
    let partition_by = rows.fields().iter().map(Field::expr).collect();
    let window = Window {
        partition_by,
        order_by: Vec::new(),
        functions: vec![(number.clone(), call, frame)],
        top: None,
    };
    rows.columns.push((String::new(), number));
    Ok(Rows { plan: rows.plan.then(Operator::Window(window)), ..rows })
}

/// UNION ALL of branches whose types match, under the first one's names.
pub(super) fn union(mut branches: Vec<Rows>) -> Rows {
    if branches.len() == 1 {
        return branches.remove(0);
    }
    let fields = branches[0]
        .schema()
        .into_iter()
        .map(|(name, data_type)| Field::new(name, data_type))
        .collect();
    let union = Union { fields, branches: branches.iter().map(Rows::fields).collect() };
    Rows::of(Plan::new(
        Operator::Union(union),
        branches.into_iter().map(|rows| rows.plan).collect(),
    ))
}

/// The type that holds the values of a column so far, and also those of type `next`.
pub(super) fn widened(
    column: usize,
    so_far: &DataType,
    next: &DataType,
    dialect: Dialect,
) -> Result<DataType> {
    coercion::common_type(so_far, next, dialect).ok_or_else(|| {
        error!(Invalid, "column {} has values of type {so_far} and of type {next}", column + 1)
    })
}

fn of_common_types(branches: Vec<Rows>, dialect: Dialect) -> Result<Vec<Rows>> {
    let mut types = vec![DataType::Null; branches[0].columns.len()];
    for (column, (_, field)) in branches.iter().flat_map(|rows| rows.columns.iter().enumerate()) {
        types[column] = widened(column, &types[column], &field.data_type, dialect)?;
    }
    branches.into_iter().map(|rows| converted(rows, &types, dialect)).collect()
}

pub(super) fn converted(rows: Rows, types: &[DataType], dialect: Dialect) -> Result<Rows> {
    if rows.columns.iter().map(|(_, field)| &field.data_type).eq(types) {
        return Ok(rows);
    }
    let (mut columns, mut computed) = (Vec::new(), Vec::new());
    for ((name, field), data_type) in rows.columns.into_iter().zip(types) {
        let value = coercion::implicit_cast(field.expr(), data_type, dialect)
            .map_err(|error| error.context(format!("column {name}")))?;
        let (field, value) = column_for(&name, value);
        columns.push((name, field.clone()));
        computed.push((field, value));
    }
    Ok(Rows { plan: rows.plan.project(computed), columns })
}
