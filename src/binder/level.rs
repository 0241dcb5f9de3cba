//! What is known of one SELECT while its expressions are bound, and the operators that they turn
//! out to need.

use std::collections::HashMap;

use super::pending::PendingOperators;
use super::presence::PresenceMarker;
use super::scope::Scope;
use crate::base::error::Position;
use crate::expr::aggregate::AggregateCall;
use crate::expr::{ColumnId, Expr, Field};
use crate::plan::Generate;
use crate::sql::{Comparison, Expression, Name, WindowClause};

/// Where the expression being bound stands, which decides what it may hold and what its names mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    /// A clause that sees one row at a time: WHERE, ON, an aggregate's argument and so on. The text
    /// names it in errors.
    PerRow(&'static str),
    Select,
    Having,
    Qualify,
    OrderBy,
}

/// The state of one SELECT, or of a lone clause such as a join's ON, while it is bound.
pub(super) struct QueryLevel {
    pub scope: Scope,
    pub clause: Clause,
    /// The select list, as far as it is bound.
    pub items: Vec<OutputItem>,
    /// The keys of GROUP BY.
    pub keys: Vec<Expr>,
    /// The columns of `scope` that GROUP BY names with their tables, as in `GROUP BY a.k`.
    pub qualified_keys: Vec<usize>,
    /// The keys of GROUP BY, for a lambda that is bound before them.
    pub written_keys: Vec<Expression>,
    /// The aggregates that belong to this SELECT, each with the field that stands for its result.
    pub aggregates: Vec<(Field, AggregateCall)>,
    /// Whether there is a HAVING, and nothing else that would make the rows one group.
    pub is_grouped_by_having_alone: bool,
    pub groupings: Vec<GroupingCall>,
    pub pending: PendingOperators,
    /// A table function in the select list.
    pub generate: Option<Generate>,
    /// The named windows of the WINDOW clause.
    pub windows: Vec<(Name, WindowClause)>,
    /// The window whose function's arguments are being bound.
    pub enclosing_window: Option<WindowClause>,
    /// The column that holds each random key of a window, by where the key is written.
    pub random_keys: HashMap<Position, Expr>,
    /// One for each table whose rows `count(table.*)` counts.
    pub markers: Vec<PresenceMarker>,
    /// The parameters of the lambdas that are being bound, outermost first.
    pub lambda_parameters: Vec<Field>,
    /// Set where `COLUMNS(...)` may be used.
    pub column_cursor: Option<ColumnCursor>,
    /// The result of each subquery, with what it was written as.
    pub subqueries: Vec<(Field, SubqueryForm)>,
    /// Where each column is first used outside an aggregate, for the error if it is not grouped.
    pub first_uses: HashMap<ColumnId, Position>,
}

/// How far the repeating of an expression for its `COLUMNS(...)` has come.
#[derive(Default)]
pub(super) struct ColumnCursor {
    pub turn: usize,
    /// Empty until a `COLUMNS(...)` has been met.
    pub names: Vec<String>,
    pub pattern: Option<String>,
}

/// What makes two subqueries of one SELECT the same.
#[derive(PartialEq)]
pub(super) enum SubqueryForm {
    /// Each has the fingerprint of the query's text.
    Scalar(u64),
    Exists(u64),
    Any(u64, Comparison, Vec<Expr>),
}

/// A call of `grouping(...)`, or a use of `grouping__id`.
pub(super) struct GroupingCall {
    pub result: Field,
    /// Empty for `grouping__id`, which covers every key.
    pub args: Vec<Expr>,
    pub position: Position,
}

/// A bound item of the select list.
#[derive(Clone)]
pub(super) struct OutputItem {
    pub name: String,
    pub value: Expr,
    pub position: Position,
}

impl QueryLevel {
    pub fn new(scope: Scope, clause: Clause) -> Self {
        Self {
            scope,
            clause,
            items: Vec::new(),
            keys: Vec::new(),
            qualified_keys: Vec::new(),
            written_keys: Vec::new(),
            aggregates: Vec::new(),
            is_grouped_by_having_alone: false,
            groupings: Vec::new(),
            pending: PendingOperators::default(),
            generate: None,
            windows: Vec::new(),
            enclosing_window: None,
            random_keys: HashMap::new(),
            markers: Vec::new(),
            lambda_parameters: Vec::new(),
            column_cursor: None,
            subqueries: Vec::new(),
            first_uses: HashMap::new(),
        }
    }
}
