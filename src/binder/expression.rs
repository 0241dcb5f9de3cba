//! Binds expressions. The typing rules themselves are in `expr::coercion`.

use super::errors::At;
use super::level::Clause;
use super::pattern::PatternKind;
use super::scope::Scope;
use super::state::Binder;
use crate::base::dialect::values::{Casts, Comparisons, DecimalConstants};
use crate::base::dialect::{Dialect, Feature, Library, OnAmbiguity};
use crate::base::error::{Result, error};
use crate::expr::{self, CastKind, Expr, Field, coercion, refusals, with_emulate_hint};
use crate::plan::{Operator, Plan};
use crate::sql::{
    self, AmbiguousString, Arithmetic, Comparison, Expression, ExpressionKind, IntervalUnit,
    quote_string,
};
use crate::types::{DataType, Scalar, parse};

impl Binder<'_> {
    pub(super) fn expression(&mut self, expression: &Expression) -> Result<Expr> {
        let position = expression.position;
        self.descend(1, position)?;
        let dialect = self.dialect;
        // Each arm is a single call, which keeps this frame small however deep the recursion.
        let bound = match &expression.kind {
            ExpressionKind::Name(_)
            | ExpressionKind::QuotedName(_)
            | ExpressionKind::Member(..) => self.path(expression),
            ExpressionKind::Literal(value, data_type) => {
                Ok(Expr::literal(value.clone(), data_type.clone()))
            }
            ExpressionKind::PaddedDecimal(value, data_type, places) => {
                Ok(padded_decimal(value, data_type, *places, dialect))
            }
            ExpressionKind::LeastInt => Ok(least_int(dialect)),
            ExpressionKind::Escaped(string) => self.escaped_string(string),
            ExpressionKind::DoubleQuoted(text) => self.double_quoted(text, position),
            ExpressionKind::TypedString(text, data_type) => self.time_literal(text, data_type),
            ExpressionKind::Interval(amount, unit) => self.interval(amount, *unit),
            ExpressionKind::Parameter(index) => self.parameter(*index),
            ExpressionKind::MacroArgument(name, index) => self.macro_argument(name, *index),
            ExpressionKind::Star(..) => Err(error!(Invalid, "* cannot be used here")),
            ExpressionKind::Columns(choice) => self.chosen_column(choice, position),
            ExpressionKind::Lambda(..) => Err(error!(Invalid, "a lambda cannot be used here")),
            ExpressionKind::Row(items) => self.row(items),
            ExpressionKind::Cast(cast) => self.cast(cast),
            ExpressionKind::Arithmetic(op, operands) => {
                self.binary(operands, &|a, b| coercion::arithmetic(*op, a, b, dialect))
            }
            ExpressionKind::Compare(comparison, operands) => self.comparison(*comparison, operands),
            ExpressionKind::Subscript(operands) => self.binary(operands, &|collection, key| {
                refusals::check_subscript(&collection.data_type, &key.data_type, dialect)?;
                coercion::subscript(collection, key, dialect)
            }),
            ExpressionKind::And(terms) => self.conditions(terms).map(Expr::all),
            ExpressionKind::Or(terms) => self.conditions(terms).map(Expr::any),
            ExpressionKind::Not(value) => self
                .unary(value, &|_, value| coercion::condition(value, dialect).map(Expr::negated)),
            ExpressionKind::IsNull(value) => self.unary(value, &|_, value| Ok(value.null_test())),
            ExpressionKind::Is(value, truth) => self.unary(value, &|binder, value| {
                binder.function(if *truth { "istrue" } else { "isfalse" }, vec![value])
            }),
            ExpressionKind::Between(operands) => self.between(operands),
            ExpressionKind::InList(value, items) => self.in_list(value, items),
            ExpressionKind::MatchList { value, function, all, patterns } => {
                self.match_list(value, function, *all, patterns)
            }
            ExpressionKind::Case(case) => self.case(case),
            ExpressionKind::Call(call) => self.call(call, position),
            ExpressionKind::Subquery(query) => self.scalar_subquery(query),
            ExpressionKind::Exists(query) => self.exists(query),
            ExpressionKind::Quantified { value, comparison, all, query } => {
                self.quantified(value, *comparison, *all, query)
            }
        };
        self.depth -= 1;
        bound.map(|value| self.compute_random_before_subqueries(value)).at(position)
    }

    pub(super) fn expressions(&mut self, expressions: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(expressions.len());
        for expression in expressions {
            bound.push(self.expression(expression)?);
        }
        Ok(bound)
    }

    /// Binds an expression that is used as a boolean.
    pub(super) fn condition(&mut self, expression: &Expression) -> Result<Expr> {
        coercion::condition(self.expression(expression)?, self.dialect).at(expression.position)
    }

    fn conditions(&mut self, terms: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(terms.len());
        for term in terms {
            bound.push(self.condition(term)?);
        }
        Ok(bound)
    }

    /// Binds an expression that must read no column. `what` names it in errors.
    pub(super) fn constant_expression(
        &mut self,
        expression: &Expression,
        what: &'static str,
    ) -> Result<Expr> {
        let (value, level) = self.with_level(Scope::default(), Clause::PerRow(what), |binder| {
            binder.expression(expression)
        })?;
        if !level.pending.is_empty() || value.fields().next().is_some() {
            return Err(error!(Invalid, "{what} must be a constant").at(expression.position));
        }
        Ok(value)
    }

    /// The value of an expression that reads no column.
    pub(super) fn constant(
        &mut self,
        expression: &Expression,
        what: &'static str,
    ) -> Result<(Scalar, DataType)> {
        let value = self.constant_expression(expression, what)?;
        Ok((self.evaluate(&value).at(expression.position)?, value.data_type))
    }

    /// The value of a constant whose strings are regular expressions.
    pub(super) fn constant_pattern(
        &mut self,
        expression: &Expression,
        what: &'static str,
    ) -> Result<Scalar> {
        let outer = self.pattern_kind.replace(PatternKind::Regex);
        let constant = self.constant(expression, what);
        self.pattern_kind = outer;
        Ok(constant?.0)
    }

    /// A call of a built-in function that the binder itself needs.
    pub(super) fn function(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        expr::call_builtin(name, args, self.context.call, self.dialect)
    }

    fn unary(
        &mut self,
        operand: &Expression,
        apply: &dyn Fn(&Self, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        let operand = self.expression(operand)?;
        apply(self, operand)
    }

    fn binary(
        &mut self,
        [a, b]: &[Expression; 2],
        apply: &dyn Fn(Expr, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        apply(self.expression(a)?, self.expression(b)?)
    }

    fn comparison(&mut self, comparison: Comparison, operands: &[Expression; 2]) -> Result<Expr> {
        let operands = [self.expression(&operands[0])?, self.expression(&operands[1])?];
        // The fields of rows are compared more than once.
        let [a, b] = operands.map(|it| {
            if it.data_type.is_nested() && it.is_volatile() {
                self.evaluate_once_in_place(it)
            } else {
                it
            }
        });
        self.compare(comparison, a, b)
    }

    fn cast(&mut self, cast: &sql::Cast) -> Result<Expr> {
        let kind = if cast.is_try { CastKind::Try } else { CastKind::Written };
        let value = self.expression(&cast.value)?;
        refusals::check_cast(&value.data_type, &cast.to, self.dialect)?;
        // Only Spark's tables have CHAR and VARCHAR.
        if self.dialect.values.casts != Casts::Own && cast.to.is_string() && cast.template.is_none()
        {
            return coercion::cast(value, &DataType::String, kind, self.dialect);
        }
        let Some(template) = &cast.template else {
            return coercion::cast(value, &cast.to, kind, self.dialect);
        };
        let template = self.expression(template)?;
        coercion::cast_with_format(
            [value, template],
            &cast.to,
            kind,
            self.context.call,
            self.dialect,
        )
    }

    /// Spark reads `DATE '...'` as it does a cast.
    fn time_literal(&self, text: &str, data_type: &DataType) -> Result<Expr> {
        if self.dialect.values.casts == Casts::Own {
            return typed_string(text, data_type);
        }
        let value = coercion::cast(
            Expr::literal(text, DataType::String),
            data_type,
            CastKind::Try,
            self.dialect,
        )?;
        match value.as_literal() {
            Some(Scalar::Null) | None => {
                Err(error!(Invalid, "{text:?} is not a valid {data_type}"))
            }
            Some(_) => Ok(value),
        }
    }

    fn row(&mut self, items: &[Expression]) -> Result<Expr> {
        let items = self.expressions(items)?;
        self.function("struct", items)
    }

    fn interval(&mut self, amount: &Expression, unit: IntervalUnit) -> Result<Expr> {
        let mut amount = self.expression(amount)?;
        let text = amount.as_literal().and_then(Scalar::as_str).map(|text| text.trim().to_string());
        // The function that makes the interval, and a factor for the amount: its digits and scale.
        let (name, factor) = match unit {
            IntervalUnit::YearToMonth | IntervalUnit::DayToSecond => {
                let is_months = unit == IntervalUnit::YearToMonth;
                let data_type =
                    if is_months { DataType::IntervalYearMonth } else { DataType::IntervalDayTime };
                return match text {
                    Some(text) => typed_string(&text, &data_type),
                    None => coercion::implicit_cast(amount, &data_type, self.dialect),
                };
            }
            IntervalUnit::Year => ("to_years", None),
            IntervalUnit::Quarter => ("to_months", Some((3, 0))),
            IntervalUnit::Month => ("to_months", None),
            IntervalUnit::Week => ("to_weeks", None),
            IntervalUnit::Day => ("to_days", None),
            IntervalUnit::Hour => ("to_hours", None),
            IntervalUnit::Minute => ("to_minutes", None),
            IntervalUnit::Second => ("to_seconds", None),
            IntervalUnit::Millisecond => ("to_seconds", Some((1, 3))),
            IntervalUnit::Microsecond => ("to_seconds", Some((1, 6))),
        };
        // `INTERVAL '3' DAY`. Only seconds may have a fraction.
        if amount.data_type.is_string() {
            let has_fraction = unit == IntervalUnit::Second;
            let number = if has_fraction {
                DataType::Decimal { precision: 28, scale: 9 }
            } else {
                DataType::BigInt
            };
            amount = match text {
                Some(text) => typed_string(&text, &number)
                    .map_err(|_| error!(Invalid, "{text:?} is not a valid interval"))?,
                None => coercion::implicit_cast(amount, &number, self.dialect)?,
            };
        }
        if let Some((unscaled, scale)) = factor {
            let data_type = if scale == 0 {
                DataType::Int
            } else {
                DataType::Decimal { precision: scale, scale }
            };
            amount = coercion::arithmetic(
                Arithmetic::Multiply,
                amount,
                Expr::literal(Scalar::Int(unscaled), data_type),
                self.dialect,
            )?;
        }
        self.function(name, vec![amount])
    }

    /// Binds an operand that the plan will mention more than once.
    pub(super) fn shared_operand(&mut self, operand: &Expression) -> Result<Expr> {
        let value = self.expression(operand)?;
        Ok(if value.is_volatile() { self.evaluate_once_in_place(value) } else { value })
    }

    fn between(&mut self, [value, low, high]: &[Expression; 3]) -> Result<Expr> {
        let value = self.shared_operand(value)?;
        let copies = [self.counted_clone(&value)?, value];
        let low = self.expression(low)?;
        let high = self.expression(high)?;
        coercion::between(copies, low, high, self.dialect)
    }

    fn in_list(&mut self, value: &Expression, items: &[Expression]) -> Result<Expr> {
        let value = self.shared_operand(value)?;
        let items = self.expressions(items)?;
        // An item that is not a constant is compared by itself, with its own copy of the value.
        let copies = items.iter().filter(|item| item.as_literal().is_none()).count();
        self.count_expansion(value.nodes().count() * copies)?;
        self.is_among(value, items)
    }

    /// `value LIKE ANY (patterns)`, and the like: `function` applied with each pattern.
    fn match_list(
        &mut self,
        value: &Expression,
        function: &str,
        all: bool,
        patterns: &[Expression],
    ) -> Result<Expr> {
        let value = self.shared_operand(value)?;
        let mut tests = Vec::new();
        for pattern in patterns {
            let args = vec![
                self.counted_clone(&value)?,
                self.pattern(pattern, PatternKind::of_argument(function, 1))?,
            ];
            tests.push(self.function(function, args).at(pattern.position)?);
        }
        // In Hive a bare NULL among the patterns makes the result NULL, whatever the others say.
        if patterns
            .iter()
            .any(|pattern| matches!(pattern.kind, ExpressionKind::Literal(Scalar::Null, _)))
        {
            return Ok(Expr::null(DataType::Boolean));
        }
        Ok(if all { Expr::all(tests) } else { Expr::any(tests) })
    }

    fn case(&mut self, case: &sql::Case) -> Result<Expr> {
        let operand =
            case.operand.as_ref().map(|operand| self.shared_operand(operand)).transpose()?;
        let mut branches = Vec::new();
        for (when, then) in &case.branches {
            // `CASE x WHEN a` is `CASE WHEN x = a`.
            let condition = match &operand {
                Some(operand) => {
                    let operand = self.counted_clone(operand)?;
                    let value = self.expression(when)?;
                    match self.dialect.values.comparisons {
                        Comparisons::Standard => self.compare(Comparison::Equal, operand, value),
                        Comparisons::Converting => self.is_among(operand, vec![value]),
                    }
                }
                None if matches!(when.kind, ExpressionKind::Literal(Scalar::Null, _)) => self
                    .allow(Feature::SinceHive4("a bare NULL after WHEN"))
                    .and_then(|()| self.condition(when)),
                None => self.condition(when),
            };
            branches.push((condition.at(when.position)?, self.expression(then)?));
        }
        let otherwise = case.otherwise.as_ref().map(|value| self.expression(value)).transpose()?;
        coercion::case(branches, otherwise, self.dialect)
    }

    /// Binds an argument. If it has a `kind`, every string within it counts as part of a pattern.
    pub(super) fn pattern(
        &mut self,
        argument: &Expression,
        kind: Option<PatternKind>,
    ) -> Result<Expr> {
        let outer = self.pattern_kind;
        self.pattern_kind = kind.or(outer);
        let bound = self.expression(argument);
        self.pattern_kind = outer;
        bound
    }

    /// A string with backslashes. Within a pattern it is refused if the string's own escapes would
    /// swallow a backslash that was probably meant for the pattern, as in `s RLIKE '\d'`.
    pub(super) fn escaped_string(&self, string: &AmbiguousString) -> Result<Expr> {
        let AmbiguousString { value, as_typed, doubtful } = string;
        let swallowed = match self.pattern_kind {
            Some(kind) if self.dialect.on_ambiguity == OnAmbiguity::Refuse => {
                kind.first_change(as_typed, doubtful).map(|at| (kind, at))
            }
            _ => None,
        };
        let Some((kind, at)) = swallowed else {
            return Ok(Expr::literal(value.as_str(), DataType::String));
        };
        let escape: String = as_typed[at..].chars().take(2).collect();
        let remedy = match kind {
            PatternKind::Replacement if escape != "\\$" => {
                format!("for a group write ${}", &escape[1..])
            }
            PatternKind::Like => format!("to match a backslash write r'\\{escape}'"),
            _ if as_typed.contains('\'') => format!("to keep it write {}", quote_string(as_typed)),
            _ => format!("to keep it write r'{as_typed}' or {}", quote_string(as_typed)),
        };
        let error = error!(
            Invalid,
            "the backslash of {escape} belongs to the string, so the pattern never sees it"
        );
        Err(with_emulate_hint(
            error
                .with_hint(format!("{remedy}, and to do without it write {}", quote_string(value))),
        ))
    }
}

/// What a result shows for a column that is a decimal constant, if the dialect narrows those.
pub(super) fn narrowed_output(mut plan: &Plan, column: &Field, dialect: Dialect) -> Option<Expr> {
    if dialect.values.decimal_constants != DecimalConstants::Narrowed {
        return None;
    }
    loop {
        if let Operator::Project(project) = &plan.operator
            && let Some((_, value)) = project.columns.iter().find(|(field, _)| field == column)
            && value.as_column() != Some(column)
        {
            return coercion::narrowed_constant(value, dialect);
        }
        // Past a join or a union, the column need not be that constant in every row.
        let [input] = &plan.inputs[..] else { return None };
        plan = input;
    }
}

/// A decimal literal, with the zeros that end it if the dialect keeps those.
fn padded_decimal(value: &Scalar, data_type: &DataType, places: u8, dialect: Dialect) -> Expr {
    let literal = Expr::literal(value.clone(), data_type.clone());
    match *data_type {
        DataType::Decimal { precision, scale }
            if dialect.values.decimal_constants == DecimalConstants::AsWritten =>
        {
            let whole_digits = if value.as_int() == Some(0) { 0 } else { precision - scale };
            literal
                .cast(&DataType::Decimal { precision: whole_digits + places, scale: places })
                .folded()
        }
        _ => literal,
    }
}

fn least_int(dialect: Dialect) -> Expr {
    let data_type =
        if dialect.library == Library::Spark { DataType::Int } else { DataType::BigInt };
    Expr::literal(i64::from(i32::MIN), data_type)
}

fn typed_string(text: &str, data_type: &DataType) -> Result<Expr> {
    match parse::parse_scalar(text.trim().as_bytes(), data_type) {
        Some(value) => Ok(Expr::literal(value, data_type.clone())),
        None => Err(error!(Invalid, "{text:?} is not a valid {data_type}")),
    }
}
