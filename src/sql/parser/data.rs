//! Statements that read and change rows: queries, INSERT, UPDATE, DELETE, MERGE, COPY and LOAD
//! DATA.

use super::cursor::Parser;
use crate::base::dialect::Feature::{Extension, SinceHive4};
use crate::base::error::{Result, error};
use crate::sql::tokens::TokenKind;
use crate::sql::{
    Assignments, Body, ChangedTable, ConflictAction, Cte, DataStatement, DeleteStatement,
    FileFormat, FileOptions, FilePath, FileSystem, FromClause, Insert, InsertDestination, Merge,
    MergeAction, MergeClause, MergeRows, OnConflict, PartitionSpec, Query, Select, SelectItem,
    TableSource, Update, limits,
};

impl Parser<'_> {
    pub(super) fn data_statement(&mut self) -> Result<DataStatement> {
        if self.eat("copy") {
            let copy = self.copy();
            // No engine has this statement, so none refuses its syntax.
            self.features.clear();
            return copy;
        }
        if self.eat("load") {
            return self.load();
        }
        self.descend(limits::QUERY_LEVELS)?;
        let ctes = self.ctes()?;
        // Hive lets FROM come first, before a SELECT or before one or more INSERTs.
        let from = self.after("from", Self::relation)?;
        Ok(if self.eat("insert") {
            DataStatement::Insert(Box::new(self.insert(ctes, from)?))
        } else if from.is_some()
            || self.is("(")
            || matches!(self.word(0), "select" | "values" | "table")
            || self.is_map_or_reduce()
            || self.is_reshape_query()
        {
            DataStatement::Query(Box::new(self.query_after_ctes(ctes, from)?))
        } else if self.eat("update") {
            let target = self.target()?;
            let assignments = self.assignments(target.qualifier())?;
            self.note_if(self.is("from"), Extension("FROM in an UPDATE"));
            let from = self.after("from", Self::relation)?;
            let filter = self.after("where", Self::expression)?;
            let returning = self.returning()?;
            DataStatement::Update(Box::new(Update {
                ctes,
                target,
                assignments,
                from,
                filter,
                returning,
            }))
        } else if self.eat("delete") {
            self.expect("from")?;
            let target = self.target()?;
            self.note_if(self.is("using"), Extension("USING in a DELETE"));
            let using = self.after("using", Self::relation)?;
            let filter = self.after("where", Self::expression)?;
            let returning = self.returning()?;
            DataStatement::Delete(Box::new(DeleteStatement {
                ctes,
                target,
                using,
                filter,
                returning,
            }))
        } else if self.eat("merge") {
            DataStatement::Merge(Box::new(self.merge(ctes)?))
        } else {
            // These two were only peeked at, but the error should be able to suggest them too.
            self.tried.extend(["select", "values"]);
            return Err(self.expected("a statement"));
        })
    }

    fn insert(&mut self, ctes: Vec<Cte>, from: Option<Box<FromClause>>) -> Result<Insert> {
        let shorthand = self.conflict_shorthand()?;
        let mut branches = Vec::new();
        // Only a statement that begins with FROM can have more than one INSERT.
        while branches.is_empty() || (from.is_some() && self.eat("insert")) {
            let destination = self.destination()?;
            self.note_if(self.is("with"), SinceHive4("WITH after INSERT, and not before it"));
            let query = if from.is_some() { self.insert_branch()? } else { self.query()? };
            branches.push((destination, query));
        }
        let on_conflict = match (shorthand, &branches[..]) {
            (None, [(InsertDestination::Table { name, .. }, _)]) => self.on_conflict(&name.name)?,
            (shorthand, _) => shorthand,
        };
        let returning = if branches.len() == 1 { self.returning()? } else { Vec::new() };
        Ok(Insert { ctes, from, branches, on_conflict, returning })
    }

    /// SQLite's `OR IGNORE` or `OR REPLACE`, if that comes next.
    fn conflict_shorthand(&mut self) -> Result<Option<OnConflict>> {
        let position = self.position();
        if !self.is("or") {
            return Ok(None);
        }
        self.note(Extension("INSERT OR"));
        self.skip(1);
        let action = if self.eat("ignore") {
            ConflictAction::Nothing
        } else {
            self.expect("replace")?;
            ConflictAction::Replace
        };
        Ok(Some(OnConflict { columns: Vec::new(), action, position }))
    }

    /// `ON CONFLICT [(columns)] DO NOTHING | DO UPDATE SET ... [WHERE ...]`, if that comes next.
    fn on_conflict(&mut self, table: &str) -> Result<Option<OnConflict>> {
        let position = self.position();
        if !self.is("on conflict") {
            return Ok(None);
        }
        self.note(Extension("ON CONFLICT"));
        self.skip(2);
        let columns = self.optional_names()?;
        self.expect("do")?;
        let action = if self.eat("nothing") {
            ConflictAction::Nothing
        } else {
            self.expect("update")?;
            let assignments = self.assignments(table)?;
            ConflictAction::Update { assignments, filter: self.after("where", Self::expression)? }
        };
        Ok(Some(OnConflict { columns, action, position }))
    }

    /// The items after RETURNING, if that comes next.
    fn returning(&mut self) -> Result<Vec<SelectItem>> {
        self.note_if(self.is("returning"), Extension("RETURNING"));
        Ok(self.after("returning", |parser| parser.list(Self::select_item))?.unwrap_or_default())
    }

    /// A SELECT without FROM.
    fn insert_branch(&mut self) -> Result<Query> {
        let position = self.position();
        let mut select = Box::<Select>::default();
        self.select_list(&mut select)?;
        self.select_clauses(&mut select)?;
        let mut query = Query::new(Body::Select(select), position);
        self.ordering_and_limit(&mut query)?;
        Ok(query)
    }

    fn destination(&mut self) -> Result<InsertDestination> {
        let overwrite = self.eat("overwrite");
        if !overwrite {
            self.expect("into")?;
        } else if self.is("directory") || self.is("local directory") {
            let file_system = self.file_system();
            self.expect("directory")?;
            let path = self.path()?;
            let mut format = FileFormat::default();
            while self.file_format_clause(&mut format)? {}
            if self.is("using") {
                format = self.directory_format()?;
            }
            return Ok(InsertDestination::Directory { path, file_system, format });
        }
        self.note_if(overwrite && !self.is("table"), Extension("INSERT OVERWRITE without TABLE"));
        self.eat("table");
        let name = self.object_name()?;
        let partition = self.partition_spec()?;
        let if_not_exists = overwrite && self.eat("if not exists");
        // A parenthesis here may also begin the query, but only a list of columns has a comma or
        // its end after one word.
        let has_columns = self.is("(") && matches!(self.word(2), "," | ")") && self.word(1) != "(";
        self.note_if(overwrite && has_columns, Extension("a list of columns in INSERT OVERWRITE"));
        let columns = if has_columns { self.names()? } else { Vec::new() };
        let by_name = !has_columns && self.eat_feature("by name", Extension("INSERT BY NAME"));
        self.eat_feature("by position", Extension("INSERT BY POSITION"));
        Ok(InsertDestination::Table { name, overwrite, partition, if_not_exists, columns, by_name })
    }

    /// `PARTITION (a = 1, b)`, or nothing.
    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        if !self.eat("partition") {
            return Ok(Vec::new());
        }
        self.enclosed_list(|parser| Ok((parser.any_name()?, parser.after("=", Self::expression)?)))
    }

    fn target(&mut self) -> Result<ChangedTable> {
        Ok(ChangedTable { table: self.object_name()?, alias: self.alias()? })
    }

    /// `table` is what a column may be qualified by.
    fn assignments(&mut self, table: &str) -> Result<Assignments> {
        self.expect("set")?;
        self.list(|parser| {
            // Spark lets the column be written with its table.
            if parser.word(1) == "." && table == parser.peek(0).value {
                parser.note(Extension("a table before the column in SET"));
                parser.skip(2);
            }
            let column = parser.any_name()?;
            if parser.is(".") {
                let error = error!(
                    Syntax,
                    "SET takes the name of a whole column of the table that is changed"
                );
                return Err(error.at(column.position));
            }
            parser.expect("=")?;
            Ok((column, parser.expression()?))
        })
    }

    fn merge(&mut self, ctes: Vec<Cte>) -> Result<Merge> {
        self.expect("into")?;
        let target = self.target()?;
        self.expect("using")?;
        let source = FromClause { first: self.factor()?, steps: Vec::new() };
        self.expect("on")?;
        let on = self.expression()?;
        let mut clauses = Vec::new();
        while clauses.is_empty() || self.is("when") {
            self.expect("when")?;
            let rows = self.merge_rows()?;
            let condition = self.after("and", Self::expression)?;
            self.expect("then")?;
            clauses.push(MergeClause {
                rows,
                condition,
                action: self.merge_action(rows, &target)?,
            });
        }
        Ok(Merge { ctes, target, source, on, clauses, returning: self.returning()? })
    }

    fn merge_rows(&mut self) -> Result<MergeRows> {
        if !self.eat("not") {
            return self.expect("matched").map(|()| MergeRows::Matched);
        }
        self.expect("matched")?;
        self.note_if(self.is("by"), Extension("NOT MATCHED BY"));
        if self.eat("by source") {
            return Ok(MergeRows::OnlyInTarget);
        }
        self.eat("by target");
        Ok(MergeRows::OnlyInSource)
    }

    fn merge_action(&mut self, rows: MergeRows, target: &ChangedTable) -> Result<MergeAction> {
        let position = self.position();
        let star = if rows == MergeRows::Matched { "update set *" } else { "insert *" };
        if rows != MergeRows::OnlyInTarget && self.is(star) {
            self.note_if(true, Extension("a star in MERGE"));
            self.eat(star);
            return Ok(MergeAction::TakeAll(position));
        }
        if rows != MergeRows::OnlyInSource {
            if self.eat("delete") {
                return Ok(MergeAction::Delete);
            }
            self.expect("update")?;
            return self.assignments(target.qualifier()).map(MergeAction::Update);
        }
        self.expect("insert")?;
        let columns = self.optional_names()?;
        let position = self.position();
        self.expect("values")?;
        Ok(MergeAction::Insert { columns, values: self.enclosed(Self::expressions)?, position })
    }

    fn copy(&mut self) -> Result<DataStatement> {
        let query = if self.is("(") {
            self.subquery()?
        } else {
            let table = self.object_name()?;
            let columns = self.optional_names()?;
            if self.eat("from") {
                let path = self.path_or("stdin")?;
                let options = self.file_options()?;
                return Ok(DataStatement::CopyFrom { table, columns, path, options });
            }
            let position = table.position;
            Box::new(Query::reading(TableSource::Table(table), columns, position))
        };
        self.expect("to")?;
        Ok(DataStatement::CopyTo {
            query,
            path: self.path_or("stdout")?,
            options: self.file_options()?,
        })
    }

    /// A path, or the keyword `stream`, which is STDIN or STDOUT.
    fn path_or(&mut self, stream: &'static str) -> Result<FilePath> {
        let position = self.position();
        if self.eat(stream) {
            Ok(FilePath { text: format!("/dev/{stream}"), position })
        } else {
            self.path()
        }
    }

    /// `[WITH] (FORMAT csv, HEADER, DELIMITER = ';')`
    fn file_options(&mut self) -> Result<FileOptions> {
        if !self.eat("with") && !self.is("(") {
            return Ok(Vec::new());
        }
        Ok(self.enclosed_list(Self::file_option)?.concat())
    }

    /// One option, as pairs of name and value. A list gives one pair for each item, and each item
    /// of `{'a': 'int'}` becomes `a int`.
    pub(super) fn file_option(&mut self) -> Result<FileOptions> {
        let name = self.any_word()?.text;
        self.eat_any(&["=", "=>", ":="]);
        let close = match self.word(0) {
            "(" => ")",
            "[" => "]",
            "{" => "}",
            "," | ")" => return Ok(vec![(name, "true".into())]),
            _ => return Ok(vec![(name, self.option_item()?)]),
        };
        self.skip(1);
        let options = self.list(|parser| {
            let mut item = parser.option_item()?;
            if close == "}" && parser.eat(":") {
                item = format!("{item} {}", parser.option_item()?);
            }
            Ok((name.clone(), item))
        })?;
        self.expect(close)?;
        Ok(options)
    }

    fn option_item(&mut self) -> Result<String> {
        match self.kind() {
            TokenKind::Word
            | TokenKind::QuotedName
            | TokenKind::Number
            | TokenKind::String
            | TokenKind::DoubleQuoted => Ok(self.take()),
            _ if self.is("-") && self.peek(1).kind == TokenKind::Number => {
                let sign = self.take();
                let digits = self.take();
                Ok(sign + &digits)
            }
            _ => Err(self.expected("the option's value")),
        }
    }

    /// `[LOCAL]`
    fn file_system(&mut self) -> FileSystem {
        if self.eat("local") { FileSystem::Local } else { FileSystem::Cluster }
    }

    fn load(&mut self) -> Result<DataStatement> {
        self.expect("data")?;
        let file_system = self.file_system();
        self.expect("inpath")?;
        let path = self.path()?;
        let overwrite = self.eat("overwrite");
        self.expect("into table")?;
        let table = self.object_name()?;
        let partition = self.partition_spec()?;
        self.refuse(&["inputformat"])?;
        Ok(DataStatement::Load { path, file_system, overwrite, table, partition })
    }
}
