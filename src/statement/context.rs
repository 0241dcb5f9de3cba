//! The circumstances of one statement: its settings, its parameters and its rights.

use std::sync::Arc;

use super::binding_inputs::BindingInputs;
use super::bound_views::BoundViews;
use super::local_files::LocalFiles;
use super::stack::Stack;
use crate::base::dialect::Dialect;
use crate::base::error::{Error, Result, bail, error};
use crate::base::memory::MemoryBudget;
use crate::base::settings::Settings;
use crate::base::settings::keys::DROP_IGNORES_MISSING;
use crate::binder::{BindContext, Binder, Declarations, Files};
use crate::catalog::{DatabaseDefinition, Snapshot, Table};
use crate::exec::{self, Execution};
use crate::expr::CallContext;
use crate::files::{OpenLimits, Paths};
use crate::plan::{Plan, Values};
use crate::sql::TableName;
use crate::transaction::{StatementRequest, Transactor};
use crate::types::{Batch, DataType, Scalar};
use crate::{optimizer, sql};

/// One statement's circumstances, which stay as they were when it began.
pub struct StatementContext<'a> {
    pub request: StatementRequest,
    pub call: CallContext,
    pub memory: Arc<MemoryBudget>,
    pub parameters: &'a [(Scalar, DataType)],
    /// How many rows of values `parameters` holds.
    pub parameter_rows: usize,
    pub declarations: Arc<Declarations>,
    pub bound_views: Arc<BoundViews>,
    pub file_access: bool,
    pub allows_scripts: bool,
    pub read_only_transaction: bool,
    /// Makes the rows of a table of `information_schema` or `sys`, if that is what the name stands
    /// for.
    pub system_table: fn(&StatementContext, &Snapshot, &TableName) -> Result<Option<Values>>,
}

impl StatementContext<'_> {
    pub fn settings(&self) -> &Settings {
        &self.request.settings
    }

    pub fn dialect(&self) -> Dialect {
        Dialect::of(self.settings())
    }

    /// `None` in a transaction that has made changes, since those have no version.
    pub fn binding_inputs(&self, snapshot: &Snapshot) -> Option<BindingInputs> {
        Some(BindingInputs {
            snapshot: snapshot.version()?,
            settings: self.request.settings.clone(),
            memory_limit: self.memory.limit(),
            database: self.call.database.clone(),
            function_names: self.call.user_functions.iter().map(|it| it.name.clone()).collect(),
            declarations: self.declarations.clone(),
        })
    }

    /// What the statement's paths mean. It fails without file access.
    pub fn paths(&self) -> Result<Paths> {
        self.require_file_access()?;
        Ok(Paths::of(self.settings()))
    }

    /// Lends `work` a binder, and passes on its warnings.
    pub fn bind<T>(
        &self,
        snapshot: &Snapshot,
        work: impl FnOnce(&mut Binder) -> Result<T>,
    ) -> Result<T> {
        self.bind_quietly(snapshot, |binder| {
            let result = work(binder)?;
            for warning in binder.warnings.drain(..) {
                self.warn(warning);
            }
            Ok(result)
        })
    }

    /// Like `bind`, but drops the warnings. It is for stored SQL, whose warnings were given when it
    /// was written.
    pub fn bind_quietly<T>(
        &self,
        snapshot: &Snapshot,
        work: impl FnOnce(&mut Binder) -> Result<T>,
    ) -> Result<T> {
        let system_table = &|name: &TableName| (self.system_table)(self, snapshot, name);
        let paths = Paths::of(self.settings());
        let cancel = self.request.cancel.clone();
        let limits = OpenLimits::new(cancel, self.memory.limit(), paths.for_own_paths());
        let local_files = LocalFiles { paths, limits };
        let files = self.file_access.then_some(&local_files as &dyn Files);
        let parameters = self.parameters;
        work(&mut Binder::new(BindContext {
            snapshot,
            call: &self.call,
            parameters,
            parameter_rows: self.parameter_rows,
            files,
            declarations: &self.declarations,
            allows_scripts: self.allows_scripts,
            system_table,
            run_query: &|plan| self.rows_of(snapshot, plan),
        }))
    }

    /// All the rows of a query that is no part of the statement's own plan.
    pub fn rows_of(&self, snapshot: &Snapshot, plan: Plan) -> Result<Vec<Batch>> {
        let StatementRequest { settings, cancel, .. } = self.request.clone();
        let memory = self.memory.clone();
        Stack::suited_to(&plan).run(|| {
            let plan = optimizer::plan_as_written(plan, snapshot, &settings, memory.limit())?;
            let snapshot = snapshot.clone();
            let execution = Execution {
                snapshot,
                settings,
                memory,
                cancel,
                write: None,
                report: Arc::default(),
            };
            exec::execute(&plan, execution.into())?.collect()
        })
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
        self.database(
            snapshot,
            &sql::Name { text: self.qualified(name).database, position: name.position },
        )
        .map(drop)
    }

    pub fn require_file_access(&self) -> Result<()> {
        if !self.file_access {
            bail!(Forbidden, "the database was opened without file access");
        }
        Ok(())
    }

    /// Turns the `error` of dropping what is not there into a warning, unless a setting forbids
    /// that. Hive does the same, and scripts rely on it.
    pub fn forgive_missing(&self, error: Error) -> Result<()> {
        if !self.settings().value(DROP_IGNORES_MISSING) {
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

/// The error for creating something under `name`, which `table` has already.
pub fn name_taken(table: &Table, name: &sql::ObjectName) -> Error {
    error!(AlreadyExists, "the {} {} exists already", table.noun(), table.name).at(name.position)
}
