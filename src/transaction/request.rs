//! What the transaction layer is told of the statement that it runs.

use std::sync::Arc;

use crate::base::cancel::Cancel;
use crate::base::settings::Settings;
use crate::exec::Report;

/// A statement, as far as transactions and locks care.
#[derive(Clone)]
pub struct Request {
    pub sql: Arc<str>,
    pub settings: Arc<Settings>,
    pub cancel: Cancel,
    pub report: Arc<Report>,
}

impl Request {
    pub(super) fn warn(&self, warning: String) {
        self.report.warnings.lock().push(warning);
    }
}
