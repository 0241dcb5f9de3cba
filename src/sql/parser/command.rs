//! Tells statements apart by their first words, and reads the short ones.

use super::cursor::Parser;
use crate::base::dialect::Feature::SinceHive4;
use crate::base::error::{Result, error};
use crate::sql::tokens::TokenKind;
use crate::sql::{
    Describe, DescribeForm, Name, ObjectKind, ObjectName, PartitionSpec, Query, Show, Statement,
};

/// The first words of the statements about what only a cluster has: users, indexes, compactors and
/// a function registry that can be out of date.
const CLUSTER_ONLY: [&str; 23] = [
    "abort transactions",
    "alter index",
    "create index",
    "create role",
    "drop index",
    "drop role",
    "grant",
    "lock database",
    "lock schema",
    "reload",
    "revoke",
    "show compactions",
    "show current roles",
    "show formatted index",
    "show formatted indexes",
    "show grant",
    "show index",
    "show indexes",
    "show principals",
    "show role",
    "show roles",
    "unlock database",
    "unlock schema",
];

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        self.refuse(&["savepoint", "source"])?;
        if let Some(statement) = self.cluster_only(&CLUSTER_ONLY) {
            return Ok(statement);
        }
        // Each statement's first words, and the rule that reads the rest of it.
        type Rule<'a> = fn(&mut Parser<'a>) -> Result<Statement>;
        let statements: [(&[&str], Rule); 24] = [
            (&["create"], Self::create),
            (&["alter"], Self::alter),
            (&["drop"], Self::drop),
            (&["explain"], Self::explain),
            (&["show conf"], |parser| Ok(Statement::ShowSetting(Some(parser.string()?)))),
            (&["show"], |parser| parser.show().map(Statement::Show)),
            (&["describe", "desc"], |parser| parser.describe().map(Statement::Describe)),
            (&["use"], |parser| parser.name().map(Statement::Use)),
            (&["summarize"], |parser| parser.query_or_table().map(Statement::Summarize)),
            (&["begin", "start"], Self::begin),
            (&["commit", "end"], |parser| Ok(parser.transaction_end(Statement::Commit))),
            (&["rollback"], |parser| Ok(parser.transaction_end(Statement::Rollback))),
            (&["lock"], Self::lock),
            (&["unlock"], Self::unlock),
            (&["truncate"], Self::truncate),
            (&["analyze"], Self::analyze),
            (&["msck"], Self::repair),
            (&["vacuum"], |parser| {
                Ok(Statement::Vacuum { into: parser.after("into", Self::string)? })
            }),
            (&["cache"], Self::cache),
            (&["uncache"], Self::uncache),
            (&["clear cache"], |_| Ok(Statement::Caching(None))),
            (&["refresh"], Self::refresh),
            (&["export"], Self::export),
            (&["import"], Self::import),
        ];
        match statements.into_iter().find(|(words, _)| self.eat_any(words)) {
            Some((_, read)) => read(self),
            None => self.data_statement().map(Statement::Data),
        }
    }

    /// Consumes the rest of the statement, if it goes on with one of `choices`.
    pub(super) fn cluster_only(&mut self, choices: &[&str]) -> Option<Statement> {
        let words = choices.iter().find(|words| self.is(words))?.to_uppercase();
        self.skip_rest();
        Some(Statement::ClusterOnly(words))
    }

    /// `[TABLE] name [PARTITION (...)]`
    fn table_and_partition(&mut self) -> Result<(ObjectName, PartitionSpec)> {
        if matches!(self.word(0), "database" | "schema") && self.peek(1).kind == TokenKind::Word {
            return Err(self.unsupported("doing this to a whole database"));
        }
        self.eat("table");
        Ok((self.object_name()?, self.partition_spec()?))
    }

    fn drop(&mut self) -> Result<Statement> {
        if self.eat_any(&["database", "schema", "namespace"]) {
            let if_exists = self.eat("if exists");
            let name = self.name()?;
            let cascade = self.eat_opposite("restrict", "cascade");
            return Ok(Statement::DropDatabase { name, if_exists, cascade });
        }
        if let Some(routine) = self.drop_routine()? {
            return Ok(routine);
        }
        let kind = if self.eat("materialized view") {
            ObjectKind::MaterializedView
        } else if self.eat("view") {
            ObjectKind::View
        } else {
            self.expect("table")?;
            ObjectKind::Table
        };
        let if_exists = self.eat("if exists");
        let name = self.object_name()?;
        self.eat("purge");
        Ok(Statement::Drop { name, kind, if_exists })
    }

    fn explain(&mut self) -> Result<Statement> {
        // The options may come in any order. Those for the stages of Hive's own planner all show the
        // one plan that there is.
        const SAME_PLAN: [&str; 13] = [
            "extended",
            "logical",
            "cbo",
            "cost",
            "joincost",
            "ast",
            "locks",
            "authorization",
            "vectorization",
            "only",
            "summary",
            "operator",
            "expression",
        ];
        let mut analyze = false;
        let mut formatted = false;
        let mut dependency = false;
        loop {
            if self.eat("analyze") {
                analyze = true;
            } else if self.eat("formatted") {
                formatted = true;
            } else if self.eat("dependency") {
                dependency = true;
            } else if !self.eat_any(&SAME_PLAN) && !self.eat("detail") {
                break;
            }
        }
        let position = self.position();
        let statement = if self.eat("create") {
            self.create()?
        } else {
            Statement::Data(self.data_statement()?)
        };
        match &statement {
            Statement::Data(_) => {}
            Statement::CreateTable(table) if table.query.is_some() => {}
            Statement::CreateMaterializedView(_) if !analyze => {}
            _ => {
                return Err(
                    error!(Unsupported, "this statement has no plan to explain").at(position)
                );
            }
        }
        if dependency {
            return Ok(Statement::ExplainDependency(Box::new(statement)));
        }
        Ok(Statement::Explain { analyze, formatted, statement: Box::new(statement) })
    }

    fn begin(&mut self) -> Result<Statement> {
        self.eat_any(&["transaction", "work"]);
        let mut read_only = false;
        loop {
            if self.eat("read only") {
                read_only = true;
            } else if !self.eat_any(&["read write", "isolation level snapshot", ","]) {
                self.refuse(&["isolation level"])
                    .map_err(|error| error.with_hint("isolation is always SNAPSHOT"))?;
                return Ok(Statement::Begin { read_only });
            }
        }
    }

    fn transaction_end(&mut self, statement: Statement) -> Statement {
        self.eat_any(&["transaction", "work"]);
        statement
    }

    fn lock(&mut self) -> Result<Statement> {
        let (table, partition) = self.table_and_partition()?;
        let exclusive = self.eat("exclusive");
        if !exclusive && !self.eat("shared") {
            return Err(self.expected("SHARED or EXCLUSIVE"));
        }
        Ok(Statement::Lock { table, partition, exclusive })
    }

    fn unlock(&mut self) -> Result<Statement> {
        let (table, partition) = self.table_and_partition()?;
        Ok(Statement::Unlock { table, partition })
    }

    fn truncate(&mut self) -> Result<Statement> {
        self.note_if(!self.is("table"), SinceHive4("TRUNCATE without TABLE"));
        let (table, partition) = self.table_and_partition()?;
        Ok(Statement::Truncate { table, partition })
    }

    /// Hive's choices of what to compute are read and ignored.
    fn analyze(&mut self) -> Result<Statement> {
        let (table, partition) = self.table_and_partition()?;
        if self.eat("compute") {
            self.expect("statistics")?;
            if self.eat("for columns") && self.is_name() {
                self.list(Self::name)?;
            }
            self.eat_any(&["for all columns", "noscan", "partialscan"]);
        }
        Ok(Statement::Analyze { table, partition })
    }

    /// `MSCK [REPAIR] TABLE name [ADD|DROP|SYNC PARTITIONS]`. Without REPAIR, it only reports.
    fn repair(&mut self) -> Result<Statement> {
        let repair = self.eat("repair");
        self.expect("table")?;
        let table = self.object_name()?;
        let (add, drop) = if self.eat("sync partitions") {
            (true, true)
        } else if self.eat("drop partitions") {
            (false, true)
        } else {
            self.eat("add partitions");
            (true, false)
        };
        Ok(Statement::Repair { table, add: repair && add, drop: repair && drop })
    }

    fn export(&mut self) -> Result<Statement> {
        if self.eat("database") {
            let name = if self.is_string() || self.is("to") { None } else { Some(self.name()?) };
            self.eat("to");
            return Ok(Statement::ExportDatabase { name, path: self.string()? });
        }
        let (table, partition) = self.table_and_partition()?;
        self.expect("to")?;
        Ok(Statement::ExportTable { table, partition, path: self.string()? })
    }

    fn import(&mut self) -> Result<Statement> {
        if !self.eat("database") {
            self.refuse(&["external"])?;
            let table = self.after("table", Self::object_name)?;
            self.refuse(&["partition"])?;
            self.expect("from")?;
            let path = self.string()?;
            // The table will be in the database file, wherever Hive would have put it.
            self.after("location", Self::string)?;
            return Ok(Statement::ImportTable { table, path });
        }
        self.eat("from");
        Ok(Statement::ImportDatabase { path: self.string()? })
    }

    /// A query, or a table or a file, which stands for `SELECT *` from it.
    fn query_or_table(&mut self) -> Result<Box<Query>> {
        if self.is_query() || self.is("(") {
            return self.boxed_query();
        }
        self.eat("table");
        let position = self.position();
        let source = self.source()?;
        Ok(Box::new(Query::reading(source, Vec::new(), position)))
    }

    /// The pattern of a SHOW: `[LIKE] 'text'` or `LIKE word`, if one comes next.
    fn pattern(&mut self) -> Result<Option<String>> {
        let has_like = self.eat("like");
        if self.is_string() {
            Ok(Some(self.string()?))
        } else if has_like {
            Ok(Some(self.any_name()?.text))
        } else {
            Ok(None)
        }
    }

    fn in_database(&mut self) -> Result<Option<Name>> {
        if self.eat_any(&["in", "from"]) { self.name().map(Some) } else { Ok(None) }
    }

    fn show(&mut self) -> Result<Show> {
        Ok(if self.eat_any(&["databases", "schemas", "namespaces"]) {
            Show::Databases { pattern: self.pattern()? }
        } else if self.eat("tables") {
            Show::Tables {
                database: self.in_database()?,
                pattern: self.pattern()?,
                views_only: false,
            }
        } else if self.eat("table extended") {
            let database = self.in_database()?;
            let pattern = self.pattern()?.ok_or_else(|| self.expected("LIKE"))?;
            Show::TableStatus { database, pattern, partition: self.partition_spec()? }
        } else if self.eat("views") {
            Show::Tables {
                database: self.in_database()?,
                pattern: self.pattern()?,
                views_only: true,
            }
        } else if self.eat("materialized views") {
            Show::MaterializedViews { database: self.in_database()?, pattern: self.pattern()? }
        } else if self.eat("columns") {
            self.eat_any(&["in", "from"]);
            let mut table = self.object_name()?;
            table.database = self.in_database()?.map(|name| name.text).or(table.database);
            Show::Columns { table, pattern: self.pattern()? }
        } else if self.eat("partitions") {
            self.show_partitions()?
        } else if self.eat_any(&["create table", "create view", "create materialized view"]) {
            Show::CreateTable(self.object_name()?)
        } else if self.eat_any(&["create database", "create schema"]) {
            Show::CreateDatabase(self.name()?)
        } else if self.eat("tblproperties") {
            let table = self.object_name()?;
            Show::Properties {
                table,
                key: if self.is("(") { Some(self.enclosed(Self::string)?) } else { None },
            }
        } else if self.eat("functions") {
            Show::Functions { pattern: self.pattern()? }
        } else if self.eat("locks") {
            self.show_locks()?
        } else if self.eat("transactions") {
            Show::Transactions
        } else {
            return Err(self.expected("something to show, such as TABLES, COLUMNS or PARTITIONS"));
        })
    }

    fn show_partitions(&mut self) -> Result<Show> {
        let table = self.object_name()?;
        let mut predicate =
            if self.is("partition") { self.partition_predicate()? } else { Vec::new() };
        predicate.extend(self.after("where", Self::expression)?);
        self.refuse(&["order by"])?;
        let limit = self.after("limit", |parser| parser.count(0, usize::MAX))?;
        Ok(Show::Partitions { table, predicate, limit: limit.map(|limit| limit as u64) })
    }

    fn show_locks(&mut self) -> Result<Show> {
        let (table, partition) = if self.is_name() && !self.is("extended") {
            let (table, partition) = self.table_and_partition()?;
            (Some(table), partition)
        } else {
            (None, Vec::new())
        };
        let extended = self.eat("extended");
        Ok(Show::Locks { table, partition, extended })
    }

    fn describe(&mut self) -> Result<Describe> {
        // A word such as DATABASE or FORMATTED is a table's name if nothing follows it.
        let has_more = self.peek(1).kind != TokenKind::End && self.word(1) != ";";
        if has_more && self.eat_any(&["database", "schema"]) {
            return Ok(Describe::Database { extended: self.eat("extended"), name: self.name()? });
        }
        if has_more && self.eat("function") {
            let extended = self.eat("extended");
            let position = self.position();
            if self.kind() == TokenKind::End {
                return Err(self.expected("the name of a function"));
            }
            let name = match self.word(1) {
                "." => self.function_name()?,
                _ => Name { text: self.take().to_lowercase(), position },
            };
            return Ok(Describe::Function { extended, name });
        }
        let is_table_function = self.word(1) == "(";
        let is_file = self.kind() == TokenKind::String;
        if self.is_query() || self.is("(") || is_table_function || is_file {
            return self.query_or_table().map(Describe::Query);
        }
        // Spark may say TABLE first.
        if has_more {
            self.eat("table");
        }
        let form = if has_more && self.eat("formatted") {
            DescribeForm::Formatted
        } else if has_more && self.eat("extended") {
            DescribeForm::Extended
        } else {
            DescribeForm::Brief
        };
        let (name, partition) = self.table_and_partition()?;
        let column = if self.eat(".") || self.is_name() { Some(self.any_name()?) } else { None };
        Ok(Describe::Table { name, partition, column, form })
    }
}
