//! `.tables`, `.schema` and `.dump`: what the system tables say of the catalog, and SQL that
//! recreates it.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use crate::{Connection, OpenOptions, quote_name, quote_string};

use super::console::Console;
use super::failure::{self, Failure, ShellResult};
use super::state::Shell;
use super::text::escape_controls;
use super::words::words;

/// An INSERT ends at this many rows, which is within the limit on dynamic partitions, or at about
/// this many bytes.
const INSERT_ROWS: usize = 1000;
const INSERT_BYTES: usize = 4 << 20;

const OBJECTS: &str = "
    SELECT table_schema, table_name, table_type, create_statement, default_schema
    FROM sys.tables
    JOIN information_schema.tables USING (table_schema, table_name)
    LEFT JOIN information_schema.views USING (table_schema, table_name)
    ORDER BY table_id";

/// A table or a view.
pub struct CatalogObject {
    pub database: String,
    pub name: String,
    kind: String,
    definition: String,
    /// For a view, the database that its unqualified names are in.
    home: Option<String>,
}

impl CatalogObject {
    pub fn sql_name(&self) -> String {
        format!("{}.{}", quote_name(&self.database), quote_name(&self.name))
    }

    /// The definition, in a form that does not depend on the current database for a view's own
    /// name. Stored definitions name their database already, unless that is `default`.
    fn qualified_definition(&self) -> String {
        if self.is_view() && self.database == "default" {
            self.definition.replacen("VIEW ", "VIEW `default`.", 1)
        } else {
            self.definition.clone()
        }
    }

    /// Whether it is a view, plain or materialized. Either is dumped as its definition alone.
    fn is_view(&self) -> bool {
        self.home.is_some()
    }

    fn is_temporary(&self) -> bool {
        self.kind == "LOCAL TEMPORARY"
    }

    /// Whether the database holds its rows.
    pub fn is_stored(&self) -> bool {
        ["BASE TABLE", "LOCAL TEMPORARY", "MATERIALIZED VIEW"].contains(&self.kind.as_str())
    }
}

/// The named objects, or with no names all of them, oldest first.
pub fn objects(shell: &Shell, names: &[&str]) -> ShellResult<Vec<CatalogObject>> {
    let object = |row: crate::Row| {
        Ok(CatalogObject {
            database: row.get(0)?,
            name: row.get(1)?,
            kind: row.get(2)?,
            definition: row.get(3)?,
            home: row.get(4)?,
        })
    };
    let mut objects = shell
        .connection()
        .query(OBJECTS, ())?
        .map(|row| object(row?))
        .collect::<crate::Result<Vec<_>>>()?;
    let mut wanted = Vec::new();
    for name in names {
        // This fails as SQL would, with the nearest name for a hint.
        shell
            .connection()
            .execute(&format!("SHOW TBLPROPERTIES {name}"), ())
            .map_err(|e| Failure::from(e).without_position())?;
        // The last two parts are the database and the name. The current database counts only if
        // none is given.
        let parts: Vec<_> = [shell.current_database()?].into_iter().chain(words(name)).collect();
        wanted.push(parts[parts.len().saturating_sub(2)..].to_vec());
    }
    objects.retain(|object| {
        names.is_empty() || wanted.iter().any(|parts| *parts == [&*object.database, &*object.name])
    });
    Ok(objects)
}

pub fn tables(shell: &mut Shell, pattern: &str) -> ShellResult {
    let current = shell.current_database()?;
    let databases = shell.connection().query("SHOW DATABASES", ())?.map(|row| row?.get(0));
    for database in databases.collect::<crate::Result<Vec<String>>>()? {
        let prefix = if database == current { String::new() } else { quote_name(&database) + "." };
        // Temporary views are in no database.
        let place = if database == current {
            String::new()
        } else {
            format!("IN {}", quote_name(&database))
        };
        let sql = format!("SHOW TABLES {place} LIKE {}", quote_string(pattern));
        for row in shell.connection().query(&sql, ())? {
            writeln!(
                shell.console,
                "{}",
                escape_controls(&format!("{prefix}{}", quote_name(&row?.text(0)?)))
            )?;
        }
    }
    Ok(())
}

pub fn schema(shell: &mut Shell, names: &[&str]) -> ShellResult {
    for object in objects(shell, names)? {
        statement(&mut shell.console, &object.definition)?;
    }
    Ok(())
}

fn statement(console: &mut Console, sql: &str) -> ShellResult {
    // A view's text may end in a comment.
    let end = if sql.lines().last().is_some_and(|line| line.contains("--")) { "\n;" } else { ";" };
    Ok(console.print_text(&format!("{sql}{end}"))?)
}

/// Everything comes from one snapshot, and reloads as one transaction.
pub fn dump(shell: &mut Shell, names: &[&str]) -> ShellResult {
    let begins = !shell.connection().in_transaction();
    if begins {
        shell.connection().execute("BEGIN", ())?;
    }
    let outcome = write_dump(shell, names);
    if begins && shell.connection().in_transaction() {
        shell.connection().execute("ROLLBACK", ())?;
    }
    outcome
}

/// Prints the named objects, or with no names the whole database.
fn write_dump(shell: &mut Shell, names: &[&str]) -> ShellResult {
    let mut objects = objects(shell, names)?;
    let coverage = if names.is_empty() {
        leave_out_temporary(shell, &mut objects)?;
        Coverage::Everything
    } else {
        // A view is made again from the database that it was first made from.
        let homes = objects.iter().filter_map(|object| object.home.clone());
        let databases = objects.iter().map(|object| object.database.clone());
        Coverage::Databases(databases.chain(homes).collect())
    };
    let empty_partitions = empty_partitions(shell.connection())?;
    // Text that looks like a variable must be reloaded as it is.
    let has_variables = mentions_variables(shell.connection(), &objects, &empty_partitions)?;
    let (views, mut tables): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(CatalogObject::is_view);
    let foreign_keys = take_foreign_keys(shell.connection(), &mut tables)?;
    let views = in_loading_order(shell, views)?;

    let (connection, console) = shell.connection_and_console();
    if has_variables {
        statement(console, "SET hive.variable.substitute=false")?;
    }
    statement(console, "BEGIN")?;
    let existing = write_databases(connection, console, &coverage)?;
    for table in &tables {
        write_table(connection, console, table, &empty_partitions)?;
    }
    for foreign_key in &foreign_keys {
        statement(console, foreign_key)?;
    }
    for view in &views.loadable {
        write_view(console, view, &existing)?;
    }
    statement(console, "COMMIT")?;
    // These will fail when they are reloaded, which must not undo the rest.
    for view in &views.broken {
        failure::warn(&format!(
            "the view {} cannot be created as things stand, so it follows the dump's COMMIT",
            view.sql_name()
        ));
        write_view(console, view, &existing)?;
    }
    if has_variables {
        statement(console, "RESET hive.variable.substitute")?;
    }
    Ok(())
}

/// Takes the enforced foreign keys out of the tables' definitions, and returns statements that add
/// them. Those can run once all the rows are there, whatever order they came in.
fn take_foreign_keys(
    connection: &Connection,
    tables: &mut [CatalogObject],
) -> ShellResult<Vec<String>> {
    let sql = "SELECT table_schema, table_name, definition FROM information_schema.table_constraints \
               WHERE constraint_type = 'FOREIGN KEY' AND enforced = 'YES'";
    let mut statements = Vec::new();
    for row in connection.query(sql, ())? {
        let row = row?;
        let (database, name, definition) = (row.text(0)?, row.text(1)?, row.text(2)?);
        if let Some(table) = tables.iter_mut().find(|it| it.database == database && it.name == name)
        {
            table.definition = table.definition.replacen(&format!(",\n  {definition}"), "", 1);
            statements.push(format!("ALTER TABLE {} ADD {definition}", table.sql_name()));
        }
    }
    Ok(statements)
}

/// Which databases a dump creates.
enum Coverage {
    Everything,
    Databases(HashSet<String>),
}

/// Fails if a temporary table hides a stored one, which this connection then cannot read.
fn leave_out_temporary(shell: &Shell, objects: &mut Vec<CatalogObject>) -> ShellResult {
    for temporary in objects.extract_if(.., |object| object.is_temporary()) {
        let name = temporary.sql_name();
        // A new connection sees only the stored tables.
        if shell.database.connect().execute(&format!("SHOW TBLPROPERTIES {name}"), ()).is_ok() {
            return Err(Failure::Message(format!(
                "the temporary table {name} hides a stored one; drop it, or dump from another \
                 connection"
            )));
        }
    }
    Ok(())
}

/// A partition with no rows in the database, which no INSERT of the dump would create.
struct EmptyPartition {
    database: String,
    table: String,
    spec: String,
    location: Option<String>,
}

fn empty_partitions(connection: &Connection) -> crate::Result<Vec<EmptyPartition>> {
    let sql = "SELECT table_schema, table_name, partition_spec, location FROM sys.partitions \
               WHERE row_count = 0 AND partition_spec <> ''";
    let mut partitions = Vec::new();
    for row in connection.query(sql, ())? {
        let row = row?;
        partitions.push(EmptyPartition {
            database: row.text(0)?,
            table: row.text(1)?,
            spec: row.text(2)?,
            location: row.get(3)?,
        });
    }
    Ok(partitions)
}

/// Whether any definition holds text that would be taken for a variable.
fn mentions_variables(
    connection: &Connection,
    objects: &[CatalogObject],
    empty_partitions: &[EmptyPartition],
) -> ShellResult<bool> {
    let has_variable = |text: &str| text.contains("${");
    for row in connection.query("SELECT create_statement FROM sys.databases", ())? {
        if has_variable(&row?.text(0)?) {
            return Ok(true);
        }
    }
    Ok(objects.iter().any(|object| has_variable(&object.definition))
        || empty_partitions.iter().any(|partition| has_variable(&partition.spec)))
}

/// Returns the names of all the databases other than `default`, printed or not.
fn write_databases(
    connection: &Connection,
    console: &mut Console,
    coverage: &Coverage,
) -> ShellResult<HashSet<String>> {
    // The default database always exists, so it is given its properties and not created.
    let sql = "SELECT create_statement FROM sys.databases WHERE name = 'default'";
    let default = connection.query_row(sql, ())?.text(0)?;
    if matches!(coverage, Coverage::Everything)
        && let Some((_, properties)) = default.split_once("WITH DBPROPERTIES")
    {
        statement(console, &format!("ALTER DATABASE `default` SET DBPROPERTIES{properties}"))?;
    }
    let sql = "SELECT name, create_statement FROM sys.databases WHERE name <> 'default'";
    let mut existing = HashSet::new();
    for row in connection.query(sql, ())? {
        let row = row?;
        let name: String = row.get(0)?;
        let is_covered = match coverage {
            Coverage::Everything => true,
            Coverage::Databases(names) => names.contains(&name),
        };
        if is_covered {
            statement(console, &row.text(1)?)?;
        }
        existing.insert(name);
    }
    Ok(existing)
}

fn write_table(
    connection: &Connection,
    console: &mut Console,
    table: &CatalogObject,
    empty_partitions: &[EmptyPartition],
) -> ShellResult {
    let name = table.sql_name();
    statement(console, &table.definition)?;
    for partition in empty_partitions {
        if partition.database == table.database && partition.table == table.name {
            let mut sql = format!("ALTER TABLE {name} ADD PARTITION ({})", partition.spec);
            if let Some(path) = &partition.location {
                sql += &format!(" LOCATION {}", quote_string(path));
            }
            statement(console, &sql)?;
        }
    }
    if table.is_stored() {
        write_rows(connection, console, &name)?;
    }
    Ok(())
}

/// Prints a view's definition, with the database that it was made from as the current one.
fn write_view(
    console: &mut Console,
    view: &CatalogObject,
    databases: &HashSet<String>,
) -> ShellResult {
    let Some(home) = view.home.as_deref().filter(|home| *home != "default") else {
        return statement(console, &view.definition);
    };
    // A view outlives the database that it was made from, which is then brought back just to make
    // it again.
    let is_gone = !databases.contains(home);
    let home = quote_name(home);
    if is_gone {
        statement(console, &format!("CREATE DATABASE {home}"))?;
    }
    statement(console, &format!("USE {home}"))?;
    statement(console, &view.qualified_definition())?;
    statement(console, "USE `default`")?;
    if is_gone { statement(console, &format!("DROP DATABASE {home}")) } else { Ok(()) }
}

#[derive(Default)]
struct OrderedViews {
    /// In an order in which they can be created.
    loadable: Vec<CatalogObject>,
    /// Those that cannot be created in any order.
    broken: Vec<CatalogObject>,
}

/// Age does not give the order: a view may have been altered to read a younger one, or have lost a
/// table. So this finds it by creating the whole catalog in an empty database.
fn in_loading_order(shell: &Shell, wanted: Vec<CatalogObject>) -> ShellResult<OrderedViews> {
    if wanted.is_empty() {
        return Ok(OrderedViews::default());
    }
    let scratch =
        OpenOptions::new().file_access(shell.options.file_access).open_in_memory()?.connect();
    scratch.set("hive.variable.substitute", "false")?;
    // Each statement has IF NOT EXISTS, so that of `default` does no harm.
    for row in shell.connection().query("SELECT create_statement FROM sys.databases", ())? {
        scratch.execute(&row?.text(0)?, ())?;
    }
    let mut pending = objects(shell, &[])?;
    pending.retain(|object| !object.is_temporary());
    // Try every object that is left, until a pass creates none. `made` numbers those created.
    let mut made = HashMap::new();
    loop {
        let before = pending.len();
        pending.retain(|object| {
            let home = quote_name(object.home.as_deref().unwrap_or("default"));
            let steps = [
                format!("CREATE DATABASE IF NOT EXISTS {home}"),
                format!("USE {home}"),
                object.qualified_definition(),
            ];
            let is_made = steps.iter().all(|sql| scratch.execute(sql, ()).is_ok());
            if is_made {
                made.insert(object.sql_name(), made.len());
            }
            !is_made
        });
        if pending.len() == before {
            break;
        }
    }
    let (mut loadable, broken): (Vec<_>, _) =
        wanted.into_iter().partition(|view| made.contains_key(&view.sql_name()));
    loadable.sort_by_key(|view| made[&view.sql_name()]);
    Ok(OrderedViews { loadable, broken })
}

fn write_rows(connection: &Connection, console: &mut Console, table: &str) -> ShellResult {
    let mut rows = connection.query(&format!("SELECT * FROM {table}"), ())?.peekable();
    while rows.peek().is_some() {
        let mut insert = format!("INSERT INTO {table} VALUES");
        for row in rows.by_ref().take(INSERT_ROWS) {
            let row = row?;
            let values = (0..row.columns().len())
                .map(|column| row.literal(column))
                .collect::<crate::Result<Vec<_>>>()?;
            insert += &format!("\n  ({}),", values.join(", "));
            if insert.len() > INSERT_BYTES {
                break;
            }
        }
        // The last comma gives way to a semicolon.
        insert.pop();
        console.print_text(&(insert + ";"))?;
    }
    Ok(())
}
