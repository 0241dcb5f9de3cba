//! Expressions: operators by precedence, and the operands that are not literals or calls.

use super::cursor::Parser;
use crate::base::error::{Position, Result};
use crate::sql::tokens::Kind;
use crate::sql::{Arithmetic, Call, Case, Cast, Comparison, Expression, Form, Name, Query};

/// How tightly an operator binds, loosest first. The order is Hive's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Any,
    Or,
    And,
    Not,
    Is,
    Equality,
    Comparison,
    BitOr,
    BitAnd,
    Concat,
    Sum,
    Product,
    BitXor,
    Sign,
    Suffix,
}

/// What parentheses hold.
enum Enclosed {
    Query(Box<Query>),
    List(Vec<Expression>),
}

pub(super) fn function(name: &str, args: Vec<Expression>) -> Form {
    Form::Call(Box::new(Call { name: name.into(), args, is_operator: true, ..Call::default() }))
}

fn negated_if(negated: bool, kind: Form, position: Position) -> Form {
    if negated { Form::Not(Box::new(Expression { kind, position })) } else { kind }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.expression_above(Level::Any)
    }

    pub(super) fn expressions(&mut self) -> Result<Vec<Expression>> {
        self.list(Self::expression)
    }

    /// An expression whose operators all bind more tightly than `floor`.
    pub(super) fn expression_above(&mut self, floor: Level) -> Result<Expression> {
        let deepest_outside = std::mem::take(&mut self.deepest);
        self.descend(1)?;
        let mut left = Expression { position: self.position(), kind: self.operand()? };
        while let Some(level) = self.operator_level().filter(|level| *level > floor) {
            self.deepest += 1;
            self.descend(0)?;
            let position = if self.is(".") { left.position } else { self.position() };
            left = Expression { kind: self.operator(left, level)?, position };
        }
        self.depth -= 1;
        self.deepest = self.deepest.max(deepest_outside);
        Ok(left)
    }

    fn operator_level(&self) -> Option<Level> {
        let is_predicate =
            |word| matches!(word, "in" | "between" | "like" | "ilike" | "rlike" | "regexp");
        Some(match self.word(0) {
            "or" => Level::Or,
            "and" | "&&" => Level::And,
            "is" if self.is("is distinct") || self.is("is not distinct") => Level::Equality,
            "is" => Level::Is,
            "=" | "==" | "<>" | "!=" | "<=>" => Level::Equality,
            "<" | "<=" | ">" | ">=" => Level::Comparison,
            "not" | "!" if is_predicate(self.word(1)) => Level::Comparison,
            word if is_predicate(word) => Level::Comparison,
            "|" => Level::BitOr,
            "&" => Level::BitAnd,
            "||" => Level::Concat,
            "+" | "-" => Level::Sum,
            "*" | "/" | "%" | "div" => Level::Product,
            "^" => Level::BitXor,
            "[" | "::" | "." => Level::Suffix,
            _ => return None,
        })
    }

    fn operator(&mut self, left: Expression, level: Level) -> Result<Form> {
        match level {
            Level::Or => self.chain(left, level).map(Form::Or),
            Level::And => self.chain(left, level).map(Form::And),
            Level::Concat => self.chain(left, level).map(|parts| function("concat", parts)),
            Level::Is | Level::Equality | Level::Comparison => self.predicate(left, level),
            Level::Suffix => self.suffix(left),
            _ => self.arithmetic(left, level),
        }
    }

    /// The operands of `a OR b OR c`, as a list, so that a long chain is not a deep tree.
    fn chain(&mut self, first: Expression, level: Level) -> Result<Vec<Expression>> {
        let mut operands = vec![first];
        while self.operator_level() == Some(level) {
            self.skip(1);
            operands.push(self.expression_above(level)?);
        }
        Ok(operands)
    }

    fn arithmetic(&mut self, left: Expression, level: Level) -> Result<Form> {
        let symbol = self.take();
        let operands = [left, self.expression_above(level)?];
        let operator = match symbol.as_str() {
            "+" => Arithmetic::Add,
            "-" => Arithmetic::Subtract,
            "*" => Arithmetic::Multiply,
            "/" => Arithmetic::Divide,
            "%" => Arithmetic::Remainder,
            "div" => Arithmetic::IntegerDivide,
            bitwise => return Ok(function(bitwise, operands.into())),
        };
        Ok(Form::Arithmetic(operator, Box::new(operands)))
    }

    fn suffix(&mut self, left: Expression) -> Result<Form> {
        match self.take().as_str() {
            "." => Ok(Form::Member(Box::new(left), self.member_name()?)),
            "::" => Ok(Form::Cast(Box::new(Cast {
                value: left,
                to: self.data_type()?,
                template: None,
                is_try: false,
            }))),
            _ => {
                let index = self.expression()?;
                self.expect("]")?;
                Ok(Form::Subscript(Box::new([left, index])))
            }
        }
    }

    /// Keeps the case of a name in backticks, which may be a regular expression.
    fn member_name(&mut self) -> Result<Name> {
        if self.kind() == Kind::QuotedName {
            return Ok(Name { position: self.position(), text: self.take() });
        }
        self.any_name()
    }

    fn predicate(&mut self, left: Expression, level: Level) -> Result<Form> {
        let position = self.position();
        let negated = self.eat("not") || self.eat("!");
        let kind = match self.take().as_str() {
            "is" => self.is_test(left, position),
            "between" => self.between(left),
            "in" => self.in_test(left),
            "=" | "==" => self.comparison(left, Comparison::Equal, level),
            "<>" | "!=" => self.comparison(left, Comparison::NotEqual, level),
            "<=>" => self.comparison(left, Comparison::NullSafeEqual, level),
            "<" => self.comparison(left, Comparison::Less, level),
            "<=" => self.comparison(left, Comparison::LessOrEqual, level),
            ">" => self.comparison(left, Comparison::Greater, level),
            ">=" => self.comparison(left, Comparison::GreaterOrEqual, level),
            "like" => self.pattern_test(left, "like"),
            "ilike" => self.pattern_test(left, "ilike"),
            _ => self.pattern_test(left, "rlike"),
        };
        Ok(negated_if(negated, kind?, position))
    }

    fn is_test(&mut self, left: Expression, position: Position) -> Result<Form> {
        let mut negated = self.eat("not");
        let kind = if self.eat_any(&["null", "unknown"]) {
            Form::IsNull(Box::new(left))
        } else if self.eat("true") {
            Form::Is(Box::new(left), true)
        } else if self.eat("false") {
            Form::Is(Box::new(left), false)
        } else if self.eat("distinct from") {
            negated = !negated;
            Form::Compare(
                Comparison::NullSafeEqual,
                Box::new([left, self.expression_above(Level::Equality)?]),
            )
        } else {
            return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM"));
        };
        Ok(negated_if(negated, kind, position))
    }

    fn between(&mut self, value: Expression) -> Result<Form> {
        let low = self.expression_above(Level::Comparison)?;
        self.expect("and")?;
        Ok(Form::Between(Box::new([value, low, self.expression_above(Level::Comparison)?])))
    }

    fn in_test(&mut self, value: Expression) -> Result<Form> {
        let value = Box::new(value);
        Ok(match self.query_or_list()? {
            Enclosed::Query(query) => {
                Form::Quantified { value, comparison: Comparison::Equal, all: false, query }
            }
            Enclosed::List(items) => Form::InList(value, items),
        })
    }

    /// `ALL`, `ANY` or `SOME` before a parenthesis: whether it is `ALL`.
    fn quantifier(&mut self) -> Option<bool> {
        (matches!(self.word(0), "all" | "any" | "some") && self.word(1) == "(")
            .then(|| self.take() == "all")
    }

    fn comparison(
        &mut self,
        left: Expression,
        comparison: Comparison,
        level: Level,
    ) -> Result<Form> {
        Ok(match self.quantifier() {
            Some(all) => {
                Form::Quantified { value: Box::new(left), comparison, all, query: self.subquery()? }
            }
            None => Form::Compare(comparison, Box::new([left, self.expression_above(level)?])),
        })
    }

    fn pattern_test(&mut self, value: Expression, name: &'static str) -> Result<Form> {
        if let Some(all) = self.quantifier() {
            let patterns = self.enclosed(Self::expressions)?;
            return Ok(Form::MatchList { value: Box::new(value), function: name, all, patterns });
        }
        let mut args = vec![value, self.expression_above(Level::Comparison)?];
        args.extend(self.after("escape", |parser| parser.expression_above(Level::Comparison))?);
        Ok(function(name, args))
    }

    fn query_or_list(&mut self) -> Result<Enclosed> {
        self.expect("(")?;
        let enclosed = if self.is_query() {
            Enclosed::Query(self.boxed_query()?)
        } else {
            self.list_or_later_query()?
        };
        self.expect(")")?;
        Ok(enclosed)
    }

    /// `((SELECT 1) + 2)` and `((SELECT 1) UNION SELECT 2)` begin alike, so both are read as an expression at first.
    fn list_or_later_query(&mut self) -> Result<Enclosed> {
        let mut items = self.expressions()?;
        let is_alone = items.len() == 1;
        match items
            .pop_if(|item| is_alone && matches!(item.kind, Form::Subquery(_)))
            .map(|item| item.kind)
        {
            Some(Form::Subquery(query)) => self.query_after_parentheses(query).map(Enclosed::Query),
            _ => Ok(Enclosed::List(items)),
        }
    }

    fn operand(&mut self) -> Result<Form> {
        match (self.kind(), self.word(0), self.word(1)) {
            (Kind::QuotedName, ..) if self.word(1) != "(" => Ok(Form::QuotedName(self.take())),
            (Kind::DoubleQuoted, _, ".") => Ok(Form::Name(self.take().to_lowercase())),
            (_, "-", _) if self.peek(1).kind == Kind::Number => self.literal(),
            (_, "not" | "!" | "-" | "+" | "~", _) => self.prefixed(),
            (_, "(", _) => self.parenthesized(),
            (_, "[", _) => self.array(),
            (_, "case", _) => self.case(),
            (_, "exists", "(") => {
                self.skip(1);
                self.subquery().map(Form::Exists)
            }
            (_, "interval", _) if self.is_interval() => self.interval(),
            (_, "left" | "right" | "like", "(") | (Kind::QuotedName, ..) => self.call(),
            (Kind::Word, _, "(") if self.is_name() => self.call(),
            (_, "current_date" | "current_timestamp", _) => Ok(function(&self.take(), Vec::new())),
            (Kind::Word, ..) if self.is_name() && !self.is_literal_prefix() => {
                Ok(Form::Name(self.take()))
            }
            _ => self.literal(),
        }
    }

    fn prefixed(&mut self) -> Result<Form> {
        let name = match self.take().as_str() {
            "-" => "negative",
            "+" => "positive",
            "~" => "~",
            _ => return Ok(Form::Not(Box::new(self.expression_above(Level::Not)?))),
        };
        Ok(function(name, vec![self.expression_above(Level::Sign)?]))
    }

    fn parenthesized(&mut self) -> Result<Form> {
        match self.query_or_list()? {
            Enclosed::Query(query) => Ok(Form::Subquery(query)),
            Enclosed::List(mut items) if items.len() == 1 => {
                self.interval_or_value(items.remove(0))
            }
            Enclosed::List(items) => Ok(Form::Row(items)),
        }
    }

    fn array(&mut self) -> Result<Form> {
        self.expect("[")?;
        let items = if self.is("]") { Vec::new() } else { self.expressions()? };
        self.expect("]")?;
        Ok(function("array", items))
    }

    fn case(&mut self) -> Result<Form> {
        self.expect("case")?;
        let mut case = Box::new(Case { operand: None, branches: Vec::new(), otherwise: None });
        if !self.is("when") {
            case.operand = Some(self.expression()?);
        }
        while case.branches.is_empty() || self.is("when") {
            self.expect("when")?;
            let condition = self.expression()?;
            self.expect("then")?;
            case.branches.push((condition, self.expression()?));
        }
        case.otherwise = self.after("else", Self::expression)?;
        self.expect("end")?;
        Ok(Form::Case(case))
    }
}
