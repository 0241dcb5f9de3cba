//! What a connection has declared for its later statements: macros, Java functions, the files for
//! scripts, temporary views, and registered frames.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::error::Result;
use crate::catalog::Table;
use crate::files::FileSet;
use crate::sql::{Macro, ObjectName, ResourceKind, TableName, limits};

/// Stands for the database of a temporary view that is not GLOBAL.
pub const TEMPORARY: &str = "(temporary)";

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    pub macros: Macros,
    /// The Java class of each temporary function.
    pub classes: BTreeMap<String, String>,
    /// The paths of `ADD FILE`, `ADD JAR` and `ADD ARCHIVE`, as they were written.
    pub resources: Vec<(ResourceKind, String)>,
    /// The text of each view that this connection has made. Only these may run scripts.
    pub own_views: BTreeSet<String>,
    pub views: BTreeMap<TableName, Arc<Table>>,
    /// The data that the program has registered as tables.
    pub frames: BTreeMap<String, Arc<FileSet>>,
}

pub type Macros = BTreeMap<String, Arc<DeclaredMacro>>;

/// A macro, which goes on calling the macros that it was made with even if they are dropped.
#[derive(Debug)]
pub struct DeclaredMacro {
    pub definition: Arc<Macro>,
    pub earlier: Macros,
    /// The length of the longest chain of macros that begins with it.
    depth: usize,
}

impl std::ops::Deref for DeclaredMacro {
    type Target = Macro;

    fn deref(&self) -> &Macro {
        &self.definition
    }
}

impl Declarations {
    /// The frame that a name stands for. One with a database never does.
    pub fn frame(&self, name: &ObjectName) -> Option<&Arc<FileSet>> {
        self.frames.get(&name.name).filter(|_| name.database.is_none())
    }

    /// The temporary view that a name stands for.
    pub fn view(&self, name: &ObjectName) -> Option<&Arc<Table>> {
        self.views.get(&name.qualified(TEMPORARY))
    }

    /// What `definition` would be if it were added now.
    pub fn new_macro(&self, definition: Arc<Macro>) -> Result<DeclaredMacro> {
        let text = definition.sql.to_lowercase();
        let named = self.macros.iter().filter(|(name, _)| text.contains(*name));
        let earlier: Macros = named.map(|(name, it)| (name.clone(), it.clone())).collect();
        let depth = 1 + earlier.values().map(|it| it.depth).max().unwrap_or(0);
        limits::check_depth(depth)?;
        Ok(DeclaredMacro { definition, earlier, depth })
    }
}
