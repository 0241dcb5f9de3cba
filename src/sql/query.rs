//! The syntax tree of queries.

use std::sync::Arc;

use super::{Expression, FileOptions, Form, Name, ObjectName, OrderKey, WindowSpec};
use crate::base::error::Position;

#[derive(Clone, Debug)]
pub struct Query {
    pub ctes: Vec<Cte>,
    pub body: Body,
    /// `ORDER BY`; also `SORT BY` and `CLUSTER BY`, which mean the same where there is one reducer.
    pub order_by: Vec<OrderKey>,
    /// Checked, but one reducer gets every row whatever they are.
    pub distribute_by: Vec<Expression>,
    pub limit: Option<Expression>,
    pub offset: Option<Expression>,
    pub position: Position,
}

impl Query {
    pub fn new(body: Body, position: Position) -> Self {
        let (ctes, order_by, distribute_by) = Default::default();
        Self { ctes, body, order_by, distribute_by, limit: None, offset: None, position }
    }

    /// `SELECT columns FROM source`, or with no columns `SELECT *`.
    pub fn reading(source: Source, columns: Vec<Name>, position: Position) -> Self {
        let item = |Name { text, position }| SelectItem::Expression {
            value: Expression { kind: Form::Name(text), position },
            aliases: Vec::new(),
        };
        let items = if columns.is_empty() {
            vec![SelectItem::star(position)]
        } else {
            columns.into_iter().map(item).collect()
        };
        let from =
            Some(Box::new(Relation { first: Factor::new(source, position), steps: Vec::new() }));
        Self::new(Body::Select(Box::new(Select { items, from, ..Select::default() })), position)
    }
}

#[derive(Clone, Debug)]
pub struct Cte {
    pub name: Name,
    pub columns: Vec<Name>,
    pub query: Arc<Query>,
    /// The places of the earlier CTEs of its clause whose names it uses as tables.
    pub reads: Vec<usize>,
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
    /// Hive lets the first row name the columns: `VALUES (1 a, 2 b)`.
    pub names: Vec<Name>,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetOperator {
    pub kind: SetKind,
    pub all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetKind {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, Default)]
pub struct Select {
    pub hints: Vec<Hint>,
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    pub from: Option<Box<Relation>>,
    /// Those that follow the select list, where FROM came first.
    pub lateral_views: Vec<LateralView>,
    pub filter: Option<Expression>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expression>,
    pub windows: Vec<(Name, WindowSpec)>,
    pub qualify: Option<Expression>,
}

#[derive(Clone, Debug)]
pub struct Hint {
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
}

#[derive(Clone, Debug)]
pub enum SelectItem {
    /// Only a table function can have several aliases.
    Expression { value: Expression, aliases: Vec<Name> },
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
    /// Hive's `GROUP BY a, b GROUPING SETS (...)`: the keys only fix the order of the bits in `grouping__id`.
    KeysAndSets(Vec<Expression>, Vec<Grouping>),
}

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
pub struct Relation {
    pub first: Factor,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Join(Box<Join>),
    LateralView(LateralView),
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinType,
    pub right: Factor,
    pub constraint: JoinConstraint,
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
    /// With the bytes of the statement that hold the word NATURAL and the space after it, and the one after the join.
    Natural {
        keyword: std::ops::Range<usize>,
        end: usize,
    },
}

#[derive(Clone, Debug)]
pub struct LateralView {
    pub outer: bool,
    pub function: Name,
    pub args: Vec<Expression>,
    pub alias: Option<Name>,
    pub columns: Vec<Name>,
}

#[derive(Clone, Debug)]
pub struct Factor {
    pub source: Source,
    pub sample: Option<Sample>,
    pub alias: Option<Name>,
    pub columns: Vec<Name>,
    pub position: Position,
}

impl Factor {
    pub fn new(source: Source, position: Position) -> Self {
        Self { source, sample: None, alias: None, columns: Vec::new(), position }
    }
}

#[derive(Clone, Debug)]
pub enum Source {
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
    Nested(Box<Relation>),
    /// Hive's `UNIQUEJOIN [PRESERVE] a (keys), ...`
    UniqueJoin(Vec<UniqueJoinInput>),
}

#[derive(Clone, Debug)]
pub struct UniqueJoinInput {
    pub preserve: bool,
    pub factor: Factor,
    pub keys: Vec<Expression>,
}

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
