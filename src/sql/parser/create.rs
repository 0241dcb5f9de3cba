//! CREATE DATABASE, TABLE and VIEW, with the clauses that ALTER shares.

use super::call;
use super::cursor::Parser;
use super::expression::Precedence;
use crate::base::dialect::Feature::{Extension, SinceHive4};
use crate::base::error::{Result, error};
use crate::sql::tokens::TokenKind;
use crate::sql::{
    Clustering, ColumnDefinition, CreateTable, CreateView, FileFormat, Name, ObjectName,
    Properties, SkewedBy, Statement, class_name, limits,
};

/// The first word of each clause of CREATE TABLE, in the order that Hive needs.
const CLAUSE_ORDER: [&str; 9] = [
    "COMMENT",
    "PARTITIONED",
    "CLUSTERED",
    "SORTED",
    "SKEWED",
    "ROW",
    "STORED",
    "LOCATION",
    "TBLPROPERTIES",
];

/// The options of `ROW FORMAT DELIMITED`, and Hive's key for each.
const DELIMITERS: [(&str, &str); 6] = [
    ("fields terminated by", "field.delim"),
    ("escaped by", "escape.delim"),
    ("collection items terminated by", "collection.delim"),
    ("map keys terminated by", "mapkey.delim"),
    ("lines terminated by", "line.delim"),
    ("null defined as", "serialization.null.format"),
];

const ICEBERG_HANDLER: &str = "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler";

/// The names after `STORED AS`.
const FORMATS: [&str; 7] =
    ["textfile", "orc", "parquet", "sequencefile", "rcfile", "avro", "jsonfile"];

/// The classes of input formats, without their packages, each with its name after `STORED AS`.
const INPUT_FORMATS: [(&str, &str); 12] = [
    ("TextInputFormat", "textfile"),
    ("CombineTextInputFormat", "textfile"),
    ("DeprecatedLzoTextInputFormat", "textfile"),
    ("LzoTextInputFormat", "textfile"),
    ("OrcInputFormat", "orc"),
    ("MapredParquetInputFormat", "parquet"),
    ("DeprecatedParquetInputFormat", "parquet"),
    ("ParquetInputFormat", "parquet"),
    ("SequenceFileInputFormat", "sequencefile"),
    ("RCFileInputFormat", "rcfile"),
    ("AvroContainerInputFormat", "avro"),
    ("AvroInputFormat", "avro"),
];

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        if self.eat_any(&["database", "schema", "namespace"]) {
            return self.create_database();
        }
        if self.eat("materialized view") {
            return self.create_materialized_view();
        }
        self.refuse(&["or replace materialized view"])?;
        let or_replace = self.eat("or replace");
        let instead = "write ALTER TABLE name ADD UNIQUE (columns)";
        self.refuse(&["unique index"]).map_err(|error| error.with_hint(instead))?;
        if let Some(view) = self.temporary_view(or_replace)? {
            return Ok(view);
        }
        if let Some(routine) = self.create_routine(or_replace)? {
            return Ok(routine);
        }
        if self.eat("view") {
            let if_not_exists = self.eat("if not exists");
            let name = self.object_name()?;
            let view = CreateView { or_replace, if_not_exists, ..self.view_definition(name)? };
            return Ok(Statement::CreateView(Box::new(view)));
        }
        let temporary = self.eat("temporary") || self.eat_feature("temp", Extension("TEMP"));
        let external = !self.eat_any(&["transactional", "managed"]) && self.eat("external");
        self.expect("table")?;
        let if_not_exists = self.eat("if not exists");
        let name = self.object_name()?;
        let mut table = CreateTable {
            or_replace,
            if_not_exists,
            temporary,
            external,
            ..CreateTable::named(name)
        };
        self.note_if(or_replace, Extension("CREATE OR REPLACE TABLE"));
        self.table_definition(&mut table)?;
        self.note_table_features(&table);
        Ok(Statement::CreateTable(Box::new(table)))
    }

    fn note_table_features(&mut self, table: &CreateTable) {
        let is_plain = table.name.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        self.note_if(!is_plain, SinceHive4("a table's name of more than letters, digits and _"));
        let has_mark = table.columns.iter().any(|column| column.name.text.contains(['.', ':']));
        self.note_if(has_mark, Extension("a column's name with . or :"));
        let is_json = table.file_format.stored_as.as_deref() == Some("jsonfile");
        self.note_if(is_json, SinceHive4("STORED AS JSONFILE"));
        let line_end = table.file_format.properties.get("line.delim");
        let is_usual = line_end.is_none_or(|text| matches!(&**text, "\n" | "10"));
        self.note_if(!is_usual, Extension("LINES TERMINATED BY anything but '\\n'"));
        let has_query = table.query.is_some();
        let has_columns = !table.columns.is_empty() || !table.partition_columns.is_empty();
        self.note_if(has_query && has_columns, Extension("columns with types before AS SELECT"));
        self.note_if(has_query && table.external, SinceHive4("an EXTERNAL table with AS SELECT"));
        self.note_if(!table.partition_names.is_empty(), SinceHive4("PARTITIONED BY without types"));
        let is_partitioned = !table.partition_columns.is_empty();
        self.note_if(
            table.temporary && is_partitioned,
            SinceHive4("a temporary table's partitions"),
        );
        let is_constrained =
            |column: &ColumnDefinition| column.not_null || column.default.is_some();
        self.note_if(table.columns.iter().any(is_constrained), SinceHive4("NOT NULL or DEFAULT"));
    }

    fn create_database(&mut self) -> Result<Statement> {
        let if_not_exists = self.eat("if not exists");
        let name = self.name()?;
        let comment = self.after("comment", Self::string)?;
        // Managed tables are in the database file, wherever Hive would have put them.
        self.after("location", Self::string)?;
        self.after("managedlocation", Self::string)?;
        let properties = self.properties_after("with dbproperties")?;
        Ok(Statement::CreateDatabase { name, if_not_exists, comment, properties })
    }

    /// All that follows a view's name. The caller sets the flags that come before the name.
    pub(super) fn view_definition(&mut self, name: ObjectName) -> Result<CreateView> {
        let column =
            |parser: &mut Self| Ok((parser.any_name()?, parser.after("comment", Self::string)?));
        let columns = if self.is("(") { self.enclosed_list(column)? } else { Vec::new() };
        let comment = self.after("comment", Self::string)?;
        // A view's partitions are only labels in Hive's metastore, and change no answer.
        self.after("partitioned on", Self::names)?;
        let properties = self.properties_after("tblproperties")?;
        self.expect("as")?;
        let sql_start = self.peek(0).start;
        let (query, sql) = self.with_text(Self::query)?;
        Ok(CreateView {
            name,
            or_replace: false,
            if_not_exists: false,
            must_exist: false,
            columns,
            comment,
            properties,
            query,
            sql,
            sql_start,
        })
    }

    fn table_definition(&mut self, table: &mut CreateTable) -> Result<()> {
        if self.eat("like") {
            table.like = Some(self.object_name()?);
        } else if self.is("(") {
            self.enclosed_list(|parser| {
                match parser.table_constraint()? {
                    Some(constraint) => table.constraints.push(constraint),
                    None => table.columns.push(parser.column_definition()?),
                }
                Ok(())
            })?;
        }
        // Hive wants the clauses in one order. Here any order will do, but each may come once.
        let mut seen = Vec::new();
        let mut is_in_files = false;
        loop {
            let position = self.position();
            let clause = self.word(0).to_uppercase();
            if self.is("using") {
                is_in_files = self.table_source(table)?;
            } else if !self.table_clause(table)? {
                break;
            }
            if seen.contains(&clause) {
                return Err(error!(Syntax, "the table has a second {clause} clause").at(position));
            }
            let place = |clause: &String| CLAUSE_ORDER.iter().position(|known| known == clause);
            let is_out_of_order = seen.last().is_some_and(|last| place(last) > place(&clause));
            self.note_if(is_out_of_order, Extension("a table's clauses in this order"));
            seen.push(clause);
        }
        table.external |= is_in_files && table.location.is_some();
        self.note_if(self.is_query(), Extension("a table's query without AS"));
        if table.like.is_none() && (self.eat("as") || self.is_query()) {
            table.query = Some(self.query()?);
        }
        Ok(())
    }

    /// Reads one clause, if one comes next.
    fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        if self.eat("comment") {
            table.comment = Some(self.string()?);
        } else if self.eat("partitioned") {
            self.expect("by")?;
            self.refuse(&["spec"])?;
            // A comma or a parenthesis just after the first name means that there are no types.
            if matches!(self.word(2), "," | ")") {
                table.partition_names = self.names()?;
            } else {
                table.partition_columns = self.enclosed_list(Self::column_definition)?;
            }
        } else if table.clustering.is_none() && (self.is("clustered") || self.is("sorted")) {
            table.clustering = Some(self.clustering()?);
        } else if self.eat("skewed") {
            table.skew = Some(self.skewed_by()?);
        } else if self.eat("location") {
            table.location = Some(self.path()?);
        } else if self.eat("tblproperties") {
            table.properties.extend(self.properties()?);
        } else {
            // These two were only peeked at, but an error should be able to suggest them too.
            self.tried.extend(["clustered", "sorted"]);
            table.names_format |= self.is("stored");
            return self.file_format_clause(&mut table.file_format);
        }
        Ok(true)
    }

    /// `name type [constraints]`
    pub(super) fn column_definition(&mut self) -> Result<ColumnDefinition> {
        let mut column = ColumnDefinition {
            name: self.any_name()?,
            data_type: self.data_type()?,
            not_null: false,
            default: None,
            comment: None,
            constraints: Vec::new(),
        };
        loop {
            let name = self.after("constraint", Self::name)?;
            if self.eat("comment") {
                column.comment = Some(self.string()?);
            } else if self.eat("not null") {
                column.not_null = self.enablement().unwrap_or(true);
            } else if self.eat("default") {
                let default =
                    self.with_text(|parser| parser.expression_above(Precedence::Comparison))?;
                column.default = self.enablement().unwrap_or(true).then_some(default);
            } else if let Some(constraint) = self.constraint(name, Some(&column.name))? {
                column.constraints.push(constraint);
            } else if !self.eat("null") {
                return Ok(column);
            }
        }
    }

    /// `[CLUSTERED BY (...)] [SORTED BY (...)]`, and after CLUSTERED BY, `INTO n BUCKETS`.
    pub(super) fn clustering(&mut self) -> Result<Clustering> {
        let mut clustering = Clustering::default();
        if self.eat("clustered") {
            self.expect("by")?;
            clustering.columns = self.names()?;
        }
        if self.eat("sorted") {
            self.expect("by")?;
            clustering.sorted_by = self.sort_columns()?;
        }
        if !clustering.columns.is_empty() {
            self.expect("into")?;
            clustering.buckets = self.count(1, limits::BUCKETS)? as u32;
            self.expect("buckets")?;
        }
        Ok(clustering)
    }

    /// Each column, and whether it descends.
    pub(super) fn sort_columns(&mut self) -> Result<Vec<(Name, bool)>> {
        self.enclosed_list(|parser| {
            let name = parser.any_name()?;
            let descending = parser.eat_opposite("asc", "desc");
            // Stored rows have NULL as the least value, so only a clause that says so is allowed.
            parser.eat(if descending { "nulls last" } else { "nulls first" });
            if parser.is("nulls") {
                return Err(parser.unsupported("storing NULL as the greatest value"));
            }
            Ok((name, descending))
        })
    }

    pub(super) fn skewed_by(&mut self) -> Result<SkewedBy> {
        self.expect("by")?;
        let columns = self.names()?;
        self.expect("on")?;
        let values =
            self.enclosed_list(|parser| Ok(call::flattened(vec![parser.expression()?])))?;
        self.eat("stored as directories");
        Ok(SkewedBy { columns, values })
    }

    /// Reads `ROW FORMAT` or `STORED AS`, if one comes next.
    pub(super) fn file_format_clause(&mut self, format: &mut FileFormat) -> Result<bool> {
        if self.eat("stored by") {
            // Hive 4 knows Iceberg by a short name.
            let is_iceberg = self.eat("iceberg");
            let class = if is_iceberg { ICEBERG_HANDLER.into() } else { self.string()? };
            format.serde = Some(class);
            format.properties = self.properties_after("with serdeproperties")?;
            if self.eat("stored as") {
                format.stored_as = self.stored_as()?;
            }
        } else if self.eat("stored") {
            self.expect("as")?;
            format.stored_as = self.stored_as()?;
        } else if self.eat("row format serde") {
            format.serde = Some(self.string()?);
            format.properties = self.properties_after("with serdeproperties")?;
        } else if self.eat("row") {
            self.expect("format delimited")?;
            // An option is told by its first word, so that a mistake in the others is pointed out.
            let begins_with = |words: &str, word: &str| words.split(' ').next() == Some(word);
            let mut last_place = 0;
            while let Some(place) =
                DELIMITERS.iter().position(|(words, _)| begins_with(words, self.word(0)))
            {
                self.note_if(place < last_place, Extension("delimiters in this order"));
                last_place = place;
                let (words, key) = DELIMITERS[place];
                self.expect(words)?;
                format.properties.insert(key.into(), self.string()?);
            }
            format.properties.extend(self.properties_after("with serdeproperties")?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The value for [`FileFormat::stored_as`].
    pub(super) fn stored_as(&mut self) -> Result<Option<String>> {
        let name = if self.eat("inputformat") {
            let class = self.string()?;
            self.expect("outputformat")?;
            self.string()?;
            match INPUT_FORMATS.into_iter().find(|(known, _)| *known == class_name(&class)) {
                Some((_, name)) => name,
                None => return Ok(Some(class)),
            }
        } else if self.eat("orcfile") {
            "orc"
        } else if self.eat("parquetfile") {
            "parquet"
        } else {
            let found = FORMATS.into_iter().find(|name| self.eat(name));
            found.ok_or_else(|| self.expected("a file format"))?
        };
        Ok((name != "textfile").then(|| name.into()))
    }

    /// The properties that follow `words`, or none if those do not come next.
    pub(super) fn properties_after(&mut self, words: &'static str) -> Result<Properties> {
        Ok(self.after(words, Self::properties)?.unwrap_or_default())
    }

    /// `('key' = 'value', ...)`. A value that is a number or a word needs no quotes.
    pub(super) fn properties(&mut self) -> Result<Properties> {
        let pairs = self.enclosed_list(|parser| {
            // Spark needs neither the quotes around a key nor the equals sign.
            let is_hives = parser.is_string() && parser.word(1) == "=";
            parser.note_if(!is_hives, Extension("a property that is not 'key' = value"));
            let key = parser.property_key()?;
            parser.eat("=");
            let is_bare = matches!(parser.kind(), TokenKind::Number | TokenKind::Word);
            Ok((key, if is_bare { parser.take() } else { parser.string()? }))
        })?;
        Ok(pairs.into_iter().collect())
    }

    /// One string, or words with points between them.
    fn property_key(&mut self) -> Result<String> {
        if self.is_string() {
            return Ok(self.take());
        }
        let start = self.peek(0).start;
        self.any_word()?;
        while self.eat(".") {
            self.any_word()?;
        }
        Ok(self.text[self.span_from(start)].replace('`', ""))
    }
}
