//! Binds subqueries within expressions: as a value, under EXISTS, and under IN, ANY and ALL.

use super::errors::counted;
use super::level::SubqueryForm;
use super::pending::PendingOperator;
use super::rows::BoundQuery;
use super::state::Binder;
use crate::base::error::{Result, bail};
use crate::expr::{Expr, Field, Op, coercion};
use crate::plan::{Plan, Subquery};
use crate::sql::{self, Comparison, Expression, ExpressionKind};
use crate::types::DataType;

impl Binder<'_> {
    /// Queues a subquery's operator on the current level, and returns a reference to its result.
    fn add_subquery(
        &mut self,
        result: Field,
        subquery: Subquery,
        plan: Plan,
        form: Option<SubqueryForm>,
    ) -> Expr {
        let form = form.filter(|_| !plan.is_random());
        self.level().subqueries.extend(form.map(|form| (result.clone(), form)));
        self.level().pending.operators.push(PendingOperator::subquery(
            result.clone(),
            subquery,
            plan,
        ));
        result.expr()
    }

    /// If `value` chooses at random whether to read a subquery, computes the random values
    /// beforehand, so that the optimizer can tell which rows need the subquery.
    pub(super) fn compute_random_before_subqueries(&mut self, value: Expr) -> Expr {
        let steps = &self.level().pending.operators;
        let is_subquery = |field: &Field| {
            steps.iter().any(|step| step.result == *field && step.subquery.is_some())
        };
        let chooses = matches!(value.op, Op::Case | Op::And | Op::Or | Op::Coalesce);
        if chooses && !steps.is_empty() && value.is_random() && value.fields().any(is_subquery) {
            return self.evaluate_once_in_place(value);
        }
        value
    }

    pub(super) fn scalar_subquery(&mut self, query: &sql::Query) -> Result<Expr> {
        let BoundQuery { plan, columns } = self.query(query)?;
        let [(_, value)] = &columns[..] else {
            bail!(
                Invalid,
                "a subquery that is used as a value must have one column, and this has {}",
                columns.len()
            );
        };
        let result = value.fresh_copy();
        Ok(self.add_subquery(
            result.clone(),
            Subquery::Scalar { result, value: value.clone(), guard: Expr::boolean(true) },
            plan,
            query.fingerprint.map(SubqueryForm::Scalar),
        ))
    }

    pub(super) fn exists(&mut self, query: &sql::Query) -> Result<Expr> {
        let plan = self.query(query)?.plan;
        let result = Field::new("exists", DataType::Boolean);
        self.unspell_stars(query);
        Ok(self.add_subquery(
            result.clone(),
            Subquery::Exists { result, guard: Expr::boolean(true) },
            plan,
            query.fingerprint.map(SubqueryForm::Exists),
        ))
    }

    /// `value op ANY (query)` and `value op ALL (query)`. IN is `= ANY`.
    pub(super) fn quantified(
        &mut self,
        value: &Expression,
        comparison: Comparison,
        all: bool,
        query: &sql::Query,
    ) -> Result<Expr> {
        let BoundQuery { plan, columns } = self.query(query)?;
        let values = match &value.kind {
            ExpressionKind::Row(items) if columns.len() > 1 => &items[..],
            _ => std::slice::from_ref(value),
        };
        if values.len() != columns.len() {
            let values = counted(values.len(), "value");
            let columns = counted(columns.len(), "column");
            bail!(Invalid, "cannot compare {values} with a subquery of {columns}");
        }
        // `x < ALL (q)` is `NOT (x >= ANY (q))`.
        let sought = match comparison {
            same if !all => same,
            Comparison::Equal => Comparison::NotEqual,
            Comparison::NotEqual => Comparison::Equal,
            Comparison::Less => Comparison::GreaterOrEqual,
            Comparison::LessOrEqual => Comparison::Greater,
            Comparison::Greater => Comparison::LessOrEqual,
            Comparison::GreaterOrEqual => Comparison::Less,
            Comparison::NullSafeEqual => bail!(Unsupported, "<=> ALL is not supported"),
        };
        let mut operands = Vec::new();
        let mut tests = Vec::new();
        for (value, (_, field)) in values.iter().zip(&columns) {
            let operand = self.shared_operand(value)?;
            tests.push(coercion::compare(sought, operand.clone(), field.expr(), self.dialect)?);
            operands.push(operand);
        }
        // Two rows differ if any of their values do, and are equal if all are.
        let test = match sought {
            Comparison::NotEqual => Expr::any(tests),
            Comparison::Equal | Comparison::NullSafeEqual => Expr::all(tests),
            _ if tests.len() == 1 => Expr::all(tests),
            _ => {
                bail!(Unsupported, "several values can be compared with a subquery only by = or <>")
            }
        };
        let result = Field::new("any", DataType::Boolean);
        let found = self.add_subquery(
            result.clone(),
            Subquery::Any { result, test, guard: Expr::boolean(true) },
            plan,
            query.fingerprint.map(|text| SubqueryForm::Any(text, sought, operands)),
        );
        Ok(if all { found.negated() } else { found })
    }
}
