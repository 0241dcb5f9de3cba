//! `.tables`, `.schema` and `.dump`: what the system tables say of the catalog, and SQL that recreates it.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use skep::{Connection, OpenOptions, quote_name, quote_string};

use super::console::Console;
use super::failure::{self, Failure, Outcome};
use super::state::Shell;
use super::text::escape_controls;
use super::words::words;

/// An INSERT ends at this many rows, which is within the limit on dynamic partitions, or at about this many bytes.
const INSERT_ROWS: usize = 1000;
const INSERT_BYTES: usize = 4 << 20;

const OBJECTS: &str = "
    SELECT table_schema, table_name, table_type, create_statement, default_schema
    FROM sys.tables
    JOIN information_schema.tables USING (table_schema, table_name)
    LEFT JOIN information_schema.views USING (table_schema, table_name)
    ORDER BY table_id";

/// A table or a view.
pub struct Object {
    pub database: String,
    pub name: String,
    kind: String,
    definition: String,
    /// For a view, the database that its unqualified names are in.
    home: Option<String>,
}

impl Object {
    pub fn sql_name(&self) -> String {
        format!("{}.{}", quote_name(&self.database), quote_name(&self.name))
    }

    /// The definition, in a form that does not depend on the current database for a view's own name.
    fn qualified_definition(&self) -> String {
        self.definition.replacen(
            "VIEW ",
            "VIEW `default`.",
            usize::from(self.home.is_some() && self.database == "default"),
        )
    }

    pub fn is_stored(&self) -> bool {
        ["BASE TABLE", "LOCAL TEMPORARY", "MATERIALIZED VIEW"].contains(&self.kind.as_str())
    }
}

/// The named objects, or with no names all of them, oldest first.
pub fn objects(shell: &Shell, names: &[&str]) -> Outcome<Vec<Object>> {
    let object = |row: skep::Row| {
        Ok(Object {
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
        .collect::<skep::Result<Vec<_>>>()?;
    let mut wanted = Vec::new();
    for name in names {
        // This fails as SQL would, with the nearest name for a hint.
        shell
            .connection()
            .execute(&format!("SHOW TBLPROPERTIES {name}"), ())
            .map_err(|e| Failure::from(e).without_position())?;
        let parts: Vec<_> = [shell.current_database()?].into_iter().chain(words(name)).collect();
        wanted.push(parts[parts.len().saturating_sub(2)..].to_vec());
    }
    objects.retain(|object| {
        names.is_empty() || wanted.iter().any(|parts| *parts == [&*object.database, &*object.name])
    });
    Ok(objects)
}

pub fn tables(shell: &mut Shell, pattern: &str) -> Outcome {
    let current = shell.current_database()?;
    let databases = shell.connection().query("SHOW DATABASES", ())?.map(|row| row?.get(0));
    for database in databases.collect::<skep::Result<Vec<String>>>()? {
        let prefix = if database == current { String::new() } else { quote_name(&database) + "." };
        let sql =
            format!("SHOW TABLES IN {} LIKE {}", quote_name(&database), quote_string(pattern));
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

pub fn schema(shell: &mut Shell, names: &[&str]) -> Outcome {
    objects(shell, names)?
        .iter()
        .try_for_each(|object| statement(&mut shell.console, &object.definition))
}

fn statement(console: &mut Console, sql: &str) -> Outcome {
    // A view's text may end in a comment.
    let end = if sql.lines().last().is_some_and(|line| line.contains("--")) { "\n;" } else { ";" };
    Ok(console.print_text(&format!("{sql}{end}"))?)
}

/// Everything comes from one snapshot, and reloads as one transaction.
pub fn dump(shell: &mut Shell, names: &[&str]) -> Outcome {
    let begins = !shell.connection().in_transaction();
    if begins {
        shell.connection().execute("BEGIN", ())?;
    }
    let outcome = objects(shell, names).and_then(|mut objects| {
        for temporary in objects.extract_if(.., |object| object.kind == "LOCAL TEMPORARY" && names.is_empty()) {
            let name = temporary.sql_name();
            if shell.database.connect().execute(&format!("SHOW TBLPROPERTIES {name}"), ()).is_ok() {
                return Err(Failure::Message(format!(
                    "the temporary table {name} hides a stored one; drop it, or dump from another connection"
                )));
            }
        }
        write_dump(shell, objects, names.is_empty())
    });
    if begins && shell.connection().in_transaction() {
        shell.connection().execute("ROLLBACK", ())?;
    }
    outcome
}

fn write_dump(shell: &mut Shell, objects: Vec<Object>, is_whole: bool) -> Outcome {
    let databases: HashSet<_> = objects.iter().map(|object| object.database.clone()).collect();
    let unfilled = "SELECT table_schema, table_name, partition_spec, location FROM sys.partitions \
                    WHERE row_count = 0 AND partition_spec <> ''";
    let unfilled = shell.connection().query(unfilled, ())?.collect::<skep::Result<Vec<_>>>()?;
    let has_variables = objects.iter().any(|object| object.definition.contains("${"))
        || unfilled.iter().any(|row| row.text(2).is_ok_and(|spec| spec.contains("${")));
    let (views, tables): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|object| object.home.is_some());
    let (sound, broken) = in_loading_order(shell, views)?;
    let (connection, console) = shell.connection_and_console();
    if has_variables {
        statement(console, "SET hive.variable.substitute=false")?;
    }
    statement(console, "BEGIN")?;
    // The default database always exists, so it is given its properties and not created.
    let default = connection
        .query_row("SELECT create_statement FROM sys.databases WHERE name = 'default'", ())?
        .text(0)?;
    if let Some((_, properties)) = default.split_once("WITH DBPROPERTIES").filter(|_| is_whole) {
        statement(console, &format!("ALTER DATABASE `default` SET DBPROPERTIES{properties}"))?;
    }
    let mut existing = HashSet::new();
    for row in connection
        .query("SELECT name, create_statement FROM sys.databases WHERE name <> 'default'", ())?
    {
        let row = row?;
        let name: String = row.get(0)?;
        if is_whole || databases.contains(&name) {
            statement(console, &row.text(1)?)?;
        }
        existing.insert(name);
    }
    for table in &tables {
        statement(console, &table.definition)?;
        for row in &unfilled {
            if row.text(0)? == table.database && row.text(1)? == table.name {
                let location = row
                    .get::<Option<String>>(3)?
                    .map(|path| format!(" LOCATION {}", quote_string(&path)));
                let (name, spec, location) =
                    (table.sql_name(), row.text(2)?, location.unwrap_or_default());
                statement(
                    console,
                    &format!("ALTER TABLE {name} ADD PARTITION ({spec}){location}"),
                )?;
            }
        }
        if table.is_stored() {
            write_rows(connection, console, &table.sql_name())?;
        }
    }
    sound.iter().try_for_each(|view| write_view(console, view, &existing))?;
    statement(console, "COMMIT")?;
    for view in &broken {
        failure::warn(&format!(
            "the view {} cannot be created as things stand, so it follows the dump's COMMIT",
            view.sql_name()
        ));
        write_view(console, view, &existing)?;
    }
    if has_variables { statement(console, "RESET hive.variable.substitute") } else { Ok(()) }
}

fn write_view(console: &mut Console, view: &Object, databases: &HashSet<String>) -> Outcome {
    let Some(home) = view.home.as_deref().filter(|home| *home != "default") else {
        return statement(console, &view.definition);
    };
    // A view outlives the database that it was made from, which is then brought back just to make it again.
    let (is_gone, home) = (!databases.contains(home), quote_name(home));
    if is_gone {
        statement(console, &format!("CREATE DATABASE {home}"))?;
    }
    statement(console, &format!("USE {home}"))?;
    statement(console, &view.qualified_definition())?;
    statement(console, "USE `default`")?;
    if is_gone { statement(console, &format!("DROP DATABASE {home}")) } else { Ok(()) }
}

/// The views in an order in which they can be created, and those that cannot be. One may have been altered to read a
/// younger one, or have lost a table, so this rehearses the catalog in an empty database.
fn in_loading_order(shell: &Shell, wanted: Vec<Object>) -> Outcome<(Vec<Object>, Vec<Object>)> {
    if wanted.is_empty() {
        return Ok(Default::default());
    }
    let stage =
        OpenOptions::new().file_access(shell.options.file_access).open_in_memory()?.connect();
    stage.set("hive.variable.substitute", "false")?;
    for row in shell.connection().query("SELECT create_statement FROM sys.databases", ())? {
        stage.execute(&row?.text(0)?, ())?;
    }
    let (mut pending, mut made) = (objects(shell, &[])?, HashMap::new());
    pending.retain(|object| object.kind != "LOCAL TEMPORARY");
    loop {
        let before = pending.len();
        pending.retain(|object| {
            let home = quote_name(object.home.as_deref().unwrap_or("default"));
            let steps = [
                format!("CREATE DATABASE IF NOT EXISTS {home}"),
                format!("USE {home}"),
                object.qualified_definition(),
            ];
            let is_made = steps.iter().all(|sql| stage.execute(sql, ()).is_ok());
            made.extend(is_made.then(|| (object.sql_name(), made.len())));
            !is_made
        });
        if pending.len() == before {
            break;
        }
    }
    let (mut sound, broken): (Vec<_>, _) =
        wanted.into_iter().partition(|view| made.contains_key(&view.sql_name()));
    sound.sort_by_key(|view| made[&view.sql_name()]);
    Ok((sound, broken))
}

fn write_rows(connection: &Connection, console: &mut Console, table: &str) -> Outcome {
    let mut rows = connection.query(&format!("SELECT * FROM {table}"), ())?.peekable();
    while rows.peek().is_some() {
        let mut insert = format!("INSERT INTO {table} VALUES");
        for row in rows.by_ref().take(INSERT_ROWS) {
            let row = row?;
            let values = (0..row.columns().len())
                .map(|column| row.literal(column))
                .collect::<skep::Result<Vec<_>>>()?;
            insert += &format!("\n  ({}),", values.join(", "));
            if insert.len() > INSERT_BYTES {
                break;
            }
        }
        insert.pop();
        console.print_text(&(insert + ";"))?;
    }
    Ok(())
}
