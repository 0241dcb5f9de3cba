//! The syntax tree of expressions.

use super::{Arithmetic, Comparison, Name, Query};
use crate::base::error::Position;
use crate::types::{DataType, Scalar};

#[derive(Clone, Debug)]
pub struct Expression {
    pub kind: Form,
    /// Of the operator if there is one, otherwise of the first token.
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum Form {
    /// Any further parts of `a.b.c` are `Member`s, since only the binder can tell a table from a struct.
    Name(String),
    /// A name in backticks, with its case kept: it may be a regular expression for columns.
    QuotedName(String),
    Member(Box<Expression>, Name),
    Literal(Scalar, DataType),
    Escaped(Box<Escaped>),
    /// A string, though its author may have meant a name.
    DoubleQuoted(String),
    /// `DATE '2025-03-01'`
    TypedString(String, DataType),
    Interval(Box<Expression>, IntervalUnit),
    /// Counted from 0.
    Parameter(usize),
    /// `*` or `t.*` among a function's arguments, or the `ALL` of `ORDER BY ALL`.
    Star(Vec<Name>, std::ops::Range<usize>),
    /// `(a, b)`
    Row(Vec<Expression>),
    Cast(Box<Cast>),
    Arithmetic(Arithmetic, Box<[Expression; 2]>),
    Compare(Comparison, Box<[Expression; 2]>),
    And(Vec<Expression>),
    Or(Vec<Expression>),
    Not(Box<Expression>),
    IsNull(Box<Expression>),
    /// `IS TRUE` or `IS FALSE`
    Is(Box<Expression>, bool),
    /// The value, then the bounds.
    Between(Box<[Expression; 3]>),
    InList(Box<Expression>, Vec<Expression>),
    /// `value LIKE ANY (patterns)`, or `ALL`.
    MatchList {
        value: Box<Expression>,
        function: &'static str,
        all: bool,
        patterns: Vec<Expression>,
    },
    Case(Box<Case>),
    Subscript(Box<[Expression; 2]>),
    /// Also every operator that is a function underneath, such as LIKE and `||`.
    Call(Box<Call>),
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// `value comparison ANY (query)`, or `ALL`. `IN` is `= ANY`.
    Quantified {
        value: Box<Expression>,
        comparison: Comparison,
        all: bool,
        query: Box<Query>,
    },
}

/// `CAST(value AS to [FORMAT template])`, or `TRY_CAST`.
#[derive(Clone, Debug)]
pub struct Cast {
    pub value: Expression,
    pub to: DataType,
    pub template: Option<Expression>,
    pub is_try: bool,
}

/// A string with backslashes that its author may have meant for a pattern, such as that of `'\d'`.
#[derive(Clone, Debug, Default)]
pub struct Escaped {
    /// What HiveQL makes of it.
    pub value: String,
    /// The same, but with those backslashes kept.
    pub as_typed: String,
    /// Where they are in `as_typed`, ascending.
    pub doubtful: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntervalUnit {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    YearToMonth,
    DayToSecond,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub operand: Option<Expression>,
    pub branches: Vec<(Expression, Expression)>,
    pub otherwise: Option<Expression>,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub name: String,
    pub args: Vec<Expression>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    /// `WITHIN GROUP (ORDER BY ...)`, or `ORDER BY` after the arguments.
    pub order_by: Vec<OrderKey>,
    pub filter: Option<Expression>,
    pub over: Option<WindowSpec>,
    /// It was written as an operator, so no user's function can take its place.
    pub is_operator: bool,
}

impl Call {
    /// Whether it has any clause that only an aggregate or a window function can.
    pub fn has_clauses(&self) -> bool {
        self.distinct
            || self.ignore_nulls
            || !self.order_by.is_empty()
            || self.filter.is_some()
            || self.over.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct OrderKey {
    pub value: Expression,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct WindowSpec {
    /// The named window that supplies whatever this one leaves out.
    pub base: Option<Name>,
    pub partition_by: Vec<Expression>,
    pub order_by: Vec<OrderKey>,
    pub frame: Option<Box<WindowFrame>>,
}

#[derive(Clone, Debug)]
pub struct WindowFrame {
    pub unit: FrameUnit,
    pub start: WindowBound,
    pub end: WindowBound,
}

#[derive(Clone, Debug)]
pub enum WindowBound {
    Unbounded,
    Preceding(Expression),
    CurrentRow,
    Following(Expression),
}

/// What the bounds of a window frame count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameUnit {
    Rows,
    Range,
}
