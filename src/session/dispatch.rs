//! Prepares a statement, and hands it to what runs it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::positions::PositionMap;
use super::state::{Control, Rights, SessionState};
use crate::base::dialect::{Dialect, OnAmbiguity, Refusals};
use crate::base::error::{Position, Result, bail};
use crate::base::memory::Reservation;
use crate::base::settings::Emulation;
use crate::binder::ParameterUses;
use crate::catalog::{DEFAULT_DATABASE, Table, TableId, TableKind};
use crate::expr::UserFunction;
use crate::files::FileSet;
use crate::sql::{self, DataStatement, Statement};
use crate::statement::{Output, PlanCache, StatementContext};
use crate::transaction::{Attempt, OpenMode, StatementRequest, Transactor, Warehouse};
use crate::types::{Batch, DataType, Scalar};
use crate::{commands, views};

/// One connection's side of the engine.
pub struct Session {
    pub transactor: Transactor,
    pub(super) state: SessionState,
    /// What [`Self::prepare_cached`] gave last, the latest first.
    recent: VecDeque<RecentStatement>,
    /// What the program holds for this connection.
    set_aside: Reservation,
}

/// So many statements are kept, if their texts are no longer than this.
const MAX_RECENT: usize = 32;
const MAX_RECENT_BYTES: usize = 8192;

struct RecentStatement {
    text: String,
    /// The setting that it was parsed under.
    emulate: Emulation,
    prepared: Arc<Prepared>,
}

/// A parsed statement, with its text after substitution.
pub struct Prepared {
    pub sql: Arc<str>,
    parsed: sql::Parsed,
    positions: PositionMap,
    plan: PlanCache,
}

impl Prepared {
    pub(super) fn statement(&self) -> &Statement {
        &self.parsed.statement
    }

    /// The name of each parameter, or `None` for one that has no name.
    pub fn parameters(&self) -> &[Option<String>] {
        &self.parsed.parameters
    }

    /// Whether it is a statement that counts the rows that it changes or exports.
    pub fn counts_rows(&self) -> bool {
        match &self.parsed.statement {
            Statement::Data(data) => !matches!(data, DataStatement::Query(_)),
            Statement::CreateTable(create) => create.query.is_some(),
            Statement::ExportTable { .. } | Statement::ExportDatabase { .. } => true,
            _ => false,
        }
    }
}

impl Session {
    pub fn new(warehouse: Arc<Warehouse>, rights: Rights) -> Self {
        let mode = if rights.read_only { OpenMode::ReadOnly } else { OpenMode::ReadWrite };
        let state = SessionState::new(warehouse.memory().clone(), rights);
        Self::of(Transactor::new(warehouse, mode), state)
    }

    fn of(transactor: Transactor, state: SessionState) -> Self {
        Self { transactor, set_aside: state.memory.reservation(), state, recent: VecDeque::new() }
    }

    /// Another session with this one's settings, variables and functions, which cannot write.
    pub(super) fn read_only_copy(&self) -> Self {
        let transactor = Transactor::new(self.transactor.warehouse().clone(), OpenMode::ReadOnly);
        Self::of(transactor, self.state.clone())
    }

    /// Substitutes variables and parses. `origin` is where `text` starts in its script.
    pub fn prepare(&self, text: &str, origin: Position) -> Result<Prepared> {
        let (text, positions) = self.state.substitute(text, origin)?;
        let text = match Dialect::emulating(self.state.settings.emulate).on_ambiguity {
            OnAmbiguity::Accept => sql::with_doubled_quotes_parted(&text),
            OnAmbiguity::Refuse => text.as_ref().into(),
        };
        let parsed = sql::parse(&text, origin).map_err(|error| positions.restore(error))?;
        Ok(Prepared { sql: text.trim().into(), parsed, positions, plan: PlanCache::default() })
    }

    /// Like [`Self::prepare`], but gives the same statement again for a text that it has seen lately.
    pub fn prepare_cached(&mut self, text: &str) -> Result<Arc<Prepared>> {
        // A variable may have another value by now.
        if text.len() > MAX_RECENT_BYTES || text.contains("${") {
            return self.prepare(text, sql::START).map(Arc::new);
        }
        let emulate = self.state.settings.emulate;
        let place = self.recent.iter().position(|it| it.text == text && it.emulate == emulate);
        let statement = match place.and_then(|place| self.recent.remove(place)) {
            Some(known) => known,
            None => {
                let prepared = self.prepare(text, sql::START)?.into();
                RecentStatement { text: text.into(), emulate, prepared }
            }
        };
        let prepared = statement.prepared.clone();
        self.recent.push_front(statement);
        self.recent.truncate(MAX_RECENT);
        Ok(prepared)
    }

    /// Starts a query, or runs any other statement to its end. `values` may be several rows of
    /// parameters, if [`Self::parameter_uses`] has said so.
    pub fn execute(
        &mut self,
        prepared: &Prepared,
        values: &[(Scalar, DataType)],
        control: &Control,
    ) -> Result<Output> {
        let outcome = self.check_syntax(&prepared.parsed);
        let outcome = outcome.and_then(|()| {
            let is_begun_here = self.changes_stored_rows(&prepared.parsed.statement)?
                && self.begin_implicitly(control)?;
            let outcome = self.dispatch(prepared, values, control);
            // A transaction in which nothing has happened must not keep its snapshot and its locks.
            if is_begun_here && outcome.is_err() {
                self.abandon_transaction()?;
            }
            outcome
        });
        let output = outcome.map_err(|error| prepared.positions.restore(error))?;
        if let Statement::CreateView(create) = &prepared.parsed.statement
            && self.state.rights.allows_scripts
        {
            self.trust_view(create, prepared, control)?;
        }
        Ok(output)
    }

    /// Whether a transaction may have to begin for the statement. An external table's files are
    /// outside any transaction.
    fn changes_stored_rows(&self, statement: &Statement) -> Result<bool> {
        if !self.state.begins_implicitly || self.in_transaction() {
            return Ok(false);
        }
        let names = match statement {
            Statement::Data(data) => data.changed_tables(),
            Statement::Truncate { table, .. } => vec![table],
            _ => Vec::new(),
        };
        for name in &names {
            let table = self.transactor.snapshot()?.table(&name.qualified(&self.state.database))?;
            if table.is_some_and(|table| table.is_external()) {
                return Ok(false);
            }
        }
        Ok(!names.is_empty())
    }

    /// Does what `SET` does or, with no value, `RESET`.
    pub fn set_as_sql(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        let Some(value) = value else { return self.state.reset(&[key.into()]) };
        self.state.require_changeable(key)?;
        self.state.set(key, value)
    }

    pub fn set_begins_implicitly(&mut self, begins_implicitly: bool) {
        self.state.begins_implicitly = begins_implicitly;
    }

    /// Begins a transaction if none is open and the connection asks for that, and says if it did.
    pub fn begin_implicitly(&mut self, control: &Control) -> Result<bool> {
        let is_wanted = self.state.begins_implicitly && !self.in_transaction();
        if is_wanted {
            self.run_text("BEGIN", control)?;
        }
        Ok(is_wanted)
    }

    /// How a statement that changes rows uses its parameters. Nothing is known of one that cannot
    /// be bound with these values, whose error comes when it is run.
    pub fn parameter_uses(
        &self,
        prepared: &Prepared,
        values: &[(Scalar, DataType)],
    ) -> Result<ParameterUses> {
        let Statement::Data(
            statement @ (DataStatement::Insert(_)
            | DataStatement::Update(_)
            | DataStatement::Merge(_)),
        ) = &prepared.parsed.statement
        else {
            return Ok(ParameterUses::default());
        };
        let context = self.state.context(prepared.sql.clone(), values, &Control::default());
        let uses = context.bind_quietly(&self.transactor.snapshot()?, |binder| {
            binder.parameter_uses = Some(ParameterUses::default());
            binder.bind_statement(statement)?;
            Ok(binder.parameter_uses.take())
        });
        Ok(uses.ok().flatten().unwrap_or_default())
    }

    /// Lets a view with the text that the user has just written run scripts. One that an import
    /// makes is not the user's, and does not come this way.
    fn trust_view(
        &mut self,
        create: &sql::CreateView,
        prepared: &Prepared,
        control: &Control,
    ) -> Result<()> {
        // It is bound again, since IF NOT EXISTS may have left another's view under its name.
        let context = self.state.context(prepared.sql.clone(), &[], control);
        let snapshot = self.transactor.snapshot()?;
        let view = context.bind_quietly(&snapshot, |binder| binder.create_view(create, TableId(0)));
        if let Some((text, _)) = view.as_deref().ok().and_then(Table::query) {
            Arc::make_mut(&mut self.state.declarations).own_views.insert(text.into());
        }
        Ok(())
    }

    /// Fails at syntax that the imitated engine would refuse.
    fn check_syntax(&self, parsed: &sql::Parsed) -> Result<()> {
        let refusals = Refusals::of(&self.state.settings);
        for &(feature, position) in &parsed.features {
            refusals.check(feature).map_err(|error| error.at(position))?;
        }
        Ok(())
    }

    fn dispatch(
        &mut self,
        prepared: &Prepared,
        values: &[(Scalar, DataType)],
        control: &Control,
    ) -> Result<Output> {
        control.cancel.check()?;
        let needed = prepared.parameters().len();
        if values.len() < needed {
            bail!(Misuse, "the statement has parameters, but no values were given for them");
        }
        // READ ONLY ends with its transaction, however that ended.
        self.state.read_only_transaction &= self.in_transaction();
        let mut context = self.state.context(prepared.sql.clone(), values, control);
        context.parameter_rows = values.len().checked_div(needed).unwrap_or(1);
        match &prepared.parsed.statement {
            Statement::Data(copy) if let Some(rejects) = commands::rejects_table(copy) => {
                commands::copy_with_rejects(self, &context, copy, rejects)
            }
            Statement::Data(DataStatement::Query(query)) => {
                let start =
                    |attempt: &Attempt| prepared.plan.start(&context, attempt, query, views::offer);
                let (output, locks) = views::run_statement(&context, &mut self.transactor, start)?;
                Ok(output.holding(locks))
            }
            Statement::Data(statement) => {
                commands::change_rows(&mut self.transactor, &context, statement)
            }
            Statement::Explain { analyze, formatted, statement } => {
                let options = commands::ExplainOptions { analyze: *analyze, formatted: *formatted };
                commands::explain(&mut self.transactor, &context, statement, options)
            }
            Statement::ExplainDependency(statement) => {
                commands::explain_dependency(&context, &self.transactor.snapshot()?, statement)
            }
            Statement::Resource { action, kind, paths } => {
                let declarations = Arc::make_mut(&mut self.state.declarations);
                Ok(commands::change_resources(declarations, *action, *kind, paths))
            }
            Statement::Dfs(words) => commands::dfs(&context, words),
            Statement::Program(command) => {
                commands::program(&mut self.transactor, &context, command)
            }
            Statement::Summarize(query) => {
                commands::summarize(&mut self.transactor, &context, query)
            }
            Statement::Show(what) => commands::show(&self.transactor, &context, what),
            Statement::Describe(what) => {
                commands::describe(&context, &self.transactor.snapshot()?, what)
            }
            Statement::ShowSetting(key) => self.state.show_settings(key.as_deref()),
            Statement::Repair { table, add, drop } => {
                let actions = commands::RepairActions { add: *add, drop: *drop };
                commands::repair(&mut self.transactor, &context, table, actions)
            }
            Statement::CreateTemporaryView(create) => {
                let snapshot = self.transactor.snapshot()?;
                commands::create_temporary_view(
                    &mut self.state.declarations,
                    context,
                    &snapshot,
                    create,
                )?;
                Ok(Output::nothing())
            }
            statement => self.command(&context, statement).map(|()| Output::nothing()),
        }
    }

    /// The columns that `execute` would give, with nothing changed and nothing locked.
    pub fn columns(
        &mut self,
        prepared: &Prepared,
        values: &[(Scalar, DataType)],
    ) -> Result<Vec<(String, DataType)>> {
        let control = Control::default();
        let context = self.state.context(prepared.sql.clone(), values, &control);
        let output = match &prepared.parsed.statement {
            Statement::Data(statement) if statement.gives_rows() => {
                let plan = context.bind(&self.transactor.snapshot()?, |binder| {
                    binder.bind_statement(statement)
                })?;
                Output::of(&plan.fields(), std::iter::empty())
            }
            Statement::Show(_) | Statement::Describe(_) | Statement::ShowSetting(_) => {
                self.execute(prepared, values, &control)?
            }
            Statement::Explain { .. } | Statement::ExplainDependency(_) => {
                Output::texts(&[commands::EXPLAIN_COLUMN], &[])
            }
            Statement::Resource { action: sql::ResourceAction::List, .. } => {
                Output::texts(&[commands::RESOURCE_COLUMN], &[])
            }
            Statement::Dfs(_) | Statement::Program(_) => {
                Output::texts(&[commands::LINE_COLUMN], &[])
            }
            Statement::Summarize(_) => Output::rows(&commands::SUMMARY_COLUMNS, &[]),
            Statement::Repair { add: false, drop: false, .. } => {
                Output::texts(&[commands::REPAIR_COLUMN], &[])
            }
            _ => Output::nothing(),
        };
        Ok(output.columns)
    }

    /// Runs a statement that has no rows and no plan of its own.
    fn command(&mut self, context: &StatementContext, statement: &Statement) -> Result<()> {
        let transactor = &mut self.transactor;
        let request = &context.request;
        match statement {
            Statement::Set { key, value } => self.set_as_sql(key, Some(value)),
            Statement::Reset(keys) => self.state.reset(keys),
            Statement::Routine(change) => {
                let declarations = Arc::make_mut(&mut self.state.declarations);
                commands::change_routines(declarations, context, &transactor.snapshot()?, change)
            }
            Statement::Drop { name, .. } if context.declarations.view(name).is_some() => {
                commands::drop_temporary_view(&mut self.state.declarations, name);
                Ok(())
            }
            Statement::Caching(name) => {
                commands::check_cached(context, &transactor.snapshot()?, name.as_ref())
            }
            Statement::ClusterOnly(words) => commands::cluster_only(context, words),
            // A system database is not in the catalog.
            Statement::Use(name) if commands::system_tables_in(&name.text).is_some() => {
                self.state.database = name.text.clone();
                Ok(())
            }
            Statement::Use(name) => {
                self.state.database = context.database(&transactor.snapshot()?, name)?.name;
                Ok(())
            }
            Statement::Begin { read_only } => {
                transactor.begin(request)?;
                self.state.read_only_transaction = *read_only;
                Ok(())
            }
            Statement::Commit => views::commit(context, transactor),
            Statement::Rollback => transactor.rollback(),
            Statement::Lock { table, partition, exclusive } => {
                let target = commands::lock_target(transactor, context, table, partition)?;
                transactor.lock_table(request, &target, *exclusive)
            }
            Statement::Unlock { table, partition } => {
                commands::unlock(transactor, context, table, partition)
            }
            Statement::Vacuum { into: None } => commands::vacuum(transactor, context),
            Statement::Vacuum { into: Some(path) } => {
                commands::vacuum_into(transactor, context, path)
            }
            Statement::Analyze { table, partition } => {
                commands::analyze(transactor, context, table, partition)
            }
            Statement::ExportTable { table, partition, path } => {
                commands::export_table(transactor, context, table, partition, path)
            }
            Statement::ExportDatabase { name, path } => {
                commands::export_database(transactor, context, name.as_ref(), path)
            }
            Statement::ImportDatabase { path } => commands::import_database(self, context, path),
            Statement::ImportTable { table, path } => {
                commands::import_table(self, context, table.as_ref(), path)
            }
            definition => {
                context.require_writable(transactor)?;
                views::run_statement(context, transactor, |attempt| {
                    commands::define(context, attempt, definition)
                })?;
                if let Statement::DropDatabase { name, .. } = definition
                    && name.text == self.state.database
                {
                    self.state.database = DEFAULT_DATABASE.into();
                }
                Ok(())
            }
        }
    }

    /// Runs a statement that skep wrote itself, in which no variable is substituted.
    fn run_text(&mut self, sql: &str, control: &Control) -> Result<Output> {
        let prepared = Prepared {
            parsed: sql::parse(sql, sql::START)?,
            sql: sql.into(),
            positions: PositionMap::default(),
            plan: PlanCache::default(),
        };
        self.dispatch(&prepared, &[], control)
    }

    pub fn in_transaction(&self) -> bool {
        self.transactor.in_transaction()
    }

    /// Rolls back the transaction, if there is one.
    pub fn abandon_transaction(&mut self) -> Result<()> {
        if self.in_transaction() { self.transactor.rollback() } else { Ok(()) }
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.state.set(key, value)
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        self.state.setting(key)
    }

    pub fn memory_limit(&self) -> usize {
        self.state.memory.limit()
    }

    pub fn set_aside_memory(&mut self, bytes: usize) {
        self.set_aside.resize(bytes);
    }

    pub fn create_function(&mut self, function: UserFunction) -> Result<()> {
        // A plan that is kept must not call the function that this one replaces.
        self.recent.clear();
        self.state.functions.retain(|known| known.name != function.name);
        self.state.functions.push(function);
        Ok(())
    }

    /// Makes `name` stand for a frame, or for none. Says whether it stood for one before.
    pub fn register(&mut self, name: &str, frame: Option<FileSet>) -> Result<bool> {
        if name.is_empty() {
            bail!(Invalid, "a table needs a name");
        }
        // A plan that is kept would keep the earlier frames alive.
        self.recent.clear();
        let frames = &mut Arc::make_mut(&mut self.state.declarations).frames;
        let earlier = match frame {
            Some(frame) => frames.insert(name.to_lowercase(), frame.into()),
            None => frames.remove(&name.to_lowercase()),
        };
        Ok(earlier.is_some())
    }

    /// The text with its variables filled in.
    pub fn substitute(&self, text: &str) -> Result<String> {
        Ok(self.state.substitute(text, sql::START)?.0.into_owned())
    }

    pub fn threads(&self) -> usize {
        self.state.settings.threads
    }

    pub fn is_emulating(&self) -> bool {
        self.state.settings.emulate != Emulation::Off
    }

    /// The stored table that `name`, which is SQL, stands for.
    pub fn table_to_append_to(&self, name: &str) -> Result<Arc<Table>> {
        let name = sql::parse_table_name(name)?;
        let context = self.state.context("".into(), &[], &Control::default());
        let table = context.table(&self.transactor.snapshot()?, &name)?;
        match table.kind {
            TableKind::Managed | TableKind::Temporary => Ok(table),
            _ => bail!(
                Invalid,
                "rows cannot be appended to {name}, which is a view or an external table"
            ),
        }
    }

    /// Inserts `rows`, which has the columns that `table` had when it was looked up.
    pub fn append(&mut self, table: &Table, rows: &Batch, control: &Control) -> Result<Output> {
        let context = self.state.context(format!("append to {}", table.name).into(), &[], control);
        commands::append(&mut self.transactor, &context, table, rows)?;
        Ok(Output::nothing())
    }
}

impl AsMut<Transactor> for Session {
    fn as_mut(&mut self) -> &mut Transactor {
        &mut self.transactor
    }
}

impl commands::SqlRunner for Session {
    fn run_sql(&mut self, sql: &str, parent: &StatementRequest) -> Result<()> {
        let control = Control { cancel: parent.cancel.clone(), report: parent.report.clone() };
        self.run_text(sql, &control).map(drop)
    }

    fn current_database(&mut self) -> &mut String {
        &mut self.state.database
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(
        session: &mut Session,
        prepared: &Prepared,
        values: &[(Scalar, DataType)],
    ) -> Vec<Scalar> {
        let output = session.execute(prepared, values, &Control::default()).unwrap();
        let batches = output.batches.map(Result::unwrap);
        batches
            .flat_map(|batch| (0..batch.rows).map(move |row| batch.columns[0].scalar(row)))
            .collect()
    }

    fn session(setup: &str) -> Session {
        let rights = Rights::default();
        let mut session = Session::new(Warehouse::in_memory(), rights);
        run_script(&mut session, setup);
        session
    }

    fn run_script(session: &mut Session, script: &str) {
        for piece in sql::split(script) {
            session.run_text(&piece.text, &Control::default()).unwrap();
        }
    }

    #[test]
    fn a_query_keeps_its_plan_until_something_that_went_into_it_changes() {
        let mut session = session(
            "CREATE DATABASE other; CREATE TABLE other.t AS SELECT 50 AS k; \
             CREATE TABLE t AS SELECT 1 AS k",
        );
        let prepared = session.prepare("SELECT sum(k) + ? FROM t", sql::START).unwrap();
        let steps = [
            ("", 0, 1),
            ("", 100, 101),
            ("INSERT INTO t VALUES (2)", 100, 103),
            ("SET threads=1", 100, 103),
            ("CREATE TEMPORARY TABLE t AS SELECT 7 AS k", 100, 107),
            ("USE other", 100, 150),
        ];
        for (change, parameter, expected) in steps {
            let before = prepared.plan.plan();
            run_script(&mut session, change);
            let values = [(Scalar::Int(parameter), DataType::Int)];
            assert_eq!(run(&mut session, &prepared, &values), [Scalar::Int(expected)], "{change}");
            let first = prepared.plan.plan().unwrap();
            assert!(before.is_none_or(|before| !Arc::ptr_eq(&before, &first)), "{change}");
            assert_eq!(run(&mut session, &prepared, &values), [Scalar::Int(expected)], "{change}");
            assert!(Arc::ptr_eq(&first, &prepared.plan.plan().unwrap()), "{change}");
        }
        run_script(&mut session, "BEGIN; DELETE FROM t");
        assert_eq!(
            run(&mut session, &prepared, &[(Scalar::Int(100), DataType::Int)]),
            [Scalar::Null]
        );
    }

    #[test]
    fn a_plan_that_would_differ_next_time_is_not_kept() {
        let mut session = session("");
        let queries = [
            "SELECT current_timestamp",
            "SELECT unix_timestamp()",
            "VALUES (rand())",
            "SELECT rand(1)",
            "SELECT value FROM sys.settings",
            "SELECT /*+ UNKNOWN(t) */ 1 FROM range(1)",
        ];
        for query in queries {
            let prepared = session.prepare(query, sql::START).unwrap();
            run(&mut session, &prepared, &[]);
            assert!(prepared.plan.plan().is_none(), "{query}");
        }
    }
}
