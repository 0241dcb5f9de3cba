//! What a connection has declared for its later statements: macros, Java functions and the files
//! for scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::sql::{Macro, ResourceKind};

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    pub macros: BTreeMap<String, Arc<Macro>>,
    /// The Java class of each temporary function.
    pub classes: BTreeMap<String, String>,
    /// The paths of `ADD FILE`, `ADD JAR` and `ADD ARCHIVE`, as they were written.
    pub resources: Vec<(ResourceKind, String)>,
    /// The text of each view that this connection has made. Only these may run scripts.
    pub own_views: BTreeSet<String>,
}
