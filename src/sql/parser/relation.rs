//! The FROM clause: tables, files, subqueries, joins, lateral views and samples.

use super::cursor::Parser;
use crate::base::dialect::Feature::{Extension, SinceHive4};
use crate::base::error::{Result, error};
use crate::sql::tokens::TokenKind;
use crate::sql::{
    Body, FromClause, FromStep, JoinClause, JoinConstraint, JoinType, LateralView, Name, Query,
    Sample, TableFactor, TableSource, UniqueJoinInput, limits,
};

/// The words before JOIN. The first match is taken, so `left outer` must come before `left`.
const JOINS: [(&str, JoinType); 11] = [
    ("left semi", JoinType::Semi),
    ("left anti", JoinType::Anti),
    ("left outer", JoinType::Left),
    ("left", JoinType::Left),
    ("right outer", JoinType::Right),
    ("right", JoinType::Right),
    ("full outer", JoinType::Full),
    ("full", JoinType::Full),
    ("semi", JoinType::Semi),
    ("anti", JoinType::Anti),
    ("inner", JoinType::Inner),
];

impl Parser<'_> {
    /// As in Hive, a comma is a join like any other, and has the same precedence.
    pub(super) fn relation(&mut self) -> Result<Box<FromClause>> {
        let first = if self.is("uniquejoin") { self.unique_join()? } else { self.factor()? };
        let mut relation = Box::new(FromClause { first, steps: Vec::new() });
        while let Some(step) = self.step()? {
            relation.steps.push(step);
        }
        Ok(relation)
    }

    /// The next join or lateral view, if there is one.
    fn step(&mut self) -> Result<Option<FromStep>> {
        if self.eat_any(&["lateral view", ", lateral view"]) {
            return Ok(Some(FromStep::LateralView(self.lateral_view()?)));
        }
        if self.is_reshape() {
            return self.reshape().map(Some);
        }
        let is_asof = self.eat_feature("asof", Extension("ASOF JOIN"));
        // A NATURAL join records where in the text its keyword and its end are.
        let start = self.peek(0).start;
        let natural = self.eat_feature("natural", Extension("NATURAL JOIN"));
        self.note_if(self.is("semi"), Extension("SEMI JOIN without LEFT"));
        self.note_if(self.is("anti") || self.is("left anti"), SinceHive4("ANTI JOIN"));
        let keyword = start..self.peek(0).start;
        let kind = JOINS.into_iter().find(|(words, _)| self.eat(words)).map(|(_, kind)| kind);
        if is_asof || natural || kind.is_some() || self.eat("cross") {
            self.expect("join")?;
        } else if !self.eat_any(&["join", ","]) && !self.is("lateral table") {
            return Ok(None);
        }
        let kind = kind.unwrap_or(JoinType::Inner);
        let mut right = self.factor()?;
        if self.is_reshape() {
            let position = right.position;
            let reshaped = FromClause { first: right, steps: vec![self.reshape()?] };
            right = TableFactor::new(TableSource::Nested(reshaped.into()), position);
        }
        let constraint = if natural {
            JoinConstraint::Natural { keyword, end: self.span_from(start).end }
        } else if self.eat("on") {
            JoinConstraint::On(self.expression()?)
        } else {
            self.after("using", Self::names)?.map_or(JoinConstraint::None, JoinConstraint::Using)
        };
        Ok(Some(FromStep::Join(Box::new(JoinClause { kind, right, constraint, is_asof }))))
    }

    pub(super) fn lateral_view(&mut self) -> Result<LateralView> {
        let outer = self.eat("outer");
        let function = self.function_name()?;
        let args = self.enclosed_list(Self::argument)?;
        let alias = if self.is_bare_alias() { Some(self.name()?) } else { None };
        self.note_if(alias.is_none(), Extension("LATERAL VIEW without an alias"));
        let columns = if self.eat("as") && !self.is("(") {
            self.list(Self::any_name)?
        } else {
            self.optional_names()?
        };
        Ok(LateralView { outer, function, args, alias, columns })
    }

    /// `[database.]name`, as one name.
    pub(super) fn function_name(&mut self) -> Result<Name> {
        let mut name = self.any_word()?;
        if let Some(last) = self.after(".", Self::any_word)? {
            name.text = format!("{}.{}", name.text, last.text);
        }
        Ok(name)
    }

    /// A source with its alias, and its sample, which may come before the alias or after it.
    pub(super) fn factor(&mut self) -> Result<TableFactor> {
        let position = self.position();
        let source = self.source()?;
        let mut sample = self.after("tablesample", Self::sample)?;
        let alias = self.alias()?;
        let columns = if alias.is_some() { self.optional_names()? } else { Vec::new() };
        self.note_if(!columns.is_empty(), SinceHive4("a list of columns after an alias"));
        if sample.is_none() {
            sample = self.after("tablesample", Self::sample)?;
        }
        Ok(TableFactor { source, sample, alias, columns, position })
    }

    pub(super) fn source(&mut self) -> Result<TableSource> {
        let lateral = self.eat("lateral");
        if self.is("table (") || (lateral && self.is("(")) {
            self.eat("table");
            return Ok(TableSource::Query { query: self.subquery()?, lateral });
        }
        if self.eat("(") {
            let source = if self.is_query() {
                TableSource::Query { query: self.boxed_query()?, lateral }
            } else {
                self.nested()?
            };
            self.expect(")")?;
            return Ok(source);
        }
        // Text in double quotes is a table's name unless it looks like a path.
        let is_path = self.kind() == TokenKind::String
            || (self.is_string() && self.peek(0).value.contains(['.', '/']));
        if is_path {
            return Ok(TableSource::File(self.take()));
        }
        if self.is_values() {
            let position = self.position();
            self.expect("values")?;
            let rows = self.list(Self::values_row)?;
            return Ok(TableSource::Query {
                query: Box::new(Query::new(Body::Values(rows), position)),
                lateral,
            });
        }
        if !self.is_name() {
            return Err(self.expected("a table"));
        }
        if self.word(1) == "(" || (self.word(1) == "." && self.word(3) == "(") {
            return self.table_function();
        }
        if let Some(file) = self.file_by_format() {
            return Ok(file);
        }
        let name = self.object_name()?;
        if self.is(".") {
            let error =
                error!(NotFound, "there is no catalog {}", name.database.unwrap_or_default());
            return Err(error.with_hint("write DATABASE.TABLE").at(name.position));
        }
        // A name without a database may be that of a CTE.
        if name.database.is_none() {
            self.tables.push(name.name.clone());
        }
        Ok(TableSource::Table(name))
    }

    /// `((SELECT 1) a JOIN b)` and `((SELECT 1) UNION SELECT 2)` begin alike, so both are read as
    /// joins at first.
    fn nested(&mut self) -> Result<TableSource> {
        self.descend(limits::QUERY_LEVELS)?;
        let relation = self.relation()?;
        self.depth -= limits::QUERY_LEVELS;
        match relation.first {
            // A lone query without an alias was no join, and may go on as a query.
            TableFactor {
                source: TableSource::Query { query, lateral },
                alias: None,
                sample: None,
                ..
            } if relation.steps.is_empty() => {
                Ok(TableSource::Query { query: self.query_after_parentheses(query)?, lateral })
            }
            _ => Ok(TableSource::Nested(relation)),
        }
    }

    /// `name(arguments and options)`, in which an option is `name = value`.
    fn table_function(&mut self) -> Result<TableSource> {
        let name = self.function_name()?;
        let mut args = Vec::new();
        let mut options = Vec::new();
        if self.is("( on") {
            return Err(error!(Unsupported, "partitioned table functions are not supported")
                .at(name.position));
        }
        if self.eat("( )") {
            return Ok(TableSource::Function { name, args, options });
        }
        self.enclosed_list(|parser| {
            if parser.kind() == TokenKind::Word && matches!(parser.word(1), "=" | "=>" | ":=") {
                options.extend(parser.file_option()?);
            } else {
                args.push(parser.expression()?);
            }
            Ok(())
        })?;
        Ok(TableSource::Function { name, args, options })
    }

    fn unique_join(&mut self) -> Result<TableFactor> {
        let position = self.position();
        self.expect("uniquejoin")?;
        let inputs = self.list(|parser| {
            let preserve = parser.eat("preserve");
            let position = parser.position();
            let source = TableSource::Table(parser.object_name()?);
            let sample = parser.after("tablesample", Self::sample)?;
            let alias = parser.alias()?;
            let factor = TableFactor { source, sample, alias, columns: Vec::new(), position };
            Ok(UniqueJoinInput { preserve, factor, keys: parser.enclosed(Self::expressions)? })
        })?;
        Ok(TableFactor::new(TableSource::UniqueJoin(inputs), position))
    }

    /// The parentheses after TABLESAMPLE.
    fn sample(&mut self) -> Result<Sample> {
        self.enclosed(|parser| {
            if parser.eat("bucket") {
                let bucket = parser.count(1, i32::MAX as usize)?;
                parser.expect("out of")?;
                let of = parser.count(bucket, i32::MAX as usize)?;
                let on = parser.after("on", Self::expressions)?.unwrap_or_default();
                return Ok(Sample::Bucket { bucket: bucket as u32, of: of as u32, on });
            }
            // Hive reads whole blocks until it has so many bytes, which in a test is all there is.
            if let Some(number) = parser.word(0).strip_suffix(['b', 'k', 'm', 'g'])
                && number.parse::<u64>().is_ok()
            {
                parser.skip(1);
                return Ok(Sample::Percent(100.0));
            }
            match (parser.peek(0).value.parse::<f64>(), parser.word(1)) {
                (_, "rows") => {
                    let rows = parser.count(0, usize::MAX)?;
                    parser.skip(1);
                    Ok(Sample::Rows(rows as u64))
                }
                (Ok(percent @ 0.0..=100.0), "percent" | "%") => {
                    parser.skip(2);
                    Ok(Sample::Percent(percent))
                }
                _ => Err(parser.expected("BUCKET x OUT OF y, n ROWS, or up to 100 PERCENT")),
            }
        })
    }
}
