//! The syntax tree of queries, and then of expressions. Each can hold the other.

use std::sync::Arc;

use super::{AmbiguousString, Arithmetic, Comparison, FileFormat, FileOptions, Name, ObjectName};
use crate::base::error::Position;
use crate::types::{DataType, Scalar};

/// `[WITH ctes] body [ORDER BY ...] [LIMIT ...]`
#[derive(Clone, Debug)]
pub struct Query {
    pub ctes: Vec<Cte>,
    pub body: Body,
    /// `ORDER BY`; also `SORT BY` and `CLUSTER BY`, which mean the same where there is one reducer.
    pub order_by: Vec<OrderKey>,
    /// The keys are checked but have no effect, since one reducer gets every row.
    pub distribute_by: Vec<Expression>,
    pub limit: Option<Expression>,
    pub offset: Option<Expression>,
    pub position: Position,
    /// For a subquery in an expression, a hash of its tokens.
    pub fingerprint: Option<u64>,
}

impl Query {
    pub fn new(body: Body, position: Position) -> Self {
        Self {
            ctes: Vec::new(),
            body,
            order_by: Vec::new(),
            distribute_by: Vec::new(),
            limit: None,
            offset: None,
            position,
            fingerprint: None,
        }
    }

    /// `SELECT columns FROM source`, or with no columns `SELECT *`.
    pub fn reading(source: TableSource, columns: Vec<Name>, position: Position) -> Self {
        let item = |name: Name| SelectItem::plain(name.into());
        let items = if columns.is_empty() {
            vec![SelectItem::star(position)]
        } else {
            columns.into_iter().map(item).collect()
        };
        let from = Some(Box::new(FromClause {
            first: TableFactor::new(source, position),
            steps: Vec::new(),
        }));
        Self::new(Body::Select(Box::new(Select { items, from, ..Select::default() })), position)
    }
}

/// A common table expression: `name [(columns)] AS (query)` in a WITH clause.
#[derive(Clone, Debug)]
pub struct Cte {
    pub name: Name,
    pub columns: Vec<Name>,
    pub query: Arc<Query>,
    /// The indexes of the earlier CTEs of the same WITH clause whose names it uses as tables.
    pub reads: Vec<usize>,
    /// Whether the clause says RECURSIVE, and the query names this CTE.
    pub is_recursive: bool,
}

#[derive(Clone, Debug)]
pub enum Body {
    Select(Box<Select>),
    Values(Vec<ValuesRow>),
    /// A query in parentheses.
    Nested(Box<Query>),
    /// Applied from left to right.
    SetOperations(Box<Query>, Vec<(SetOperator, Query)>),
}

#[derive(Clone, Debug)]
pub struct ValuesRow {
    pub values: Vec<Expression>,
    /// For each value that is a number without a suffix, its text.
    pub numbers: Vec<Option<Box<str>>>,
    /// Hive lets the first row name the columns: `VALUES (1 a, 2 b)`.
    pub names: Vec<Name>,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetOperator {
    pub kind: SetKind,
    pub all: bool,
    pub by_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetKind {
    Union,
    Intersect,
    Except,
}

/// One SELECT, up to but without its ORDER BY and LIMIT.
#[derive(Clone, Debug, Default)]
pub struct Select {
    pub hints: Vec<QueryHint>,
    pub distinct: bool,
    pub distinct_on: Vec<Expression>,
    pub items: Vec<SelectItem>,
    /// The program that the items are sent through.
    pub transform: Option<Box<Transform>>,
    pub from: Option<Box<FromClause>>,
    /// Those that follow the select list, where FROM came first.
    pub lateral_views: Vec<LateralView>,
    /// The WHERE clause.
    pub filter: Option<Expression>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expression>,
    pub windows: Vec<(Name, WindowClause)>,
    pub qualify: Option<Expression>,
}

/// `[format] USING 'command' [AS columns] [format]`, after the items of a TRANSFORM.
#[derive(Clone, Debug)]
pub struct Transform {
    pub command: String,
    /// `None` is a tab between fields.
    pub input_format: Option<FileFormat>,
    pub columns: Vec<(Name, DataType)>,
    pub output_format: Option<FileFormat>,
    pub position: Position,
}

/// One hint of a `/*+ ... */` comment.
#[derive(Clone, Debug)]
pub struct QueryHint {
    pub name: Name,
    /// `None` for a hint that skep does not know.
    pub kind: Option<HintKind>,
    pub tables: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HintKind {
    /// `MAPJOIN(t)` or `BROADCAST(t)`
    MapJoin,
    /// `STREAMTABLE(t)`
    StreamTable,
    /// `MERGE(t)` or `SHUFFLE_HASH(t)`: anything but a map join.
    Shuffle,
}

#[derive(Clone, Debug)]
pub enum SelectItem {
    /// Only a table function can have several aliases.
    Expression {
        value: Expression,
        aliases: Vec<Name>,
        /// The start of its text, if it has neither an alias nor a name of its own.
        heading: Option<Box<str>>,
    },
    /// `[qualifier.]* [EXCLUDE (...)] [REPLACE (value AS name, ...)]`
    Star {
        qualifier: Vec<Name>,
        exclude: Vec<Name>,
        replace: Vec<Replacement>,
        position: Position,
        /// Its bytes in the statement. Empty, for one that is only implied.
        span: std::ops::Range<usize>,
    },
}

/// `value AS name` in the REPLACE of a star.
#[derive(Clone, Debug)]
pub struct Replacement {
    pub name: Name,
    pub value: Expression,
    /// Its bytes in the statement.
    pub span: std::ops::Range<usize>,
}

impl SelectItem {
    pub fn plain(value: Expression) -> Self {
        Self::Expression { value, aliases: Vec::new(), heading: None }
    }

    pub fn star(position: Position) -> Self {
        Self::Star {
            qualifier: Vec::new(),
            exclude: Vec::new(),
            replace: Vec::new(),
            position,
            span: 0..0,
        }
    }
}

#[derive(Clone, Debug)]
pub enum GroupBy {
    /// Every select item that holds no aggregate.
    All,
    /// The grouping sets are the cross product of the elements' sets.
    Elements(Vec<Grouping>),
    /// Hive's `GROUP BY a, b GROUPING SETS (...)`: the keys only fix the order of the bits in
    /// `grouping__id`.
    KeysAndSets(Vec<Expression>, Vec<Grouping>),
}

/// One element of GROUP BY, which stands for one or more grouping sets.
#[derive(Clone, Debug)]
pub enum Grouping {
    /// One set.
    Keys(Vec<Expression>),
    Rollup(Vec<Vec<Expression>>),
    Cube(Vec<Vec<Expression>>),
    Sets(Vec<Grouping>),
}

/// A FROM clause: a first item, and what is done to it from left to right.
#[derive(Clone, Debug)]
pub struct FromClause {
    pub first: TableFactor,
    pub steps: Vec<FromStep>,
}

/// What a FROM clause does next to the rows that it has so far.
#[derive(Clone, Debug)]
pub enum FromStep {
    Join(Box<JoinClause>),
    LateralView(LateralView),
    Reshape(Box<Reshape>),
}

#[derive(Clone, Debug)]
pub struct JoinClause {
    pub kind: JoinType,
    pub right: TableFactor,
    pub constraint: JoinConstraint,
    pub is_asof: bool,
}

/// PIVOT or UNPIVOT, and the alias after it.
#[derive(Clone, Debug)]
pub struct Reshape {
    pub kind: ReshapeKind,
    pub alias: Option<Name>,
    pub columns: Vec<Name>,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum ReshapeKind {
    Pivot(Pivot),
    Unpivot(Unpivot),
}

/// `PIVOT (aggregates FOR axes [GROUP BY groups])`
#[derive(Clone, Debug)]
pub struct Pivot {
    pub aggregates: Vec<SelectItem>,
    /// There are columns for every combination of one value of each.
    pub axes: Vec<PivotAxis>,
    /// `None` is every column that the aggregates and the axes do not read.
    pub groups: Option<Vec<Expression>>,
    /// The byte of the statement at which a GROUP BY would begin.
    pub end: usize,
}

/// `keys IN (values)`
#[derive(Clone, Debug)]
pub struct PivotAxis {
    pub keys: Vec<Expression>,
    /// `None` is all the values that occur.
    pub values: Option<Vec<LabelledRow>>,
}

/// `a [AS label]` or `(a, b) [AS label]`
#[derive(Clone, Debug)]
pub struct LabelledRow {
    pub values: Vec<Expression>,
    pub label: Option<String>,
}

/// `UNPIVOT [INCLUDE NULLS] (values FOR name IN (rows))`
#[derive(Clone, Debug)]
pub struct Unpivot {
    pub values: Vec<Name>,
    pub name: Name,
    pub rows: Vec<LabelledRow>,
    pub include_nulls: bool,
}

/// A comma and CROSS JOIN are `Inner`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinType {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Clone, Debug)]
pub enum JoinConstraint {
    None,
    On(Expression),
    Using(Vec<Name>),
    Natural {
        /// The bytes of the statement that hold the word NATURAL and the space after it.
        keyword: std::ops::Range<usize>,
        /// The byte just after the join's right side.
        end: usize,
    },
}

/// `LATERAL VIEW [OUTER] function(args) [alias] [AS columns]`
#[derive(Clone, Debug)]
pub struct LateralView {
    pub outer: bool,
    pub function: Name,
    pub args: Vec<Expression>,
    pub alias: Option<Name>,
    pub columns: Vec<Name>,
}

/// One item of a FROM clause: `source [TABLESAMPLE (...)] [alias [(columns)]]`.
#[derive(Clone, Debug)]
pub struct TableFactor {
    pub source: TableSource,
    pub sample: Option<Sample>,
    pub alias: Option<Name>,
    pub columns: Vec<Name>,
    pub position: Position,
}

impl TableFactor {
    pub fn new(source: TableSource, position: Position) -> Self {
        Self { source, sample: None, alias: None, columns: Vec::new(), position }
    }
}

/// Where the rows of a [`TableFactor`] come from.
#[derive(Clone, Debug)]
pub enum TableSource {
    Table(ObjectName),
    File(String),
    /// `read_csv('x', header = true)`, `range(10)`, `explode(a)`
    Function {
        name: Name,
        args: Vec<Expression>,
        options: FileOptions,
    },
    Query {
        query: Box<Query>,
        lateral: bool,
    },
    /// Joins in parentheses.
    Nested(Box<FromClause>),
    /// Hive's `UNIQUEJOIN [PRESERVE] a (keys), ...`
    UniqueJoin(Vec<UniqueJoinInput>),
}

#[derive(Clone, Debug)]
pub struct UniqueJoinInput {
    pub preserve: bool,
    pub factor: TableFactor,
    pub keys: Vec<Expression>,
}

/// A TABLESAMPLE clause.
#[derive(Clone, Debug)]
pub enum Sample {
    /// `BUCKET bucket OUT OF of [ON keys]`, counted from 1.
    Bucket {
        bucket: u32,
        of: u32,
        on: Vec<Expression>,
    },
    Percent(f64),
    Rows(u64),
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub kind: ExpressionKind,
    /// Of the operator if there is one, otherwise of the first token.
    pub position: Position,
}

impl Expression {
    /// Its text, if it is a name without a qualifier.
    pub fn as_name(&self) -> Option<&str> {
        match &self.kind {
            ExpressionKind::Name(name) | ExpressionKind::QuotedName(name) => Some(name),
            _ => None,
        }
    }

    /// What Spark calls the field of a struct that has this value, at this place from 0.
    pub fn field_name(&self, index: usize) -> Name {
        let text = match &self.kind {
            ExpressionKind::Name(name)
            | ExpressionKind::QuotedName(name)
            | ExpressionKind::Member(_, Name { text: name, .. }) => name.to_lowercase(),
            _ => format!("col{}", index + 1),
        };
        Name { text, position: self.position }
    }
}

impl From<Name> for Expression {
    fn from(Name { text, position }: Name) -> Self {
        Self { kind: ExpressionKind::Name(text), position }
    }
}

/// The kinds of expression.
#[derive(Clone, Debug)]
pub enum ExpressionKind {
    /// Any further parts of `a.b.c` are `Member`s, since only the binder can tell a table from a
    /// struct.
    Name(String),
    /// A name in backticks, with its case kept: it may be a regular expression for columns.
    QuotedName(String),
    Member(Box<Expression>, Name),
    Literal(Scalar, DataType),
    /// A decimal such as `1.50`: its value in the least type that holds it, and the places written.
    PaddedDecimal(Scalar, DataType, u8),
    /// `-2147483648`, which is a BIGINT to Hive and an INT to Spark.
    LeastInt,
    Escaped(Box<AmbiguousString>),
    /// A string, though its author may have meant a name.
    DoubleQuoted(String),
    /// `DATE '2025-03-01'`
    TypedString(String, DataType),
    Interval(Box<Expression>, IntervalUnit),
    /// Counted from 0.
    Parameter(usize),
    /// In the body of the macro of this name, its parameter at this place.
    MacroArgument(Arc<str>, usize),
    /// `*` or `t.*` among a function's arguments, or the `ALL` of `ORDER BY ALL`. It has the names
    /// before the star, and its bytes in the statement (none for `ALL`).
    Star(Vec<Name>, std::ops::Range<usize>),
    /// `COLUMNS(...)`, for each of whose columns the expression around it is repeated.
    Columns(Box<ColumnChoice>),
    /// `(a, b) -> body`
    Lambda(Vec<Name>, Box<Expression>),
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
    /// `collection[index]`
    Subscript(Box<[Expression; 2]>),
    /// Also every operator that is a function underneath, such as LIKE and `||`.
    Call(Box<FunctionCall>),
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

/// `COLUMNS(* [EXCLUDE (...)])`, `COLUMNS('regex')` or `COLUMNS(['a', 'b'])`
#[derive(Clone, Debug)]
pub struct ColumnChoice {
    pub qualifier: Vec<Name>,
    pub exclude: Vec<Name>,
    /// The pattern, the array of names, or a lambda that tests a name.
    pub filter: Option<Expression>,
    /// Its bytes in the statement.
    pub span: std::ops::Range<usize>,
}

/// `CAST(value AS to [FORMAT template])`, or `TRY_CAST`.
#[derive(Clone, Debug)]
pub struct Cast {
    pub value: Expression,
    pub to: DataType,
    pub template: Option<Expression>,
    pub is_try: bool,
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

/// `CASE [operand] WHEN ... THEN ... [ELSE otherwise] END`
#[derive(Clone, Debug)]
pub struct Case {
    pub operand: Option<Expression>,
    pub branches: Vec<(Expression, Expression)>,
    pub otherwise: Option<Expression>,
}

/// A call of a scalar, aggregate, window or table function.
#[derive(Clone, Debug, Default)]
pub struct FunctionCall {
    pub name: String,
    pub args: Vec<Expression>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    /// `WITHIN GROUP (ORDER BY ...)`, or `ORDER BY` after the arguments.
    pub order_by: Vec<OrderKey>,
    pub filter: Option<Expression>,
    pub over: Option<WindowClause>,
    /// It was written as an operator, so no user's function can take its place.
    pub is_operator: bool,
}

impl FunctionCall {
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
    /// `None` without a NULLS clause, in which case the dialect decides.
    pub nulls_first: Option<bool>,
}

/// What follows OVER.
#[derive(Clone, Debug, Default)]
pub struct WindowClause {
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
    pub exclude: FrameExclusion,
}

/// The rows that `EXCLUDE` takes out of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FrameExclusion {
    #[default]
    NoOthers,
    CurrentRow,
    /// The current row and its peers.
    Group,
    /// Its peers alone.
    Ties,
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
    /// Groups of peers.
    Groups,
}
