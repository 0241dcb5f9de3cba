//! Runs one statement: settings, transaction and locks, then plan and execute.
//!
//! Invariants:
//! - Whatever changes the database does so inside `Transactor::run`, so a statement takes effect whole or not at all.
//! - What runs there may be run again, and so changes nothing outside its attempt.

mod alter;
mod columns;
mod create;
mod definition;
mod dependents;
mod describe;
mod export;
mod materialized;
mod output;
mod partitions;
mod query;
mod rewrite;
mod scope;
mod show;
mod summarize;
mod system;
pub mod transaction;
mod vacuum;
mod variables;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

pub use definition::type_name;
pub use output::{Batches, Output};
use scope::{Scope, State};
use transaction::{Attempt, LockTarget, Transactor, Warehouse};
use variables::Shifts;

use crate::cancel::Cancel;
use crate::catalog::{Table, TableKind};
use crate::error::{Position, Result, bail, error};
use crate::exec::Report;
use crate::expr::UserFunction;
use crate::sql::{self, Statement};
use crate::types::{Batch, DataType, Scalar};

/// The columns of the table that `COPY ... (rejects_table 'name')` fills.
const REJECT_COLUMNS: &str =
    "file STRING, line BIGINT, column_name STRING, value STRING, reason STRING, row_text STRING";

/// What a connection may do. It is fixed when the database is opened.
#[derive(Clone, Copy, Debug)]
pub struct Rights {
    pub read_only: bool,
    pub file_access: bool,
}

/// One connection's side of the engine.
pub struct Session {
    pub transactor: Transactor,
    state: State,
}

/// A parsed statement, with its text after substitution.
pub struct Prepared {
    pub sql: Arc<str>,
    parsed: sql::Parsed,
    shifts: Shifts,
}

impl Prepared {
    pub fn parameters(&self) -> &[Option<String>] {
        &self.parsed.parameters
    }
}

/// How the caller stops a statement, and hears from it.
#[derive(Clone, Default)]
pub struct Control {
    pub cancel: Cancel,
    pub report: Arc<Report>,
}

impl Session {
    pub fn new(warehouse: Arc<Warehouse>, rights: Rights) -> Self {
        let state = State::new(warehouse.memory().clone(), rights);
        Self { transactor: Transactor::new(warehouse, rights.read_only), state }
    }

    pub fn prepare(&self, text: &str, origin: Position) -> Result<Prepared> {
        let (text, shifts) = self.state.substitute(text, origin)?;
        let parsed = sql::parse(&text, origin).map_err(|error| shifts.restore(error))?;
        Ok(Prepared { sql: text.trim().into(), parsed, shifts })
    }

    /// Starts a query, or runs any other statement to its end.
    pub fn execute(&mut self, prepared: &Prepared, values: &[(Scalar, DataType)], control: &Control) -> Result<Output> {
        self.dispatch(prepared, values, control).map_err(|error| prepared.shifts.restore(error))
    }

    fn dispatch(&mut self, prepared: &Prepared, values: &[(Scalar, DataType)], control: &Control) -> Result<Output> {
        control.cancel.check()?;
        if values.len() != prepared.parameters().len() {
            bail!(Misuse, "the statement has parameters, but no values were given for them");
        }
        self.state.read_only_transaction &= self.in_transaction();
        let scope = self.state.scope(prepared.sql.clone(), values, control);
        match &prepared.parsed.statement {
            Statement::Data(sql::DataStatement::CopyFrom { table, columns, path, options })
                if let Some((_, rejects)) = options.iter().find(|(name, _)| name == "rejects_table") =>
            {
                let copy = |more: &[(String, String)]| {
                    let (table, columns, path) = (table.clone(), columns.clone(), path.clone());
                    sql::DataStatement::CopyFrom { table, columns, path, options: [options, more].concat() }
                };
                let rejects = scope.qualified(&sql::parse_table_name(rejects)?);
                let rejects = [rejects.database, rejects.name].map(|part| sql::quote_name(&part)).join(".");
                self.atomically(&scope, |session| {
                    session.run_text(&format!("CREATE TABLE IF NOT EXISTS {rejects} ({REJECT_COLUMNS})"), control)?;
                    query::run(&mut session.transactor, &scope, &copy(&[("rejects".into(), "only".into())]))?;
                    control.report.rows_changed.store(0, Relaxed);
                    query::run(&mut session.transactor, &scope, &copy(&[]))
                })
            }
            Statement::Data(statement) => query::run(&mut self.transactor, &scope, statement),
            Statement::Explain { analyze, formatted, statement } => {
                query::explain(&mut self.transactor, &scope, statement, *analyze, *formatted)
            }
            Statement::Summarize(query) => summarize::summarize(&mut self.transactor, &scope, query),
            Statement::Show(what) => show::show(&self.transactor, &scope, what),
            Statement::Describe(what) => describe::describe(&scope, &self.transactor.snapshot()?, what),
            Statement::ShowSetting(key) => self.state.show_settings(key.as_deref()),
            &Statement::Repair { ref table, add, drop } => {
                if add || drop {
                    scope.require_writable(&self.transactor)?;
                }
                let repair = |attempt: &Attempt| partitions::repair(&scope, attempt, table, add, drop);
                Ok(self.transactor.run(&scope.request, repair)?.0)
            }
            statement => self.command(&scope, statement).map(|()| Output::nothing()),
        }
    }

    /// The columns that `execute` would give, with nothing changed and nothing locked.
    pub fn columns(&mut self, prepared: &Prepared, values: &[(Scalar, DataType)]) -> Result<Vec<(String, DataType)>> {
        let control = Control::default();
        let scope = self.state.scope(prepared.sql.clone(), values, &control);
        let output = match &prepared.parsed.statement {
            Statement::Data(sql::DataStatement::Query(query)) => {
                let plan = scope.bind(&self.transactor.snapshot()?, |binder| binder.bind_query(query))?;
                Output::of(&plan.fields(), std::iter::empty())
            }
            Statement::Show(_) | Statement::Describe(_) | Statement::ShowSetting(_) => {
                self.execute(prepared, values, &control)?
            }
            Statement::Explain { .. } => Output::texts(&[query::EXPLAIN_COLUMN], &[]),
            Statement::Summarize(_) => Output::rows(&summarize::COLUMNS, &[]),
            Statement::Repair { add: false, drop: false, .. } => Output::texts(&[partitions::REPAIR_COLUMN], &[]),
            _ => Output::nothing(),
        };
        Ok(output.columns)
    }

    /// Runs a statement that has no rows and no plan of its own.
    fn command(&mut self, scope: &Scope, statement: &Statement) -> Result<()> {
        let (transactor, request) = (&mut self.transactor, &scope.request);
        match statement {
            Statement::Set { key, value } => {
                self.state.require_changeable(key).and_then(|()| self.state.set(key, value))
            }
            Statement::Reset(keys) => self.state.reset(keys),
            Statement::Use(name) if system::tables_in(&name.text).is_some() => {
                self.state.database = name.text.clone();
                Ok(())
            }
            Statement::Use(name) => {
                self.state.database = scope.database(&transactor.snapshot()?, name)?.name;
                Ok(())
            }
            Statement::Begin { read_only } => {
                transactor.begin(request)?;
                self.state.read_only_transaction = *read_only;
                Ok(())
            }
            Statement::Commit => transactor.commit(request),
            Statement::Rollback => transactor.rollback(),
            Statement::Lock { table, partition, exclusive } => {
                let target = lock_target(transactor, scope, table, partition)?;
                transactor.lock_table(request, &target, *exclusive)
            }
            Statement::Unlock { table, partition } => {
                let name = scope.qualified(table);
                if transactor.snapshot()?.table(&name)?.is_none() && transactor.unlock_gone(&name) {
                    return Ok(());
                }
                let target = lock_target(transactor, scope, table, partition)?;
                transactor.unlock_table(&target)
            }
            Statement::Vacuum { into: None } => vacuum::vacuum(transactor, scope),
            Statement::Vacuum { into: Some(path) } => vacuum::vacuum_into(transactor, scope, Path::new(path)),
            Statement::Analyze { table, partition } => {
                // Statistics are gathered as rows are written, so there is nothing left to compute.
                let spec = partition.iter().filter(|(_, value)| value.is_some()).cloned().collect();
                let find = |binder: &mut crate::binder::Binder| binder.partitions_in(&*binder.table(table)?, &spec);
                scope.bind(&transactor.snapshot()?, find).map(drop)
            }
            Statement::ExportTable { table, partition, path } => self.export_table(scope, table, partition, path),
            Statement::ExportDatabase { name, path } => self.export_database(scope, name.as_ref(), path),
            Statement::ImportDatabase { path } => self.import_database(scope, path),
            definition => {
                scope.require_writable(transactor)?;
                scope.run(transactor, |attempt| define(scope, attempt, definition))?;
                if matches!(definition, Statement::DropDatabase { name, .. } if name.text == self.state.database) {
                    self.state.database = scope::DEFAULT_DATABASE.into();
                }
                Ok(())
            }
        }
    }

    /// Runs a statement that the session wrote itself, in which nothing is substituted.
    fn run_text(&mut self, sql: &str, control: &Control) -> Result<Output> {
        self.dispatch(
            &Prepared { parsed: sql::parse(sql, sql::START)?, sql: sql.into(), shifts: Shifts::default() },
            &[],
            control,
        )
    }

    /// Runs several statements, all or none, in the open transaction, or else in one of their own.
    fn atomically<T>(&mut self, scope: &Scope, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if let Some(savepoint) = self.transactor.savepoint() {
            return work(self).inspect_err(|_| self.transactor.return_to(savepoint));
        }
        self.transactor.begin(&scope.request)?;
        let result = work(self).and_then(|output| self.transactor.commit(&scope.request).map(|()| output));
        self.abandon_transaction()?;
        result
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

    pub fn create_function(&mut self, function: UserFunction) -> Result<()> {
        self.state.functions.retain(|known| known.name != function.name);
        self.state.functions.push(function);
        Ok(())
    }

    /// The stored table that `name`, which is SQL, stands for.
    pub fn table_to_append_to(&self, name: &str) -> Result<Arc<Table>> {
        let name = sql::parse_table_name(name)?;
        let scope = self.state.scope("".into(), &[], &Control::default());
        let table = scope.table(&self.transactor.snapshot()?, &name)?;
        match table.kind {
            TableKind::Managed | TableKind::Temporary => Ok(table),
            _ => bail!(Invalid, "rows cannot be appended to {name}, which is a view or an external table"),
        }
    }

    /// Inserts `rows`, which has the columns that `table` had when it was looked up.
    pub fn append(&mut self, table: &Table, rows: &Batch, control: &Control) -> Result<Output> {
        let scope = self.state.scope(format!("append to {}", table.name).into(), &[], control);
        scope.require_writable(&self.transactor)?;
        scope.run(&mut self.transactor, |attempt| {
            let same = |now: &Arc<Table>| now.id == table.id && now.all_columns().eq(table.all_columns());
            let changed = || error!(Invalid, "{} was altered or dropped while rows were appended to it", table.name);
            let table = attempt.snapshot().table(&table.name)?.filter(same).ok_or_else(changed)?;
            let values = output::values(table.all_columns().map(|c| (c.name.as_str(), &c.data_type)), rows.clone());
            let plan = scope.bind(attempt.snapshot(), |binder| binder.write(&table, output::plan_of(values), false))?;
            query::start(&scope, attempt, plan).map(drop)
        })?;
        Ok(Output::nothing())
    }
}

/// Changes the catalog.
fn define(scope: &Scope, attempt: &Attempt, statement: &Statement) -> Result<()> {
    match statement {
        Statement::CreateDatabase { name, if_not_exists, comment, properties } => {
            create::create_database(attempt, name, *if_not_exists, comment, properties)
        }
        Statement::AlterDatabase { name, properties } => create::alter_database(scope, attempt, name, properties),
        Statement::DropDatabase { name, if_exists, cascade } => {
            create::drop_database(scope, attempt, name, *if_exists, *cascade)
        }
        Statement::CreateTable(create) => match create::create_table(scope, attempt, create)? {
            Some(fill) => query::start(scope, attempt, fill).map(drop),
            None => Ok(()),
        },
        Statement::CreateView(create) => create::create_view(scope, attempt, create),
        Statement::CreateMaterializedView(create) => materialized::create(scope, attempt, create),
        Statement::Drop { name, kind, if_exists } => create::drop_table(scope, attempt, name, *kind, *if_exists),
        Statement::Alter { name, kind, partition, action } => {
            alter::alter(scope, attempt, name, *kind, partition, action)
        }
        Statement::Truncate { table, partition } => partitions::truncate(scope, attempt, table, partition),
        _ => bail!(Internal, "the statement does not define anything"),
    }
}

fn lock_target(
    transactor: &Transactor,
    scope: &Scope,
    name: &sql::ObjectName,
    spec: &sql::PartitionSpec,
) -> Result<LockTarget> {
    scope.bind(&transactor.snapshot()?, |binder| {
        let table = binder.table(name)?;
        Ok(LockTarget { partition: binder.partition_prefix(&table, spec)?, table })
    })
}

pub fn nanos_since_1970(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}
