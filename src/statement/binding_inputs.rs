//! What the meaning of some SQL depends on, besides its text and its parameters.

use std::sync::Arc;

use crate::base::settings::Settings;
use crate::binder::Declarations;
use crate::catalog::SnapshotVersion;

/// Whatever was bound under these can be used again under equal ones.
pub struct BindingInputs {
    pub snapshot: SnapshotVersion,
    /// A change of any setting makes a new `Settings`, so these are compared by address.
    pub settings: Arc<Settings>,
    pub memory_limit: usize,
    pub database: String,
    /// A registered function may hide a built-in one. A plan that calls one is never kept.
    pub function_names: Vec<String>,
    /// So may a macro. These are compared by address, as the settings are.
    pub declarations: Arc<Declarations>,
}

impl PartialEq for BindingInputs {
    fn eq(&self, other: &Self) -> bool {
        self.snapshot == other.snapshot
            && Arc::ptr_eq(&self.settings, &other.settings)
            && self.memory_limit == other.memory_limit
            && self.database == other.database
            && self.function_names == other.function_names
            && Arc::ptr_eq(&self.declarations, &other.declarations)
    }
}
