//! Expressions: operators by precedence, and the operands that are not literals or calls.
//!
//! Operators are read by precedence climbing. `expression_above(floor)` reads an operand, and then
//! every operator that binds more tightly than `floor`. Each operator reads its right side with its
//! own precedence as the floor, so operators of one precedence group to the left:
//!
//! ```text
//! a - b * c - d
//!
//! above(Any)   reads a, then `-`
//!   above(Sum)   reads b, then `*`
//!     above(Product)   reads c, and stops at `-`
//!                stops at `-`, with b * c
//!              has a - (b * c); reads `-`
//!   above(Sum)   reads d
//!              has (a - (b * c)) - d
//! ```

use super::cursor::Parser;
use crate::base::dialect::Feature::{Extension, Risky, SinceHive4};
use crate::base::dialect::Risk;
use crate::base::error::{Position, Result};
use crate::sql::tokens::TokenKind;
use crate::sql::{
    Arithmetic, Case, Cast, Comparison, Expression, ExpressionKind, FunctionCall, Name, Query,
};
use crate::types::{DataType, Scalar};

/// How tightly an operator binds, loosest first. The order is Hive's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Any,
    Or,
    And,
    Not,
    Is,
    Equality,
    Comparison,
    BitOr,
    BitAnd,
    Shift,
    Concat,
    Sum,
    Product,
    BitXor,
    Zone,
    Sign,
    Suffix,
}

/// The operators that are several tokens, longest first, and the function of each.
const COMPOUND_OPERATORS: [(&str, &str); 7] = [
    (">>>", "shiftrightunsigned"),
    ("->>", "json_extract_string"),
    ("->", "json_extract"),
    ("<<", "shiftleft"),
    (">>", "shiftright"),
    ("**", "power"),
    ("//", "divide"),
];

/// What parentheses hold.
enum QueryOrList {
    Query(Box<Query>),
    List(Vec<Expression>),
}

/// A call of the built-in function that an operator or a piece of syntax stands for.
pub(super) fn function(name: &str, args: Vec<Expression>) -> ExpressionKind {
    ExpressionKind::Call(Box::new(FunctionCall {
        name: name.into(),
        args,
        is_operator: true,
        ..FunctionCall::default()
    }))
}

/// The literal 1, for a count or a start that the syntax lets one leave out.
pub(super) fn literal_one(position: Position) -> Expression {
    Expression { kind: ExpressionKind::Literal(Scalar::Int(1), DataType::Int), position }
}

fn negated_if(negated: bool, kind: ExpressionKind, position: Position) -> ExpressionKind {
    if negated { ExpressionKind::Not(Box::new(Expression { kind, position })) } else { kind }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.expression_above(Precedence::Any)
    }

    pub(super) fn expressions(&mut self) -> Result<Vec<Expression>> {
        self.list(Self::expression)
    }

    /// An expression whose operators all bind more tightly than `floor`.
    pub(super) fn expression_above(&mut self, floor: Precedence) -> Result<Expression> {
        // `depth` is the level being read, and `deepest` the lowest level that the tree has
        // reached. Only this expression's own nodes are pushed down by its operators, so measure it
        // alone.
        let deepest_outside = std::mem::take(&mut self.deepest);
        self.descend(1)?;
        let mut left = Expression { position: self.position(), kind: self.operand()? };
        while let Some(precedence) =
            self.operator_precedence().filter(|precedence| *precedence > floor)
        {
            // All that has been read becomes the left operand, one level further down the tree.
            self.deepest += 1;
            self.check_depth()?;
            // An error about `a.b` points at the start of the name.
            let position = if self.is(".") { left.position } else { self.position() };
            left = Expression { kind: self.operator(left, precedence)?, position };
        }
        self.depth -= 1;
        self.deepest = self.deepest.max(deepest_outside);
        Ok(left)
    }

    /// The precedence of the next token, if it is an operator that follows an operand.
    fn operator_precedence(&self) -> Option<Precedence> {
        let is_predicate =
            |word| matches!(word, "in" | "between" | "like" | "ilike" | "rlike" | "regexp");
        Some(match self.word(0) {
            "-" if self.is_compound("->") => Precedence::Suffix,
            "<" | ">" if self.is_compound("<<") || self.is_compound(">>") => Precedence::Shift,
            "*" if self.is_compound("**") => Precedence::BitXor,
            "at" if self.is("at time zone") => Precedence::Zone,
            "isnull" | "notnull" => Precedence::Is,
            "or" => Precedence::Or,
            "and" | "&&" => Precedence::And,
            "is" if self.is("is distinct") || self.is("is not distinct") => Precedence::Equality,
            "is" => Precedence::Is,
            "=" | "==" | "<>" | "!=" | "<=>" => Precedence::Equality,
            "<" | "<=" | ">" | ">=" => Precedence::Comparison,
            "not" | "!" if is_predicate(self.word(1)) => Precedence::Comparison,
            word if is_predicate(word) => Precedence::Comparison,
            "|" => Precedence::BitOr,
            "&" => Precedence::BitAnd,
            "||" => Precedence::Concat,
            "+" | "-" => Precedence::Sum,
            "*" | "/" | "%" | "div" => Precedence::Product,
            "^" => Precedence::BitXor,
            "[" | "::" | "." => Precedence::Suffix,
            _ => return None,
        })
    }

    /// Reads the next operator and its right side.
    fn operator(&mut self, left: Expression, precedence: Precedence) -> Result<ExpressionKind> {
        match precedence {
            Precedence::Or => self.chain(left, precedence).map(ExpressionKind::Or),
            Precedence::And => self.chain(left, precedence).map(ExpressionKind::And),
            Precedence::Concat => {
                self.chain(left, precedence).map(|parts| function("concat", parts))
            }
            Precedence::Is | Precedence::Equality | Precedence::Comparison => {
                self.predicate(left, precedence)
            }
            Precedence::Suffix => self.suffix(left),
            Precedence::Zone => self.at_time_zone(left),
            _ => self.arithmetic(left, precedence),
        }
    }

    /// The operands of `a OR b OR c`, as a list, so that a long chain is not a deep tree.
    fn chain(&mut self, first: Expression, precedence: Precedence) -> Result<Vec<Expression>> {
        let mut operands = vec![first];
        while self.operator_precedence() == Some(precedence) {
            self.note_if(self.is("&&"), Extension("&& for AND"));
            self.skip(1);
            operands.push(self.expression_above(precedence)?);
        }
        Ok(operands)
    }

    fn arithmetic(&mut self, left: Expression, precedence: Precedence) -> Result<ExpressionKind> {
        let compound = COMPOUND_OPERATORS.into_iter().find(|(symbol, _)| self.is_compound(symbol));
        if let Some((symbol, name)) = compound {
            self.note(Extension("this operator"));
            self.skip(symbol.len());
            return Ok(function(name, vec![left, self.expression_above(precedence)?]));
        }
        let symbol = self.take();
        let operands = [left, self.expression_above(precedence)?];
        let operator = match symbol.as_str() {
            "+" => Arithmetic::Add,
            "-" => Arithmetic::Subtract,
            "*" => Arithmetic::Multiply,
            "/" => Arithmetic::Divide,
            "%" => Arithmetic::Remainder,
            "div" => Arithmetic::IntegerDivide,
            bitwise => return Ok(function(bitwise, operands.into())),
        };
        Ok(ExpressionKind::Arithmetic(operator, Box::new(operands)))
    }

    /// No type has a zone, so an instant is told from a wall-clock time by how it is written.
    /// The first becomes the time in that zone. The second is in that zone, and becomes an instant.
    fn at_time_zone(&mut self, time: Expression) -> Result<ExpressionKind> {
        const INSTANTS: [&str; 5] =
            ["now", "current_timestamp", "get_current_timestamp", "to_timestamp", "from_zone"];
        self.note(Extension("AT TIME ZONE"));
        self.expect("at time zone")?;
        let zone = self.expression_above(Precedence::Zone)?;
        let is_instant =
            matches!(&time.kind, ExpressionKind::Call(call) if INSTANTS.contains(&&*call.name));
        Ok(function(if is_instant { "to_zone" } else { "from_zone" }, vec![time, zone]))
    }

    /// `left.member`, `left::type`, `left[index]` or `left -> path`
    fn suffix(&mut self, left: Expression) -> Result<ExpressionKind> {
        if self.is("-") {
            return self.arithmetic(left, Precedence::Suffix);
        }
        self.note_if(self.is("::"), Extension("a cast with ::"));
        match self.take().as_str() {
            "." => Ok(ExpressionKind::Member(Box::new(left), self.member_name()?)),
            "::" => Ok(ExpressionKind::Cast(Box::new(Cast {
                value: left,
                to: self.data_type()?,
                template: None,
                is_try: false,
            }))),
            _ => self.subscript(left),
        }
    }

    /// Keeps the case of a name in backticks, which may be a regular expression.
    fn member_name(&mut self) -> Result<Name> {
        if self.kind() == TokenKind::QuotedName {
            return Ok(Name { position: self.position(), text: self.take() });
        }
        self.any_name()
    }

    /// A comparison, or a test such as IS, BETWEEN, IN or LIKE, with the NOT that may come first.
    fn predicate(&mut self, left: Expression, precedence: Precedence) -> Result<ExpressionKind> {
        let position = self.position();
        let negated = self.eat("not") || self.eat("!");
        self.note_if(self.is("ilike"), Extension("ILIKE"));
        // Hive joins each row to a count of the subquery's NULLs.
        self.note_if(negated && self.is("in ( select"), Risky(Risk::CartesianProduct));
        let kind = match self.take().as_str() {
            "is" => self.is_test(left, position),
            word @ ("isnull" | "notnull") => {
                self.note(Extension("ISNULL or NOTNULL after a value"));
                Ok(negated_if(word == "notnull", ExpressionKind::IsNull(left.into()), position))
            }
            "between" => self.between(left),
            "in" => self.in_test(left),
            "=" | "==" => self.comparison(left, Comparison::Equal, precedence),
            "<>" | "!=" => self.comparison(left, Comparison::NotEqual, precedence),
            "<=>" => self.comparison(left, Comparison::NullSafeEqual, precedence),
            "<" => self.comparison(left, Comparison::Less, precedence),
            "<=" => self.comparison(left, Comparison::LessOrEqual, precedence),
            ">" => self.comparison(left, Comparison::Greater, precedence),
            ">=" => self.comparison(left, Comparison::GreaterOrEqual, precedence),
            "like" => self.pattern_test(left, "like"),
            "ilike" => self.pattern_test(left, "ilike"),
            // RLIKE and REGEXP are all that is left.
            _ => self.pattern_test(left, "rlike"),
        };
        Ok(negated_if(negated, kind?, position))
    }

    fn is_test(&mut self, left: Expression, position: Position) -> Result<ExpressionKind> {
        let mut negated = self.eat("not");
        self.note_if(!self.is("null"), SinceHive4("IS with anything but NULL"));
        let kind = if self.eat_any(&["null", "unknown"]) {
            ExpressionKind::IsNull(Box::new(left))
        } else if self.eat("true") {
            ExpressionKind::Is(Box::new(left), true)
        } else if self.eat("false") {
            ExpressionKind::Is(Box::new(left), false)
        } else if self.eat("distinct from") {
            // `a IS DISTINCT FROM b` is `NOT (a <=> b)`.
            negated = !negated;
            ExpressionKind::Compare(
                Comparison::NullSafeEqual,
                Box::new([left, self.expression_above(Precedence::Equality)?]),
            )
        } else {
            return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM"));
        };
        Ok(negated_if(negated, kind, position))
    }

    fn between(&mut self, value: Expression) -> Result<ExpressionKind> {
        // The bounds bind more tightly than AND, so the AND between them is left for this rule.
        let low = self.expression_above(Precedence::Comparison)?;
        self.expect("and")?;
        Ok(ExpressionKind::Between(Box::new([
            value,
            low,
            self.expression_above(Precedence::Comparison)?,
        ])))
    }

    fn in_test(&mut self, value: Expression) -> Result<ExpressionKind> {
        let value = Box::new(value);
        Ok(match self.query_or_list()? {
            QueryOrList::Query(query) => ExpressionKind::Quantified {
                value,
                comparison: Comparison::Equal,
                all: false,
                query,
            },
            QueryOrList::List(items) => ExpressionKind::InList(value, items),
        })
    }

    /// Consumes `ALL`, `ANY` or `SOME` if one comes before a parenthesis, and says whether it is
    /// `ALL`.
    fn quantifier(&mut self) -> Option<bool> {
        if matches!(self.word(0), "all" | "any" | "some") && self.word(1) == "(" {
            self.note(SinceHive4("ALL, ANY or SOME after an operator"));
            return Some(self.take() == "all");
        }
        None
    }

    fn comparison(
        &mut self,
        left: Expression,
        comparison: Comparison,
        precedence: Precedence,
    ) -> Result<ExpressionKind> {
        Ok(match self.quantifier() {
            Some(all) => ExpressionKind::Quantified {
                value: Box::new(left),
                comparison,
                all,
                query: self.fingerprinted(Self::subquery)?,
            },
            None => ExpressionKind::Compare(
                comparison,
                Box::new([left, self.expression_above(precedence)?]),
            ),
        })
    }

    /// What follows LIKE, ILIKE or RLIKE. `name` is the function that does the matching.
    fn pattern_test(&mut self, value: Expression, name: &'static str) -> Result<ExpressionKind> {
        if let Some(all) = self.quantifier() {
            let patterns = self.enclosed(Self::expressions)?;
            return Ok(ExpressionKind::MatchList {
                value: Box::new(value),
                function: name,
                all,
                patterns,
            });
        }
        let mut args = vec![value, self.expression_above(Precedence::Comparison)?];
        self.note_if(self.is("escape"), Extension("ESCAPE after LIKE"));
        args.extend(
            self.after("escape", |parser| parser.expression_above(Precedence::Comparison))?,
        );
        Ok(function(name, args))
    }

    fn query_or_list(&mut self) -> Result<QueryOrList> {
        self.expect("(")?;
        let enclosed = if self.is_query() {
            QueryOrList::Query(self.fingerprinted(Self::boxed_query)?)
        } else {
            self.list_or_continued_query()?
        };
        self.expect(")")?;
        Ok(enclosed)
    }

    /// `((SELECT 1) + 2)` and `((SELECT 1) UNION SELECT 2)` begin alike, so both are read as an
    /// expression at first.
    fn list_or_continued_query(&mut self) -> Result<QueryOrList> {
        let mut items = self.expressions()?;
        if let [Expression { kind: ExpressionKind::Subquery(_), .. }] = items[..]
            && let ExpressionKind::Subquery(query) = items.remove(0).kind
        {
            return self.query_after_parentheses(query).map(QueryOrList::Query);
        }
        Ok(QueryOrList::List(items))
    }

    /// What an expression begins with, told by its next two tokens.
    fn operand(&mut self) -> Result<ExpressionKind> {
        if let Some(index) = self.macro_parameter() {
            self.skip(1);
            return Ok(ExpressionKind::MacroArgument(self.macro_name.as_str().into(), index));
        }
        match (self.kind(), self.word(0), self.word(1)) {
            (TokenKind::Word | TokenKind::QuotedName, _, ".") if self.word(3) == "(" => self.call(),
            (TokenKind::QuotedName, ..) if self.word(1) != "(" => {
                Ok(ExpressionKind::QuotedName(self.take()))
            }
            // A string has no members, so `"t".c` can only be a name.
            (TokenKind::DoubleQuoted, _, ".") => {
                Ok(ExpressionKind::Name(self.take().to_lowercase()))
            }
            // The sign is part of a number, or the least BIGINT could not be written.
            (_, "-", _) if self.peek(1).kind == TokenKind::Number => self.literal(),
            (_, "not" | "!" | "-" | "+" | "~", _) => self.prefixed(),
            (_, "(", _) => self.parenthesized(),
            (_, "[", _) => self.array(),
            (_, "case", _) => self.case(),
            (_, "array", "[") => {
                self.skip(1);
                self.array()
            }
            (_, "{", _) | (_, "map", "{") => self.braced(),
            (_, "columns", "(") => self.columns(),
            (_, "exists", "(") if self.has_query_in_parentheses(1) => {
                self.skip(1);
                self.fingerprinted(Self::subquery).map(ExpressionKind::Exists)
            }
            (_, "interval", _) if self.is_interval() => self.interval(),
            // These words are reserved, but name functions too.
            (_, "left" | "right" | "like" | "exists", "(") | (TokenKind::QuotedName, ..) => {
                self.call()
            }
            // And Spark's examples give them to the parameters of a comparator.
            (_, "left" | "right", next) if !matches!(next, "join" | "outer" | "semi" | "anti") => {
                Ok(ExpressionKind::Name(self.take()))
            }
            (TokenKind::Word, _, "(") if self.is_name() => self.call(),
            (_, "current_date" | "current_timestamp", _) => Ok(function(&self.take(), Vec::new())),
            (TokenKind::Word, ..) if self.is_name() && !self.is_literal_prefix() => {
                self.note_name();
                Ok(ExpressionKind::Name(self.take()))
            }
            _ => {
                let is_raw = self.kind() == TokenKind::String
                    && self.text[self.peek(0).start..].starts_with(['r', 'R']);
                self.note_if(is_raw, Extension("a raw string"));
                self.note_if(self.kind() == TokenKind::Hex, Extension("a literal in hexadecimal"));
                self.literal()
            }
        }
    }

    /// Whether a query begins after the parentheses that open `ahead` tokens on.
    fn has_query_in_parentheses(&self, ahead: usize) -> bool {
        let first = (ahead..).map(|ahead| self.word(ahead)).find(|word| *word != "(");
        matches!(first, Some("select" | "with" | "from" | "values" | "table"))
    }

    /// The place of the next token among the parameters of the macro being read, if it is one.
    fn macro_parameter(&self) -> Option<usize> {
        let is_name = matches!(self.kind(), TokenKind::Word | TokenKind::QuotedName);
        let is_it = |name: &String| is_name && self.peek(0).value.eq_ignore_ascii_case(name);
        self.macro_parameters.iter().position(is_it).filter(|_| self.word(1) != "(")
    }

    /// A prefix operator and its operand.
    fn prefixed(&mut self) -> Result<ExpressionKind> {
        let name = match self.take().as_str() {
            "-" => "negative",
            "+" => "positive",
            "~" => "~",
            _ => return Ok(ExpressionKind::Not(Box::new(self.expression_above(Precedence::Not)?))),
        };
        Ok(function(name, vec![self.expression_above(Precedence::Sign)?]))
    }

    fn parenthesized(&mut self) -> Result<ExpressionKind> {
        match self.query_or_list()? {
            QueryOrList::Query(query) => Ok(ExpressionKind::Subquery(query)),
            QueryOrList::List(mut items) if items.len() == 1 => {
                self.interval_or_value(items.remove(0))
            }
            QueryOrList::List(items) => Ok(ExpressionKind::Row(items)),
        }
    }

    fn case(&mut self) -> Result<ExpressionKind> {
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
        Ok(ExpressionKind::Case(case))
    }
}
