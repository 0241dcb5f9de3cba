//! What is known of one SELECT while its expressions are bound, and the operators that they turn
//! out to need.

use std::collections::HashMap;

use super::pending::Pending;
use super::presence::Marker;
use super::scope::Scope;
use crate::base::error::Position;
use crate::expr::aggregate::AggregateCall;
use crate::expr::{ColumnId, Expr, Field};
use crate::plan::Generate;
use crate::sql::{Name, WindowSpec};

/// Where the expression being bound stands, which decides what it may hold and what its names mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    /// One that sees a row at a time, by name: WHERE, ON, an aggregate's argument and so on.
    Row(&'static str),
    Select,
    Having,
    Qualify,
    OrderBy,
}

pub(super) struct Level {
    pub scope: Scope,
    pub clause: Clause,
    /// The select list, as far as it is bound.
    pub items: Vec<Item>,
    /// The keys of GROUP BY.
    pub keys: Vec<Expr>,
    pub aggregates: Vec<(Field, AggregateCall)>,
    /// Whether there is a HAVING, and nothing else that would make the rows one group.
    pub is_grouped_by_having_alone: bool,
    /// Each `grouping(...)` with its arguments, or for `grouping__id`, none.
    pub groupings: Vec<(Field, Vec<Expr>, Position)>,
    pub pending: Pending,
    /// A table function in the select list.
    pub generate: Option<Generate>,
    pub windows: Vec<(Name, WindowSpec)>,
    /// The window whose function's arguments are being bound.
    pub enclosing_window: Option<WindowSpec>,
    /// The column that holds each random key of a window, by where the key is written.
    pub drawn_keys: HashMap<Position, Expr>,
    /// One for each table whose rows `count(table.*)` counts.
    pub markers: Vec<Marker>,
    /// Where each column is first used outside an aggregate, should it prove not to be grouped.
    pub mentions: HashMap<ColumnId, Position>,
}

#[derive(Clone)]
pub(super) struct Item {
    pub name: String,
    pub value: Expr,
    pub position: Position,
}

impl Level {
    pub fn new(scope: Scope, clause: Clause) -> Self {
        let (
            items,
            keys,
            aggregates,
            groupings,
            pending,
            generate,
            windows,
            enclosing_window,
            mentions,
        ) = Default::default();
        Self {
            scope,
            clause,
            items,
            keys,
            aggregates,
            is_grouped_by_having_alone: false,
            groupings,
            pending,
            generate,
            windows,
            enclosing_window,
            drawn_keys: HashMap::new(),
            markers: Vec::new(),
            mentions,
        }
    }
}
