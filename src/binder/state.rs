//! The [`Binder`] itself: what it remembers while it binds one statement, and the small services
//! that every clause uses. The other files add the methods that bind each kind of syntax.

use std::collections::HashMap;
use std::sync::Arc;

use super::declarations::{Declarations, DeclaredMacro, Macros};
use super::errors::{At, check_steps};
use super::files::{FileSource, Files};
use super::level::{Clause, QueryLevel};
use super::parameter_uses::ParameterUses;
use super::partition_keys::PartitionKeys;
use super::pattern::PatternKind;
use super::scope::Scope;
use super::view_text::ViewText;
use crate::base::dialect::{Dialect, Library};
use crate::base::error::{Position, Result, error};
use crate::catalog::{Snapshot, Table};
use crate::expr::{CallContext, ColumnSet, Expr, Field, UserFunction};
use crate::files::FileSet;
use crate::plan::{Operator, Plan, SharedId, Values};
use crate::sql::{self, Cte, TableName, limits};
use crate::types::{Batch, DataType, Scalar};

/// What one execution of a statement is bound against.
#[derive(Clone, Copy)]
pub struct BindContext<'a> {
    pub snapshot: &'a Snapshot,
    /// The settings, the current database, the time and the user's functions.
    pub call: &'a CallContext,
    /// One value for each of [`sql::Parsed::parameters`], for each of `parameter_rows` in turn.
    pub parameters: &'a [(Scalar, DataType)],
    /// 1, except for an INSERT that has shown that it [can take more](ParameterUses).
    pub parameter_rows: usize,
    /// `None` if the database was opened without file access.
    pub files: Option<&'a dyn Files>,
    pub declarations: &'a Declarations,
    /// Whether TRANSFORM may start programs.
    pub allows_scripts: bool,
    /// Asked for a table that the snapshot lacks. The fields must be new ones each time.
    pub system_table: &'a dyn Fn(&TableName) -> Result<Option<Values>>,
    /// Runs a query whose rows decide what columns a PIVOT has.
    pub run_query: &'a dyn Fn(Plan) -> Result<Vec<Batch>>,
}

/// Binds one statement. After an error it is of no further use.
pub struct Binder<'a> {
    pub(super) context: BindContext<'a>,
    /// What the user should be told, one line each.
    pub warnings: Vec<String>,
    /// Where unqualified tables are: the current database, or within a view, the view's.
    pub(super) database: String,
    /// The session's, or within a view, the view's.
    pub(super) dialect: Dialect,
    /// The SELECTs that are being bound, outermost first.
    pub(super) levels: Vec<QueryLevel>,
    /// The WITH clauses in scope, outermost first.
    pub(super) with_clauses: Vec<WithClause>,
    /// The views being expanded, outermost first.
    pub(super) views: Vec<TableName>,
    /// How many of those are stored ones, and not temporary.
    pub(super) stored_views: usize,
    /// The working tables of the recursive CTEs that are being bound.
    pub(super) working_tables: Vec<SharedId>,
    /// Every table that a FROM clause has named, and every view.
    pub(super) tables_read: Vec<Arc<Table>>,
    /// For each of those, the view whose query named it, if any.
    pub(super) readers: Vec<Option<TableName>>,
    /// The macros being expanded, outermost first.
    pub(super) macro_calls: Vec<MacroCall>,
    /// The built-in functions whose definitions are being bound, outermost first.
    pub(super) open_forms: Vec<OpenForm>,
    /// The files that have been opened, so that each mention of them reads the same ones.
    pub(super) opened_files: Vec<(FileSource, Arc<FileSet>)>,
    pub(super) has_read_system_table: bool,
    /// Whether a volatile expression has been computed already, as the `rand()` of
    /// `VALUES (rand())` is.
    pub(super) has_evaluated_volatile: bool,
    pub(super) partition_keys: PartitionKeys,
    /// For a strict check: the partition columns of each table that needs a filter on them.
    pub(super) unfiltered_tables: Vec<(ColumnSet, Position)>,
    /// The kind of pattern that the expression being bound is part of, if any.
    pub(super) pattern_kind: Option<PatternKind>,
    /// For CREATE VIEW: the text to store.
    pub(super) new_view: Option<ViewText>,
    pub(super) makes_temporary_view: bool,
    /// What each name has meant so far, if that is wanted.
    pub(super) resolutions: Option<Vec<Resolution>>,
    /// How the parameters have been used so far, if that is wanted.
    pub parameter_uses: Option<ParameterUses>,
    /// The SELECT that names a materialized view's columns. The pointer is only compared.
    pub(super) naming_query: Option<*const sql::Query>,
    /// The depth in the syntax tree, counting on through views and CTEs.
    pub(super) depth: usize,
    /// How much has been copied so far, against [`limits::EXPANDED_NODES`].
    pub(super) expanded: usize,
    /// The depth of each shared subplan, which the optimizer may put in place of its readers.
    pub(super) shared_depths: HashMap<SharedId, usize>,
}

impl<'a> Binder<'a> {
    pub fn new(context: BindContext<'a>) -> Self {
        Self {
            context,
            warnings: Vec::new(),
            database: context.call.database.clone(),
            dialect: Dialect::of(&context.call.settings),
            levels: Vec::new(),
            with_clauses: Vec::new(),
            views: Vec::new(),
            stored_views: 0,
            working_tables: Vec::new(),
            tables_read: Vec::new(),
            readers: Vec::new(),
            macro_calls: Vec::new(),
            open_forms: Vec::new(),
            has_read_system_table: false,
            has_evaluated_volatile: false,
            partition_keys: PartitionKeys::default(),
            unfiltered_tables: Vec::new(),
            pattern_kind: None,
            new_view: None,
            makes_temporary_view: false,
            resolutions: None,
            parameter_uses: None,
            naming_query: None,
            depth: 0,
            expanded: 0,
            opened_files: Vec::new(),
            shared_depths: HashMap::new(),
        }
    }

    /// Whether binding the statement again, with the same snapshot and settings, would give the
    /// same plan.
    pub fn is_repeatable(&self) -> bool {
        !(self.has_read_system_table
            || self.has_evaluated_volatile
            || self.context.call.is_context_dependent())
    }

    /// Every table and view that has been read, each with the view that reads it, if one does.
    pub fn tables_with_readers(&self) -> Vec<(Arc<Table>, Option<TableName>)> {
        self.tables_read.iter().cloned().zip(self.readers.clone()).collect()
    }

    /// Fails if the tree would be too deep with `value` copied to this place.
    pub(super) fn check_depth_with(&self, value: &Expr) -> Result<()> {
        fn height(value: &Expr) -> usize {
            1 + value.args.iter().map(height).max().unwrap_or(0)
        }
        limits::check_depth(self.depth + height(value))
    }

    /// The value of an expression that reads no column.
    pub(super) fn evaluate(&mut self, constant: &Expr) -> Result<Scalar> {
        self.has_evaluated_volatile |= constant.is_volatile();
        constant.evaluate_counting(&self.context.call.losses)
    }

    /// The table or view of that name, or an error that suggests the nearest.
    pub fn table(&self, name: &sql::ObjectName) -> Result<Arc<Table>> {
        if self.temporary_view(name).is_some() {
            let error =
                error!(Invalid, "{name} is a temporary view, which can only be read or dropped");
            return Err(error.at(name.position));
        }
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
            // `FROM users.csv` parses as the table `csv` in the database `users`.
            let is_file = matches!(name.name.as_str(), "csv" | "tsv" | "json" | "parquet" | "orc");
            return Err(if is_file {
                error.with_hint(format!("a file's name needs quotes: '{name}'"))
            } else {
                error
            });
        }
        if name.database.is_none() && self.cte_names().any(|cte| cte == name.name) {
            let error = error!(
                NotFound,
                "there is no table {name}, and the CTE of that name is not complete here"
            );
            let hint = "a CTE can read itself after WITH RECURSIVE, but not through another CTE";
            return Err(error.with_hint(hint).at(name.position));
        }
        let tables = snapshot.tables(&qualified.database)?;
        let names = tables.iter().map(|table| table.name.name.as_str()).chain(self.cte_names());
        let names = names.chain(self.context.declarations.frames.keys().map(String::as_str));
        let names =
            names.chain(self.context.declarations.views.keys().map(|view| view.name.as_str()));
        Err(error!(NotFound, "there is no table {name}")
            .at(name.position)
            .suggesting(&name.name, names))
    }

    /// The temporary view that a name stands for. Within itself, or within a stored view, the name
    /// means what it would without it.
    pub(super) fn temporary_view(&self, name: &sql::ObjectName) -> Option<&'a Arc<Table>> {
        let view = self.context.declarations.view(name)?;
        (self.stored_views == 0 && !self.views.contains(&view.name)).then_some(view)
    }

    /// Records a warning, once. Inside a view it names the view, since `position` is in its text.
    pub(super) fn warn(&mut self, position: Position, message: impl std::fmt::Display) {
        /// A generated statement may earn a warning for each of its values.
        const MAX_WARNINGS: usize = 20;
        let warning = match self.views.first() {
            Some(view) => format!("{message} (in the view {view})"),
            None => format!("{message} (line {}, column {})", position.line, position.column),
        };
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The way to outside files, or an error at `position` if there is none.
    pub(super) fn files(&self, position: Position) -> Result<&'a dyn Files> {
        let forbidden =
            || error!(Forbidden, "the database was opened without file access").at(position);
        self.context.files.ok_or_else(forbidden)
    }

    /// Counts `levels` more of recursion, and fails at the limit. The caller subtracts them again
    /// when it returns, unless it fails.
    pub(super) fn descend(&mut self, levels: usize, position: Position) -> Result<()> {
        self.depth += levels;
        limits::check_depth(self.depth).at(position)
    }

    /// Counts nodes that are copied into the plan, and fails at the limit. Copies of copies grow
    /// exponentially, so a short statement could otherwise use up all memory.
    pub(super) fn count_expansion(&mut self, nodes: usize) -> Result<()> {
        self.expanded += nodes;
        limits::check(
            self.expanded,
            limits::EXPANDED_NODES,
            "terms once views and aliases are expanded",
        )
    }

    /// Clones an expression, counting its nodes against the limit on expansion.
    pub(super) fn counted_clone(&mut self, value: &Expr) -> Result<Expr> {
        self.count_expansion(value.nodes().count())?;
        Ok(value.clone())
    }

    /// The plan's depth, with each shared subplan in place of its readers, or an error if that is
    /// over the limit.
    pub(super) fn plan_depth(&self, plan: &Plan) -> Result<usize> {
        let mut deepest = 0;
        let mut unvisited = vec![(plan, 1)];
        while let Some((plan, depth)) = unvisited.pop() {
            let shared_depth = match &plan.operator {
                Operator::SharedScan(scan) => self.shared_depths.get(&scan.id),
                _ => None,
            };
            deepest = deepest.max(depth + shared_depth.unwrap_or(&0));
            unvisited.extend(plan.inputs.iter().map(|input| (input, depth + 1)));
        }
        check_steps(deepest)?;
        Ok(deepest)
    }

    /// The innermost level. Expressions are only bound within one.
    pub(super) fn level(&mut self) -> &mut QueryLevel {
        self.levels.last_mut().expect("a level is open")
    }

    /// Runs `bind` in a new innermost level, whose columns are those of `scope`. Returns its result
    /// and the level, which then holds the operators that the bound expressions need.
    ///
    /// The level is boxed to keep the stack frames of recursive callers small.
    pub(super) fn with_level<T>(
        &mut self,
        scope: Scope,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Box<QueryLevel>)> {
        self.levels.push(QueryLevel::new(scope, clause));
        let bound = bind(self)?;
        Ok((bound, Box::new(self.levels.pop().expect("the level is still open"))))
    }
}

/// What a call calls.
pub(super) enum Callee<'a> {
    Macro(Arc<DeclaredMacro>),
    Registered(&'a UserFunction),
    /// The function of this name that is built in, if there is one.
    BuiltIn(String),
}

/// A macro whose body is being bound, with the values of its parameters.
pub(super) struct MacroCall {
    pub name: String,
    pub args: Vec<Expr>,
    /// The macros that its body was made with.
    pub earlier: Macros,
}

pub(super) struct OpenForm {
    pub name: String,
    pub library: Library,
    /// The call without its arguments, if it has clauses for the aggregates of the definition.
    pub clauses: Option<sql::FunctionCall>,
}

/// The common table expressions (CTEs) of one WITH clause.
pub(super) struct WithClause {
    pub ctes: Vec<CteEntry>,
    /// How many levels were open around the clause: the ones that its CTEs can see.
    pub outer_levels: usize,
    pub outer_working_tables: usize,
    /// The plans of the CTEs that have been bound, each after those that it reads.
    pub plans: Vec<(SharedId, Plan)>,
}

pub(super) struct CteEntry {
    pub definition: Cte,
    pub state: CteState,
}

pub(super) enum CteState {
    Unread,
    /// Within its own definition, its name means what it would without it.
    Binding,
    /// The first query of a recursive one is being bound, which must not read it.
    Anchoring,
    /// The id of its shared plan, and that plan's columns.
    Bound(SharedId, Vec<(String, Field)>),
}

/// What a name in a query has been taken to mean.
#[derive(Debug, PartialEq, Eq)]
pub enum Resolution {
    /// A column of this table, in the SELECT at this depth.
    Column {
        depth: usize,
        table: Arc<[String]>,
    },
    SelectItem,
    /// The columns of a NATURAL join, or of a star among a function's arguments.
    Columns(Vec<String>),
}
