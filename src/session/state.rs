//! What a connection remembers between statements.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use crate::base::cancel::Cancel;
use crate::base::memory::MemoryBudget;
use crate::base::settings::Settings;
use crate::binder::Declarations;
use crate::catalog::DEFAULT_DATABASE;
use crate::commands;
use crate::exec::StatementReport;
use crate::expr::{Allowance, CallContext, UserFunction};
use crate::statement::{BoundViews, StatementContext};
use crate::transaction::StatementRequest;
use crate::types::parse::nanos_since_1970;
use crate::types::{DataType, Scalar};

/// What a connection may do. It is fixed when the database is opened.
#[derive(Clone, Debug)]
pub struct Rights {
    pub read_only: bool,
    pub file_access: bool,
    /// The one folder whose files SQL may name. Its path is absolute.
    pub confined_to: Option<PathBuf>,
    pub allows_scripts: bool,
}

impl Default for Rights {
    fn default() -> Self {
        Self { read_only: false, file_access: true, confined_to: None, allows_scripts: false }
    }
}

impl Rights {
    /// Whether SQL may reach all that the process may.
    pub fn has_whole_machine(&self) -> bool {
        self.file_access && self.confined_to.is_none()
    }
}

/// How the caller stops a statement, and hears from it.
#[derive(Clone, Default)]
pub struct Control {
    pub cancel: Cancel,
    pub report: Arc<StatementReport>,
}

/// The settings, variables and functions of one connection.
#[derive(Clone)]
pub struct SessionState {
    pub rights: Rights,
    pub memory: Arc<MemoryBudget>,
    pub settings: Arc<Settings>,
    /// By their full names, such as `hivevar:day`.
    pub variables: BTreeMap<String, String>,
    pub database: String,
    pub functions: Vec<UserFunction>,
    pub declarations: Arc<Declarations>,
    bound_views: Arc<BoundViews>,
    /// Whether the last `BEGIN` said `READ ONLY`.
    pub read_only_transaction: bool,
    /// Whether a change of stored rows begins a transaction, if none is open.
    pub begins_implicitly: bool,
}

impl SessionState {
    pub fn new(memory: Arc<MemoryBudget>, rights: Rights) -> Self {
        let mut settings = Settings::default();
        settings.fs_root.clone_from(&rights.confined_to);
        settings.is_confined = rights.confined_to.is_some();
        Self {
            rights,
            memory,
            settings: settings.into(),
            variables: BTreeMap::new(),
            database: DEFAULT_DATABASE.into(),
            functions: Vec::new(),
            declarations: Arc::default(),
            bound_views: Arc::default(),
            read_only_transaction: false,
            begins_implicitly: false,
        }
    }

    /// The circumstances of a statement that starts now.
    pub fn context<'a>(
        &self,
        sql: Arc<str>,
        parameters: &'a [(Scalar, DataType)],
        control: &Control,
    ) -> StatementContext<'a> {
        let Control { cancel, report } = control.clone();
        StatementContext {
            request: StatementRequest { sql, settings: self.settings.clone(), cancel, report },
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
            parameter_rows: 1,
            system_table: commands::system_table,
            declarations: self.declarations.clone(),
            bound_views: self.bound_views.clone(),
            file_access: self.rights.file_access,
            // A program could open any file.
            allows_scripts: self.rights.allows_scripts && self.rights.has_whole_machine(),
            read_only_transaction: self.read_only_transaction,
        }
    }
}
