//! `.tables`, `.schema` and `.dump`: what the system tables say of the catalog, and SQL that recreates it.

use std::io::Write;

use skep::{Connection, quote_name, quote_string};

use super::console::{Console, escape_controls};
use super::{Failure, Outcome, Shell, editor};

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
    let mut objects =
        shell.connection().query(OBJECTS, ())?.map(|row| object(row?)).collect::<skep::Result<Vec<_>>>()?;
    let mut wanted = Vec::new();
    for name in names {
        // This fails as SQL would, with the nearest name for a hint.
        shell
            .connection()
            .execute(&format!("SHOW TBLPROPERTIES {name}"), ())
            .map_err(|e| Failure::from(e).without_position())?;
        let parts: Vec<_> = [shell.current_database()?].into_iter().chain(editor::words(name)).collect();
        wanted.push(parts[parts.len().saturating_sub(2)..].to_vec());
    }
    objects
        .retain(|object| names.is_empty() || wanted.iter().any(|parts| *parts == [&*object.database, &*object.name]));
    Ok(objects)
}

pub fn tables(shell: &mut Shell, pattern: &str) -> Outcome {
    let current = shell.current_database()?;
    let databases = shell.connection().query("SHOW DATABASES", ())?.map(|row| row?.get(0));
    for database in databases.collect::<skep::Result<Vec<String>>>()? {
        let prefix = if database == current { String::new() } else { quote_name(&database) + "." };
        let sql = format!("SHOW TABLES IN {} LIKE {}", quote_name(&database), quote_string(pattern));
        for row in shell.connection().query(&sql, ())? {
            writeln!(shell.console, "{}", escape_controls(&format!("{prefix}{}", quote_name(&row?.text(0)?))))?;
        }
    }
    Ok(())
}

pub fn schema(shell: &mut Shell, names: &[&str]) -> Outcome {
    objects(shell, names)?.iter().try_for_each(|object| statement(&mut shell.console, &object.definition))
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
        objects.retain(|object| object.kind != "LOCAL TEMPORARY" || !names.is_empty());
        let (connection, console) = shell.connection_and_console();
        write_dump(connection, console, objects, names.is_empty())
    });
    if begins && shell.connection().in_transaction() {
        shell.connection().execute("ROLLBACK", ())?;
    }
    outcome
}

fn write_dump(connection: &Connection, console: &mut Console, objects: Vec<Object>, is_whole: bool) -> Outcome {
    statement(console, "BEGIN")?;
    for row in connection.query("SELECT name, create_statement FROM sys.databases WHERE name <> 'default'", ())? {
        let row = row?;
        let name: String = row.get(0)?;
        if is_whole || objects.iter().any(|object| object.database == name) {
            statement(console, &row.text(1)?)?;
        }
    }
    let unfilled = "SELECT table_schema, table_name, partition_spec, location FROM sys.partitions \
                    WHERE row_count = 0 AND partition_spec <> ''";
    let unfilled = connection.query(unfilled, ())?.collect::<skep::Result<Vec<_>>>()?;
    let (mut views, tables): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| object.home.is_some());
    for table in &tables {
        statement(console, &table.definition)?;
        for row in &unfilled {
            if row.text(0)? == table.database && row.text(1)? == table.name {
                let location = row.get::<Option<String>>(3)?.map(|path| format!(" LOCATION {}", quote_string(&path)));
                let (name, spec, location) = (table.sql_name(), row.text(2)?, location.unwrap_or_default());
                statement(console, &format!("ALTER TABLE {name} ADD PARTITION ({spec}){location}"))?;
            }
        }
        if table.is_stored() {
            write_rows(connection, console, &table.sql_name())?;
        }
    }
    while !views.is_empty() {
        let view = views.remove(next_view(&views));
        match view.home.as_deref().filter(|home| *home != "default") {
            None => statement(console, &view.definition)?,
            Some(home) => {
                statement(console, &format!("USE {}", quote_name(home)))?;
                let qualified =
                    view.definition.replacen("VIEW ", "VIEW `default`.", usize::from(view.database == "default"));
                statement(console, &qualified)?;
                statement(console, "USE `default`")?;
            }
        }
    }
    statement(console, "COMMIT")
}

/// The oldest view that reads none of the others. One may have been altered to read a younger one.
fn next_view(views: &[Object]) -> usize {
    let is_free = |view: &Object, must_follow_from: bool| {
        let words: Vec<_> = editor::words(&view.definition).collect();
        let names = |pair: &[String], other: &Object| {
            pair[1] == other.name && (!must_follow_from || ["from", "join", &other.database].contains(&&*pair[0]))
        };
        !words.windows(2).any(|pair| views.iter().any(|other| other.name != view.name && names(pair, other)))
    };
    // A column may share a view's name, and so make it seem that two views read each other.
    let oldest_free = |must_follow_from| views.iter().position(|view| is_free(view, must_follow_from));
    oldest_free(false).or_else(|| oldest_free(true)).unwrap_or(0)
}

fn write_rows(connection: &Connection, console: &mut Console, table: &str) -> Outcome {
    let mut rows = connection.query(&format!("SELECT * FROM {table}"), ())?.peekable();
    while rows.peek().is_some() {
        let mut insert = format!("INSERT INTO {table} VALUES");
        for row in rows.by_ref().take(INSERT_ROWS) {
            let row = row?;
            let values =
                (0..row.columns().len()).map(|column| row.literal(column)).collect::<skep::Result<Vec<_>>>()?;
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
