//! Names and types: from syntax tree to plan.
//!
//! Each SELECT has a [`Level`] on a stack while it is bound. A name is looked for from the innermost level outwards,
//! and one that is found further out is simply that level's field: the optimizer finds the correlation and removes it.
//! What an expression needs beyond its input row (a subquery, an aggregate, a window function) is noted on the level,
//! and the expression gets a new field in its place. `select.rs` then builds the operators that supply those fields.
//!
//! Invariant: every error has a position in the statement, and a plan is no deeper than [`limits::PLAN_DEPTH`].

mod call;
mod change;
mod create;
mod default_partition;
pub mod definition;
mod expression;
mod files;
mod grouping;
mod insert;
mod join;
mod level;
mod materialized;
mod name;
mod partition;
mod pattern;
mod presence;
mod query;
mod scope;
mod select;
mod spelling;
mod subquery;
mod table;
mod unique_join;
mod values;
mod view;
mod window;

use std::collections::HashMap;
use std::sync::Arc;

use self::default_partition::PartitionKeys;
pub use self::files::{FileRequest, Files};
use self::level::Level;
pub use self::materialized::Materialization;
use self::pattern::PatternKind;
use self::query::WithClause;
use self::spelling::ViewText;
use self::view::Resolution;
use crate::base::dialect::Dialect;
use crate::base::error::{Error, Position, Result, error};
use crate::catalog::{Snapshot, Table};
use crate::expr::{CallContext, Expr, Field};
use crate::plan::{Operator, Plan, SharedId, Values};
use crate::sql::{self, DataStatement, TableName, limits};
use crate::types::{DataType, Scalar};

/// What one execution of a statement is bound against.
#[derive(Clone, Copy)]
pub struct BindContext<'a> {
    pub snapshot: &'a Snapshot,
    /// The settings, the current database, the time and the user's functions.
    pub call: &'a CallContext,
    /// One value for each of [`sql::Parsed::parameters`].
    pub parameters: &'a [(Scalar, DataType)],
    /// `None` if the database was opened without file access.
    pub files: Option<&'a dyn Files>,
    /// Asked for a table that the snapshot lacks. The fields must be new ones each time.
    pub system_table: &'a dyn Fn(&TableName) -> Result<Option<Values>>,
}

/// Binds one statement. After an error it is of no further use.
pub struct Binder<'a> {
    context: BindContext<'a>,
    /// What the user should be told, one line each.
    pub warnings: Vec<String>,
    /// Where unqualified tables are: the current database, or within a view, the view's.
    database: String,
    /// The session's, or within a view, the view's.
    dialect: Dialect,
    levels: Vec<Level>,
    with_clauses: Vec<WithClause>,
    /// The views being expanded, outermost first.
    views: Vec<TableName>,
    /// Every table that a FROM clause has named, and every view.
    tables_read: Vec<Arc<Table>>,
    has_read_system_table: bool,
    /// Whether a volatile expression has been computed already, as the `rand()` of `VALUES (rand())` is.
    has_drawn_constant: bool,
    partition_keys: PartitionKeys,
    /// The kind of pattern that the expression being bound is part of, if any.
    pattern_kind: Option<PatternKind>,
    /// For CREATE VIEW: the text to store.
    new_view: Option<ViewText>,
    /// What each name has meant so far, if that is wanted.
    resolutions: Option<Vec<Resolution>>,
    /// The SELECT that names a materialized view's columns. The pointer is only compared.
    naming_query: Option<*const sql::Query>,
    /// The depth in the syntax tree, counting on through views and CTEs.
    depth: usize,
    /// How much has been copied so far, against [`limits::EXPANDED_NODES`].
    expanded: usize,
    /// The depth of each shared subplan, which the optimizer may put in place of its readers.
    shared_depths: HashMap<SharedId, usize>,
}

/// A bound query. Invariant: the plan's fields are exactly those of `columns`, and no two are the same.
struct Rows {
    plan: Plan,
    /// A field keeps its first name as it passes through, so the name that SQL knows it by is beside it.
    columns: Vec<(String, Field)>,
}

impl Rows {
    fn of(plan: Plan) -> Self {
        Self {
            columns: plan
                .fields()
                .into_iter()
                .map(|field| (field.name.to_string(), field))
                .collect(),
            plan,
        }
    }

    fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|(_, field)| field.clone()).collect()
    }

    fn schema(&self) -> Vec<(String, DataType)> {
        self.columns.iter().map(|(name, field)| (name.clone(), field.data_type.clone())).collect()
    }
}

/// Gives an error its place in the statement.
trait At {
    fn at(self, position: Position) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, position: Position) -> Self {
        self.map_err(|error| error.at(position))
    }
}

/// The error of some stored SQL, such as a view's, without its position, which is not one in the statement.
fn unplaced(error: &Error, within: impl std::fmt::Display) -> Error {
    error
        .hint()
        .into_iter()
        .fold(Error::new(error.kind(), error.message()).context(within), Error::with_hint)
}

fn pass_through(field: &Field) -> (Field, Expr) {
    (field.clone(), field.expr())
}

/// The column that holds `value`: its own if it is one, and otherwise a new one.
fn column_for(name: &str, value: Expr) -> (Field, Expr) {
    (value.as_column().cloned().unwrap_or_else(|| Field::new(name, value.data_type.clone())), value)
}

/// "1 column", "2 columns"
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl<'a> Binder<'a> {
    pub fn new(context: BindContext<'a>) -> Self {
        let (warnings, levels, with_clauses, views, tables_read, shared_depths) =
            Default::default();
        let database = context.call.database.clone();
        Self {
            context,
            warnings,
            database,
            dialect: Dialect::of(&context.call.settings),
            levels,
            with_clauses,
            views,
            tables_read,
            has_read_system_table: false,
            has_drawn_constant: false,
            partition_keys: PartitionKeys::default(),
            pattern_kind: None,
            new_view: None,
            resolutions: None,
            naming_query: None,
            depth: 0,
            expanded: 0,
            shared_depths,
        }
    }

    /// The plan of any statement but a query has no fields.
    pub fn bind_statement(&mut self, statement: &DataStatement) -> Result<Plan> {
        match statement {
            DataStatement::Query(query) => self.bind_query(query),
            DataStatement::Insert(insert) => self.insert(insert),
            DataStatement::Update(update) => self.update(update),
            DataStatement::Delete(delete) => self.delete(delete),
            DataStatement::Merge(merge) => self.merge(merge),
            DataStatement::CopyFrom { table, columns, path, options } => {
                self.copy_from(table, columns, path, options)
            }
            DataStatement::CopyTo { query, path, options } => self.copy_to(query, path, options),
            DataStatement::Load { path, overwrite, table, partition } => {
                self.load(path, *overwrite, table, partition)
            }
        }
    }

    /// The plan's fields are the result's columns, in order and under their names.
    pub fn bind_query(&mut self, query: &sql::Query) -> Result<Plan> {
        let Rows { plan, columns } = self.query(query)?;
        if columns.iter().all(|(name, field)| **name == *field.name) {
            return Ok(plan);
        }
        let named = |(name, field): (String, Field)| {
            (
                if name == *field.name {
                    field.clone()
                } else {
                    Field::new(name, field.data_type.clone())
                },
                field.expr(),
            )
        };
        Ok(plan.project(columns.into_iter().map(named).collect()))
    }

    /// Whether binding the statement again, with the same snapshot and settings, would give the same plan.
    pub fn is_repeatable(&self) -> bool {
        !(self.has_read_system_table
            || self.has_drawn_constant
            || self.context.call.was_consulted())
    }

    /// The value of an expression that reads no column.
    fn evaluate(&mut self, constant: &Expr) -> Result<Scalar> {
        self.has_drawn_constant |= constant.is_volatile();
        constant.evaluate_counting(&self.context.call.losses)
    }

    /// The table or view of that name, or an error that suggests the nearest.
    pub fn table(&self, name: &sql::ObjectName) -> Result<Arc<Table>> {
        let snapshot = self.context.snapshot;
        let qualified = name.qualified(&self.database);
        if let Some(table) = snapshot.table(&qualified).at(name.position)? {
            return Ok(table);
        }
        let databases: Vec<String> =
            snapshot.databases()?.into_iter().map(|database| database.name).collect();
        if qualified.database != "information_schema" && !databases.contains(&qualified.database) {
            let error =
                error!(NotFound, "there is no database {}", qualified.database).at(name.position);
            let error = error.suggesting(
                &qualified.database,
                databases.iter().map(String::as_str).chain(["information_schema"]),
            );
            let is_file = matches!(name.name.as_str(), "csv" | "tsv" | "json" | "parquet" | "orc");
            return Err(if is_file {
                error.with_hint(format!("a file's name needs quotes: '{name}'"))
            } else {
                error
            });
        }
        let tables = snapshot.tables(&qualified.database)?;
        let names = tables.iter().map(|table| table.name.name.as_str()).chain(self.cte_names());
        Err(error!(NotFound, "there is no table {name}")
            .at(name.position)
            .suggesting(&name.name, names))
    }

    fn warn(&mut self, position: Position, message: impl std::fmt::Display) {
        /// A generated statement may earn a warning for each of its values.
        const MOST: usize = 20;
        let warning = match self.views.first() {
            Some(view) => format!("{message} (in the view {view})"),
            None => format!("{message} (line {}, column {})", position.line, position.column),
        };
        if self.warnings.len() < MOST && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The way to outside files, or an error at `position` if there is none.
    fn files(&self, position: Position) -> Result<&'a dyn Files> {
        let forbidden =
            || error!(Forbidden, "the database was opened without file access").at(position);
        self.context.files.ok_or_else(forbidden)
    }

    /// Goes `levels` down the syntax tree. The caller comes back up, unless it fails.
    fn descend(&mut self, levels: usize, position: Position) -> Result<()> {
        self.depth += levels;
        limits::check_depth(self.depth).at(position)
    }

    /// Counts nodes that the plan gains without any text to pay for them, since copies of copies grow exponentially.
    fn expand(&mut self, nodes: usize) -> Result<()> {
        self.expanded += nodes;
        limits::check(
            self.expanded,
            limits::EXPANDED_NODES,
            "terms once views and aliases are expanded",
        )
    }

    fn copy(&mut self, value: &Expr) -> Result<Expr> {
        self.expand(value.nodes().count())?;
        Ok(value.clone())
    }

    /// The plan's depth, with each shared subplan in place of its readers, or an error if that is over the limit.
    fn plan_depth(&self, plan: &Plan) -> Result<usize> {
        let (mut deepest, mut pending) = (0, vec![(plan, 1)]);
        while let Some((plan, depth)) = pending.pop() {
            let shared = if let Operator::SharedScan(scan) = &plan.operator {
                self.shared_depths.get(&scan.id)
            } else {
                None
            };
            deepest = deepest.max(depth + shared.unwrap_or(&0));
            pending.extend(plan.inputs.iter().map(|input| (input, depth + 1)));
        }
        check_steps(deepest).map(|()| deepest)
    }
}

/// Refuses to stack more operators than a plan may have.
fn check_steps(steps: usize) -> Result<()> {
    limits::check(
        steps,
        limits::PLAN_DEPTH,
        "joins, subqueries and other steps that follow from each other",
    )
}
