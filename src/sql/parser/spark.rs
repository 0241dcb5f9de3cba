//! Spark's own statements and clauses, in terms of those that skep has.

use super::collections::string_literal;
use super::cursor::Parser;
use crate::base::dialect::Feature::Extension;
use crate::base::error::{Position, Result, error};
use crate::sql::tokens::TokenKind;
use crate::sql::{
    AlterAction, CreateTable, CreateView, FileFormat, FileOptions, FilePath, GLOBAL_TEMP, Name,
    ObjectKind, ObjectName, PROVIDER, Properties, Query, Statement, TableSource, quote_string,
};

/// The formats whose files a query can read.
const READ_FORMATS: [&str; 5] = ["parquet", "orc", "avro", "json", "csv"];

/// These keep a log beside their files, which skep neither reads nor writes. Such a table is kept
/// in the database file.
const TABLE_FORMATS: [&str; 4] = ["delta", "iceberg", "hudi", "paimon"];

/// The options that change neither the rows that are read nor those that are written.
const HARMLESS_OPTIONS: [&str; 5] =
    ["compression", "mergeschema", "multiline", "inferschema", "codec"];

/// Spark's options for CSV: each with its name for `read_csv`, and for Hive's SerDe.
const CSV_OPTIONS: [(&str, &str, &str); 4] = [
    ("sep", "delimiter", "separatorChar"),
    ("delimiter", "delimiter", "separatorChar"),
    ("quote", "quote", "quoteChar"),
    ("escape", "escape", "escapeChar"),
];

/// `USING format [OPTIONS (...)]`. The options' names are in lower case.
struct DataSource {
    format: String,
    options: Properties,
    position: Position,
}

impl DataSource {
    fn is_on(&self, option: &str) -> bool {
        self.options.get(option).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Fails for an option that would be ignored, though it changes the rows.
    fn check_options(&self) -> Result<()> {
        let is_csv = self.format == "csv";
        let is_known = |name: &str| {
            let is_of_csv =
                name == "header" || CSV_OPTIONS.iter().any(|(known, ..)| *known == name);
            name == "path" || HARMLESS_OPTIONS.contains(&name) || is_csv && is_of_csv
        };
        match self.options.keys().find(|name| !is_known(name)) {
            Some(name) => {
                let error =
                    error!(Unsupported, "the option {name} of {} is not supported", self.format);
                Err(error.at(self.position))
            }
            None => Ok(()),
        }
    }

    /// The options with which `read_FORMAT` reads as Spark does.
    fn read_options(&self) -> FileOptions {
        if self.format != "csv" {
            return Vec::new();
        }
        let mut options = Properties::from([
            ("header".into(), self.is_on("header").to_string()),
            ("all_text".into(), (!self.is_on("inferschema")).to_string()),
            ("delimiter".into(), ",".into()),
        ]);
        for (spark, own, _) in CSV_OPTIONS {
            options.extend(self.options.get(spark).map(|value| (own.into(), value.clone())));
        }
        options.into_iter().collect()
    }

    fn file_format(&self) -> Result<FileFormat> {
        let stored_as =
            |name: &str| FileFormat { stored_as: Some(name.into()), ..FileFormat::default() };
        Ok(match self.format.as_str() {
            name @ ("parquet" | "orc" | "avro") => stored_as(name),
            "json" | "jsonfile" => stored_as("jsonfile"),
            "text" | "textfile" | "hive" => FileFormat::default(),
            name @ ("sequencefile" | "rcfile") => stored_as(name),
            name if TABLE_FORMATS.contains(&name) => stored_as("parquet"),
            "csv" => {
                let given = |(spark, _, key): (&str, &str, &str)| {
                    Some((key.into(), self.options.get(spark)?.clone()))
                };
                FileFormat {
                    serde: Some("org.apache.hadoop.hive.serde2.OpenCSVSerde".into()),
                    properties: CSV_OPTIONS.into_iter().filter_map(given).collect(),
                    stored_as: None,
                }
            }
            other => {
                return Err(
                    error!(Unsupported, "the format {other} is not supported").at(self.position)
                );
            }
        })
    }
}

impl Parser<'_> {
    fn data_source(&mut self) -> Result<DataSource> {
        self.note(Extension("USING for STORED AS"));
        self.expect("using")?;
        let position = self.position();
        // A format may be named by its package, as `org.apache.spark.sql.parquet` is.
        let mut format = self.any_word()?.text;
        while self.eat(".") {
            format = self.any_word()?.text;
        }
        let options = self.properties_after("options")?;
        let options = options.into_iter().map(|(name, value)| (name.to_lowercase(), value));
        Ok(DataSource { format, options: options.collect(), position })
    }

    /// The USING of a CREATE TABLE. Returns whether a LOCATION makes the table external.
    pub(super) fn table_source(&mut self, table: &mut CreateTable) -> Result<bool> {
        let source = self.data_source()?;
        table.file_format = source.file_format()?;
        table.names_format = true;
        if source.format != "hive" {
            table.properties.insert(PROVIDER.into(), source.format.clone());
        }
        if source.is_on("header") {
            table.properties.insert("skip.header.line.count".into(), "1".into());
        }
        if let Some(path) = source.options.get("path") {
            table.location = Some(FilePath { text: path.clone(), position: source.position });
        }
        if TABLE_FORMATS.contains(&&*source.format) {
            return Ok(false);
        }
        source.check_options().map(|()| true)
    }

    /// The USING of an INSERT OVERWRITE DIRECTORY.
    pub(super) fn directory_format(&mut self) -> Result<FileFormat> {
        let source = self.data_source()?;
        source.check_options()?;
        if source.is_on("header") {
            let error = error!(Unsupported, "a directory of CSV files cannot have headers");
            return Err(error
                .with_hint("COPY (query) TO 'file.csv' writes one")
                .at(source.position));
        }
        source.file_format()
    }

    /// ``parquet.`path` ``, if that comes next. No table's name has a slash or a point.
    pub(super) fn file_by_format(&mut self) -> Option<TableSource> {
        let path = self.peek(2);
        let is_path = path.kind == TokenKind::QuotedName && path.value.contains(['/', '.']);
        if !is_path || self.word(1) != "." || !READ_FORMATS.contains(&self.word(0)) {
            return None;
        }
        self.note(Extension("a file after its format"));
        let position = self.position();
        let source = DataSource { format: self.take(), options: Properties::new(), position };
        self.skip(1);
        Some(TableSource::Function {
            name: Name { text: format!("read_{}", source.format), position },
            args: vec![string_literal(Name { text: self.take(), position })],
            options: source.read_options(),
        })
    }

    /// The rest of `CREATE [OR REPLACE] [GLOBAL] TEMPORARY VIEW`, if that is what this is.
    pub(super) fn temporary_view(&mut self, or_replace: bool) -> Result<Option<Statement>> {
        let is_global = self.eat_any(&["global temporary view", "global temp view"]);
        if !is_global && !self.eat_any(&["temporary view", "temp view"]) {
            return Ok(None);
        }
        self.note(Extension("a temporary view"));
        let if_not_exists = self.eat("if not exists");
        let Name { text, position } = self.name()?;
        let name =
            ObjectName { database: is_global.then(|| GLOBAL_TEMP.into()), name: text, position };
        let view =
            if self.is("using") { self.view_of_files(name)? } else { self.view_definition(name)? };
        Ok(Some(Statement::CreateTemporaryView(Box::new(CreateView {
            or_replace,
            if_not_exists,
            ..view
        }))))
    }

    /// `USING format OPTIONS (path '...')`, as the query that reads those files.
    fn view_of_files(&mut self, name: ObjectName) -> Result<CreateView> {
        let source = self.data_source()?;
        source.check_options()?;
        let path = source.options.get("path").filter(|_| READ_FORMATS.contains(&&*source.format));
        let Some(path) = path else {
            let error = error!(
                Invalid,
                "a view needs the option path, and one of {}",
                READ_FORMATS.join(", ")
            );
            return Err(error.at(source.position));
        };
        let option =
            |(name, value): (String, String)| format!(", {name} = {}", quote_string(&value));
        let options: String = source.read_options().into_iter().map(option).collect();
        let text =
            format!("AS SELECT * FROM read_{}({}{options})", source.format, quote_string(path));
        Parser::new(&text, source.position)?.view_definition(name)
    }

    /// The rest of `CACHE [LAZY] TABLE name [OPTIONS (...)] [[AS] query]`.
    pub(super) fn cache(&mut self) -> Result<Statement> {
        self.note(Extension("CACHE"));
        self.eat("lazy");
        self.expect("table")?;
        let name = self.object_name()?;
        self.properties_after("options")?;
        if !self.eat("as") && !self.is_query() && !self.is("(") {
            return Ok(Statement::Caching(Some(name)));
        }
        let query: Option<Query> = Some(self.query()?);
        Ok(Statement::CreateTable(Box::new(CreateTable {
            temporary: true,
            query,
            ..CreateTable::named(name)
        })))
    }

    /// The rest of `UNCACHE TABLE [IF EXISTS] name`.
    pub(super) fn uncache(&mut self) -> Result<Statement> {
        self.note(Extension("UNCACHE"));
        self.expect("table")?;
        let may_be_missing = self.eat("if exists");
        Ok(Statement::Caching(Some(self.object_name()?).filter(|_| !may_be_missing)))
    }

    /// The rest of a REFRESH. Files are listed anew for each statement, so only a materialized
    /// view has anything to refresh.
    pub(super) fn refresh(&mut self) -> Result<Statement> {
        self.note(Extension("REFRESH"));
        if self.eat("materialized view") {
            let name = self.object_name()?;
            let kind = ObjectKind::MaterializedView;
            return Ok(Statement::Alter {
                name,
                kind,
                partition: Vec::new(),
                action: AlterAction::Rebuild,
            });
        }
        if self.is_string() || self.is("function") {
            self.skip_rest();
            return Ok(Statement::Caching(None));
        }
        self.eat("table");
        self.object_name().map(|name| Statement::Caching(Some(name)))
    }
}
