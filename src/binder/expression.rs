//! Binds expressions: names, operators and subqueries. The typing rules themselves are in `expr::coercion`.

use super::level::{Clause, Level, Step};
use super::scope::{Scope, no_column};
use super::*;
use crate::error::bail;
use crate::expr::{self, Arithmetic, Comparison, coercion};
use crate::plan::Subquery;
use crate::sql::{Expression, Form, IntervalUnit};
use crate::types::parse;

impl Binder<'_> {
    pub(super) fn expression(&mut self, expression: &Expression) -> Result<Expr> {
        let position = expression.position;
        self.descend(1, position)?;
        // Each arm is a single call, which keeps this frame small however deep the recursion.
        let bound = match &expression.kind {
            Form::Name(_) | Form::QuotedName(_) | Form::Member(..) => self.path(expression),
            Form::Literal(value, data_type) => Ok(Expr::literal(value.clone(), data_type.clone())),
            Form::DoubleQuoted(text) => self.double_quoted(text, position),
            Form::TypedString(text, data_type) => typed_string(text, data_type),
            Form::Interval(amount, unit) => self.interval(amount, *unit),
            Form::Parameter(index) => self.parameter(*index),
            Form::Star(_) => Err(error!(Invalid, "* cannot be used here")),
            Form::Row(items) => self.row(items),
            Form::Cast(value, data_type) => self.unary(value, &|_, value| coercion::cast(value, data_type)),
            Form::Arithmetic(op, operands) => self.binary(operands, &|a, b| coercion::arithmetic(*op, a, b)),
            Form::Compare(comparison, operands) => self.binary(operands, &|a, b| coercion::compare(*comparison, a, b)),
            Form::Subscript(operands) => self.binary(operands, &coercion::subscript),
            Form::And(terms) => self.conditions(terms).map(Expr::all),
            Form::Or(terms) => self.conditions(terms).map(Expr::any),
            Form::Not(value) => self.unary(value, &|_, value| coercion::condition(value).map(Expr::negated)),
            Form::IsNull(value) => self.unary(value, &|_, value| Ok(value.null_test())),
            Form::Is(value, truth) => self
                .unary(value, &|binder, value| binder.function(if *truth { "istrue" } else { "isfalse" }, vec![value])),
            Form::Between(operands) => self.between(operands),
            Form::InList(value, items) => self.in_list(value, items),
            Form::MatchList { value, function, all, patterns } => self.match_list(value, function, *all, patterns),
            Form::Case(case) => self.case(case),
            Form::Call(call) => self.call(call, position),
            Form::Subquery(query) => self.scalar_subquery(query),
            Form::Exists(query) => self.exists(query),
            Form::Quantified { value, comparison, all, query } => self.quantified(value, *comparison, *all, query),
        };
        self.depth -= 1;
        bound.at(position)
    }

    pub(super) fn expressions(&mut self, expressions: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(expressions.len());
        for expression in expressions {
            bound.push(self.expression(expression)?);
        }
        Ok(bound)
    }

    pub(super) fn condition(&mut self, expression: &Expression) -> Result<Expr> {
        coercion::condition(self.expression(expression)?).at(expression.position)
    }

    fn conditions(&mut self, terms: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(terms.len());
        for term in terms {
            bound.push(self.condition(term)?);
        }
        Ok(bound)
    }

    /// An expression that reads no column, which `what` requires.
    pub(super) fn constant_expression(&mut self, expression: &Expression, what: &'static str) -> Result<Expr> {
        let (value, level) =
            self.within(Scope::default(), Clause::Row(what), |binder| binder.expression(expression))?;
        if !level.pending.0.is_empty() || value.fields().next().is_some() {
            return Err(error!(Invalid, "{what} must be a constant").at(expression.position));
        }
        Ok(value)
    }

    /// The value of an expression that reads no column.
    pub(super) fn constant(&mut self, expression: &Expression, what: &'static str) -> Result<(Scalar, DataType)> {
        let value = self.constant_expression(expression, what)?;
        Ok((value.evaluate_constant().at(expression.position)?, value.data_type))
    }

    pub(super) fn function(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        expr::call(name, args, self.context.call)
    }

    fn unary(&mut self, operand: &Expression, apply: &dyn Fn(&Self, Expr) -> Result<Expr>) -> Result<Expr> {
        let operand = self.expression(operand)?;
        apply(self, operand)
    }

    fn binary(&mut self, [a, b]: &[Expression; 2], apply: &dyn Fn(Expr, Expr) -> Result<Expr>) -> Result<Expr> {
        apply(self.expression(a)?, self.expression(b)?)
    }

    fn row(&mut self, items: &[Expression]) -> Result<Expr> {
        let items = self.expressions(items)?;
        self.function("struct", items)
    }

    fn parameter(&self, index: usize) -> Result<Expr> {
        match self.context.parameters.get(index) {
            Some((value, data_type)) => Ok(Expr::literal(value.clone(), data_type.clone())),
            None => Err(error!(Misuse, "parameter {} has no value", index + 1)),
        }
    }

    /// `a.b.c`: the longest start of it that names a column, and then fields of structs.
    fn path(&mut self, expression: &Expression) -> Result<Expr> {
        let (mut members, mut root) = (Vec::new(), expression);
        while let Form::Member(base, name) = &root.kind {
            members.push((name.text.to_lowercase(), name.position));
            root = base;
        }
        members.reverse();
        let (mut value, used) = match &root.kind {
            Form::Name(first) | Form::QuotedName(first) => {
                let first = first.to_lowercase();
                let parts: Vec<&str> =
                    [&first].into_iter().chain(members.iter().map(|m| &m.0)).map(String::as_str).collect();
                self.resolve(&parts, root.position)?
            }
            _ => (self.expression(root)?, 1),
        };
        for (name, position) in &members[used - 1..] {
            value = coercion::field_access(value, name).at(*position)?;
        }
        Ok(value)
    }

    /// What the first of `parts` mean, and how many of them that takes.
    fn resolve(&mut self, parts: &[&str], position: Position) -> Result<(Expr, usize)> {
        let innermost = self.levels.len() - 1;
        if self.levels[innermost].prefers_alias(parts)
            && let Some(value) = self.alias(parts[0])?
        {
            return Ok((value, 1));
        }
        for level in self.levels.iter_mut().rev() {
            for used in (1..=parts.len().min(3)).rev() {
                if let Some(index) = level.scope.find(&parts[..used - 1], parts[used - 1])? {
                    let field = &level.scope.columns[index].field;
                    if !matches!(level.clause, Clause::Row(_)) {
                        level.mentions.entry(field.id).or_insert(position);
                    }
                    return Ok((field.expr(), used));
                }
            }
        }
        match (self.alias(parts[0])?, parts) {
            (Some(value), _) => Ok((value, 1)),
            (_, ["grouping__id"]) => Ok((self.grouping(&[], position)?, 1)),
            (_, ["current_user"]) => Ok((self.function("current_user", Vec::new())?, 1)),
            _ => Err(self.unknown(parts)),
        }
    }

    /// The value of the select item of that name.
    fn alias(&mut self, name: &str) -> Result<Option<Expr>> {
        let level = self.level();
        let mut named = level.items.iter().filter(|item| item.name.to_lowercase() == name).map(|item| &item.value);
        let Some(value) = named.next() else { return Ok(None) };
        if named.any(|other| other != value) {
            return Err(error!(Invalid, "the name {name} is ambiguous").with_hint("two select items have it"));
        }
        let value = value.clone();
        level.check_row_wise(&value, name)?;
        limits::check_depth(self.depth + height(&value))?;
        self.expand(value.nodes().count())?;
        Ok(Some(value))
    }

    #[cold]
    fn unknown(&self, parts: &[&str]) -> Error {
        let scopes = || self.levels.iter().rev().map(|level| &level.scope);
        let columns = |qualifier| scopes().flat_map(move |scope| scope.within(qualifier)).map(|column| &column.name);
        let name = parts[parts.len().min(2) - 1];
        if matches!(name, "input__file__name" | "block__offset__inside__file" | "row__id") {
            return error!(Unsupported, "the virtual column {name} is not supported");
        }
        if parts.len() == 1 {
            let aliases = self.levels.last().into_iter().flat_map(|level| &level.items).map(|item| &item.name);
            return no_column(name, columns(&[]).chain(aliases));
        }
        if columns(&parts[..1]).next().is_some() {
            return error!(NotFound, "there is no column {name} in {}", parts[0])
                .suggesting(name, columns(&parts[..1]));
        }
        let names = scopes().flat_map(Scope::tables).chain(columns(&[]));
        error!(NotFound, "there is no table or column {} here", parts[0]).suggesting(parts[0], names)
    }

    fn double_quoted(&mut self, text: &str, position: Position) -> Result<Expr> {
        let name = text.to_lowercase();
        if self.context.call.settings.text("hive.support.quoted.identifiers") == Some("standard") {
            return Ok(self.resolve(&[&name], position)?.0);
        }
        let is_alias =
            |level: &Level| level.clause == Clause::OrderBy && level.items.iter().any(|item| item.name == name);
        if self
            .levels
            .iter()
            .any(|level| is_alias(level) || level.scope.columns.iter().any(|column| column.key == name))
        {
            self.warn(
                position,
                format!("{text:?} is a string in HiveQL; for the column of that name, use `backticks`"),
            );
        }
        Ok(Expr::literal(text, DataType::String))
    }

    fn interval(&mut self, amount: &Expression, unit: IntervalUnit) -> Result<Expr> {
        let mut amount = self.expression(amount)?;
        let text = amount.as_literal().and_then(Scalar::as_str).map(|text| text.trim().to_string());
        let (name, factor) = match unit {
            IntervalUnit::YearToMonth | IntervalUnit::DayToSecond => {
                let is_months = unit == IntervalUnit::YearToMonth;
                let data_type = if is_months { DataType::IntervalYearMonth } else { DataType::IntervalDayTime };
                return text.map_or_else(|| coercion::cast(amount, &data_type), |text| typed_string(&text, &data_type));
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
        if amount.data_type.is_string() {
            let has_fraction = unit == IntervalUnit::Second;
            let number = if has_fraction { DataType::Decimal { precision: 28, scale: 9 } } else { DataType::BigInt };
            amount = match text {
                Some(text) => {
                    typed_string(&text, &number).map_err(|_| error!(Invalid, "{text:?} is not a valid interval"))?
                }
                None => coercion::cast(amount, &number)?,
            };
        }
        if let Some((unscaled, scale)) = factor {
            let data_type = if scale == 0 { DataType::Int } else { DataType::Decimal { precision: scale, scale } };
            amount =
                coercion::arithmetic(Arithmetic::Multiply, amount, Expr::literal(Scalar::Int(unscaled), data_type))?;
        }
        self.function(name, vec![amount])
    }

    /// An operand that the plan will mention more than once.
    fn shared_operand(&mut self, operand: &Expression) -> Result<Expr> {
        let value = self.expression(operand)?;
        Ok(self.stable("operand", value))
    }

    fn between(&mut self, [value, low, high]: &[Expression; 3]) -> Result<Expr> {
        let value = self.shared_operand(value)?;
        let above = coercion::compare(Comparison::GreaterOrEqual, self.copy(&value)?, self.expression(low)?)?;
        Ok(Expr::all([above, coercion::compare(Comparison::LessOrEqual, value, self.expression(high)?)?]))
    }

    fn in_list(&mut self, value: &Expression, items: &[Expression]) -> Result<Expr> {
        let (value, items) = (self.shared_operand(value)?, self.expressions(items)?);
        // An item that is not a constant is compared by itself, with its own copy of the value.
        self.expand(value.nodes().count() * items.iter().filter(|item| item.as_literal().is_none()).count())?;
        coercion::in_list(value, items)
    }

    fn match_list(&mut self, value: &Expression, function: &str, all: bool, patterns: &[Expression]) -> Result<Expr> {
        let (value, mut tests) = (self.shared_operand(value)?, Vec::new());
        for pattern in patterns {
            let args = vec![self.copy(&value)?, self.expression(pattern)?];
            tests.push(self.function(function, args).at(pattern.position)?);
        }
        Ok(if all { Expr::all(tests) } else { Expr::any(tests) })
    }

    fn case(&mut self, case: &sql::Case) -> Result<Expr> {
        let operand = case.operand.as_ref().map(|operand| self.shared_operand(operand)).transpose()?;
        let mut branches = Vec::new();
        for (when, then) in &case.branches {
            let condition = match &operand {
                Some(operand) => coercion::compare(Comparison::Equal, self.copy(operand)?, self.expression(when)?),
                None => self.condition(when),
            };
            branches.push((condition.at(when.position)?, self.expression(then)?));
        }
        coercion::case(branches, case.otherwise.as_ref().map(|value| self.expression(value)).transpose()?)
    }

    fn add_subquery(&mut self, result: Field, subquery: Subquery, plan: Plan) -> Expr {
        self.level().pending.0.push(Step::subquery(result.clone(), subquery, plan));
        result.expr()
    }

    fn scalar_subquery(&mut self, query: &sql::Query) -> Result<Expr> {
        let Rows { plan, columns } = self.query(query)?;
        let [(_, value)] = &columns[..] else {
            bail!(Invalid, "a subquery that is used as a value must have one column, and this has {}", columns.len());
        };
        let result = value.fresh_copy();
        Ok(self.add_subquery(result.clone(), Subquery::Scalar { result, value: value.clone() }, plan))
    }

    fn exists(&mut self, query: &sql::Query) -> Result<Expr> {
        let (plan, result) = (self.query(query)?.plan, Field::new("exists", DataType::Boolean));
        Ok(self.add_subquery(result.clone(), Subquery::Exists { result }, plan))
    }

    fn quantified(
        &mut self,
        value: &Expression,
        comparison: Comparison,
        all: bool,
        query: &sql::Query,
    ) -> Result<Expr> {
        let Rows { plan, columns } = self.query(query)?;
        let values = match &value.kind {
            Form::Row(items) if columns.len() > 1 => &items[..],
            _ => std::slice::from_ref(value),
        };
        if values.len() != columns.len() {
            let (values, columns) = (counted(values.len(), "value"), counted(columns.len(), "column"));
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
        let mut tests = Vec::new();
        for (value, (_, field)) in values.iter().zip(&columns) {
            tests.push(coercion::compare(sought, self.shared_operand(value)?, field.expr())?);
        }
        let test = match sought {
            Comparison::NotEqual => Expr::any(tests),
            Comparison::Equal | Comparison::NullSafeEqual => Expr::all(tests),
            _ if tests.len() == 1 => Expr::all(tests),
            _ => bail!(Unsupported, "several values can be compared with a subquery only by = or <>"),
        };
        let result = Field::new("any", DataType::Boolean);
        let found = self.add_subquery(result.clone(), Subquery::Any { result, test }, plan);
        Ok(if all { found.negated() } else { found })
    }
}

impl Level {
    /// Whether a select item's name hides a column's: in ORDER BY, and after grouping unless the column is a key.
    fn prefers_alias(&self, parts: &[&str]) -> bool {
        if parts.len() > 1 && self.scope.within(&parts[..1]).next().is_some() {
            return false;
        }
        let is_key = |index: usize| self.keys.contains(&self.scope.columns[index].field.expr());
        match self.clause {
            Clause::OrderBy => true,
            Clause::Qualify if self.keys.is_empty() => false,
            Clause::Having | Clause::Qualify => {
                !matches!(self.scope.find(&[], parts[0]), Ok(Some(index)) if is_key(index))
            }
            Clause::Row(_) | Clause::Select => false,
        }
    }

    /// Whether a value is only known once rows are grouped or windowed.
    pub(super) fn spans_rows(&self, value: &Expr) -> bool {
        let mut wanted = value.columns();
        for step in self.pending.0.iter().rev() {
            if wanted.contains(&step.result.id) {
                if matches!(step.operator, Operator::Window(_)) {
                    return true;
                }
                wanted.extend(step.reads().iter().map(|field| field.id));
            }
        }
        let mut grouped = self.aggregates.iter().map(|(field, _)| field).chain(self.groupings.iter().map(|g| &g.0));
        grouped.any(|field| wanted.contains(&field.id))
    }

    /// Refuses the select item `name` where its aggregate or window function could not have been written.
    pub(super) fn check_row_wise(&self, value: &Expr, name: &str) -> Result<()> {
        match self.clause {
            Clause::Row(clause) if self.spans_rows(value) => {
                bail!(Invalid, "{name} has an aggregate or window function, which cannot be used in {clause}")
            }
            _ => Ok(()),
        }
    }
}

fn height(value: &Expr) -> usize {
    1 + value.args.iter().map(height).max().unwrap_or(0)
}

fn typed_string(text: &str, data_type: &DataType) -> Result<Expr> {
    match parse::parse_scalar(text.trim().as_bytes(), data_type) {
        Some(value) => Ok(Expr::literal(value, data_type.clone())),
        None => Err(error!(Invalid, "{text:?} is not a valid {data_type}")),
    }
}
