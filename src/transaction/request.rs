//! What the transaction layer is told of the statement that it runs.

use std::sync::Arc;

use crate::base::cancel::Cancel;
use crate::base::settings::Settings;
use crate::exec::StatementReport;

/// The statement being run: its text, which `SHOW LOCKS` lists, its settings, and where it reports.
#[derive(Clone)]
pub struct StatementRequest {
    pub sql: Arc<str>,
    pub settings: Arc<Settings>,
    pub cancel: Cancel,
    pub report: Arc<StatementReport>,
}

impl StatementRequest {
    pub(super) fn warn(&self, warning: String) {
        self.report.warnings.lock().push(warning);
    }
}
