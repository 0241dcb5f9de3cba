//! What a connection remembers between statements, and the view of it that one statement has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::transaction::{Attempt, ReadGuard, Request, Transactor};
use super::{Control, Rights, materialized, nanos_since_1970, system};
use crate::binder::{BindContext, Binder};
use crate::catalog::{DatabaseDefinition, Snapshot, Table, TableName};
use crate::error::{Error, Result, bail, error};
use crate::expr::{Allowance, CallContext, UserFunction};
use crate::memory::MemoryBudget;
use crate::settings::Settings;
use crate::sql;
use crate::types::{DataType, Scalar};

pub const DEFAULT_DATABASE: &str = "default";

pub struct State {
    pub rights: Rights,
    pub memory: Arc<MemoryBudget>,
    pub settings: Arc<Settings>,
    /// By their full names, such as `hivevar:day`.
    pub variables: BTreeMap<String, String>,
    pub database: String,
    pub functions: Vec<UserFunction>,
    /// Whether the last `BEGIN` said `READ ONLY`.
    pub read_only_transaction: bool,
}

/// One statement's circumstances, which stay as they were when it began.
pub struct Scope<'a> {
    pub request: Request,
    pub call: CallContext,
    pub memory: Arc<MemoryBudget>,
    parameters: &'a [(Scalar, DataType)],
    file_access: bool,
    read_only_transaction: bool,
}

impl State {
    pub fn new(memory: Arc<MemoryBudget>, rights: Rights) -> Self {
        let (settings, variables, functions) = Default::default();
        Self {
            rights,
            memory,
            settings,
            variables,
            database: DEFAULT_DATABASE.into(),
            functions,
            read_only_transaction: false,
        }
    }

    pub fn scope<'a>(&self, sql: Arc<str>, parameters: &'a [(Scalar, DataType)], control: &Control) -> Scope<'a> {
        let Control { cancel, report } = control.clone();
        Scope {
            request: Request { sql, settings: self.settings.clone(), cancel, report },
            call: CallContext {
                settings: self.settings.clone(),
                database: self.database.clone(),
                now: nanos_since_1970(SystemTime::now()),
                user_functions: self.functions.clone(),
                consulted: Arc::default(),
                losses: control.report.losses.clone(),
                allowance: Allowance::under(self.memory.limit()),
            },
            memory: self.memory.clone(),
            parameters,
            file_access: self.rights.file_access,
            read_only_transaction: self.read_only_transaction,
        }
    }
}

impl Scope<'_> {
    pub fn settings(&self) -> &Settings {
        &self.request.settings
    }

    /// Lends `work` a binder, and passes on its warnings.
    pub fn bind<T>(&self, snapshot: &Snapshot, work: impl FnOnce(&mut Binder) -> Result<T>) -> Result<T> {
        self.bind_quietly(snapshot, |binder| {
            let result = work(binder)?;
            binder.warnings.drain(..).for_each(|warning| self.warn(warning));
            Ok(result)
        })
    }

    /// For SQL that the user did not write just now, and so has been warned of already.
    pub fn bind_quietly<T>(&self, snapshot: &Snapshot, work: impl FnOnce(&mut Binder) -> Result<T>) -> Result<T> {
        let system_table = &|name: &TableName| system::table(self, snapshot, name);
        let (call, parameters, file_access) = (&self.call, self.parameters, self.file_access);
        work(&mut Binder::new(BindContext { snapshot, call, parameters, file_access, system_table }))
    }

    /// Runs a statement that may change tables, maintains their materialized views, and publishes its files.
    /// The files go first, because unlike a commit they can be taken back.
    pub fn run<T>(
        &self,
        transactor: &mut Transactor,
        mut body: impl FnMut(&Attempt) -> Result<T>,
    ) -> Result<(T, ReadGuard)> {
        let take_exports = || std::mem::take(&mut *self.request.report.exports.lock());
        let outcome = transactor.run(&self.request, |attempt| {
            // Those of an earlier attempt.
            take_exports().withdraw()?;
            let output = body(attempt)?;
            materialized::maintain(self, attempt)?;
            self.request.report.exports.lock().swap_in()?;
            Ok(output)
        });
        if outcome.is_ok() {
            take_exports().confirm().into_iter().for_each(|warning| self.warn(warning));
        } else {
            take_exports().withdraw()?;
        }
        outcome
    }

    pub fn warn(&self, warning: String) {
        self.request.report.warnings.lock().push(warning);
    }

    pub fn qualified(&self, name: &sql::ObjectName) -> TableName {
        name.qualified(&self.call.database)
    }

    pub fn table(&self, snapshot: &Snapshot, name: &sql::ObjectName) -> Result<Arc<Table>> {
        self.bind(snapshot, |binder| binder.table(name))
    }

    pub fn database(&self, snapshot: &Snapshot, name: &sql::Name) -> Result<DatabaseDefinition> {
        let databases = snapshot.databases()?;
        databases.iter().find(|database| database.name == name.text).cloned().ok_or_else(|| {
            let missing = error!(NotFound, "there is no database {}", name.text).at(name.position);
            missing.suggesting(&name.text, databases.iter().map(|database| &database.name))
        })
    }

    /// Fails unless the database that `name` would be in exists.
    pub fn require_database_of(&self, snapshot: &Snapshot, name: &sql::ObjectName) -> Result<()> {
        self.database(snapshot, &sql::Name { text: self.qualified(name).database, position: name.position }).map(drop)
    }

    pub fn require_file_access(&self) -> Result<()> {
        if !self.file_access {
            bail!(Forbidden, "the database was opened without file access");
        }
        Ok(())
    }

    /// Hive lets a script drop what is not there unless it is told otherwise, and scripts rely on that.
    pub fn forgive_missing(&self, error: Error) -> Result<()> {
        if self.settings().flag("hive.exec.drop.ignorenonexistent") == Some(false) {
            return Err(error);
        }
        self.warn(format!("nothing was dropped: {}", error.message()));
        Ok(())
    }

    pub fn require_writable(&self, transactor: &Transactor) -> Result<()> {
        if self.read_only_transaction && transactor.in_transaction() {
            bail!(ReadOnly, "the transaction is read-only");
        }
        Ok(())
    }
}
