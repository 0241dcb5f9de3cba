//! Queries: WITH, set operations, SELECT and its clauses, and VALUES.

use std::collections::HashMap;

use super::call::flattened;
use super::cursor::Parser;
use super::expression::literal_one;
use crate::base::dialect::Feature::{Extension, Risky, SinceHive4};
use crate::base::dialect::Risk;
use crate::base::error::{Position, Result, error};
use crate::sql::tokens::TokenKind;
use crate::sql::{
    Body, Cte, Expression, ExpressionKind, FromClause, GroupBy, Grouping, HintKind, Name, OrderKey,
    Query, QueryHint, Replacement, Select, SelectItem, SetKind, SetOperator, ValuesRow, limits,
};

/// Spark's hints on how to divide work among machines, which is of no concern here.
const CLUSTER_HINTS: [&str; 7] = [
    "coalesce",
    "repartition",
    "repartition_by_range",
    "rebalance",
    "shuffle_replicate_nl",
    "skew",
    "range_join",
];

/// A column's heading has at most this many characters of its expression.
const HEADING_CHARACTERS: usize = 200;

impl Parser<'_> {
    /// Whether a query comes next that does not begin with a parenthesis.
    pub(super) fn is_query(&self) -> bool {
        matches!(self.word(0), "select" | "with" | "from")
            || self.is_values()
            || self.is_script()
            || self.is_reshape_query()
    }

    /// Whether a VALUES that comes next is the keyword, and not a column.
    pub(super) fn is_values(&self) -> bool {
        self.is("values")
            && (self.word(1) == "("
                || matches!(self.peek(1).kind, TokenKind::Number | TokenKind::String))
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.descend(limits::QUERY_LEVELS)?;
        let ctes = self.ctes()?;
        let query = self.query_after_ctes(ctes, None);
        self.depth -= limits::QUERY_LEVELS;
        query
    }

    pub(super) fn boxed_query(&mut self) -> Result<Box<Query>> {
        self.query().map(Box::new)
    }

    pub(super) fn subquery(&mut self) -> Result<Box<Query>> {
        self.enclosed(Self::boxed_query)
    }

    /// The WITH clause, if one comes next.
    pub(super) fn ctes(&mut self) -> Result<Vec<Cte>> {
        if !self.eat("with") {
            return Ok(Vec::new());
        }
        let is_a_name = matches!(self.word(1), "as" | "(");
        let may_recur = !is_a_name && self.eat_feature("recursive", Extension("WITH RECURSIVE"));
        let mut index_by_name = HashMap::new();
        self.list(|parser| {
            let name = parser.name()?;
            parser.note_if(parser.is("("), SinceHive4("a list of columns in WITH"));
            let columns = parser.optional_names()?;
            parser.expect("as")?;
            // The optimizer decides this, and the answer is the same either way.
            parser.eat_any(&["materialized", "not materialized"]);
            // Reading the query adds the tables that it names to `tables`.
            let first_table = parser.tables.len();
            let query = parser.subquery()?.into();
            let tables = &parser.tables[first_table..];
            let reads =
                tables.iter().filter_map(|table| index_by_name.get(table).copied()).collect();
            let is_recursive = may_recur && tables.contains(&name.text);
            if index_by_name.insert(name.text.clone(), index_by_name.len()).is_some() {
                return Err(error!(Invalid, "WITH defines {} twice", name.text).at(name.position));
            }
            Ok(Cte { name, columns, query, reads, is_recursive })
        })
    }

    /// `from` is a FROM clause that came first and has been read.
    pub(super) fn query_after_ctes(
        &mut self,
        ctes: Vec<Cte>,
        from: Option<Box<FromClause>>,
    ) -> Result<Query> {
        let position = self.position();
        let body =
            if from.is_some() { Body::Select(self.select(from)?) } else { self.query_term()? };
        let mut query = Query { ctes, ..Query::new(body, position) };
        self.query_tail(&mut query)?;
        Ok(query)
    }

    /// The rest, if there is any, of a query that begins with `first` in parentheses.
    pub(super) fn query_after_parentheses(&mut self, first: Box<Query>) -> Result<Box<Query>> {
        if self.is(")") {
            return Ok(first);
        }
        // `first` becomes part of a new query, which pushes all of it further down the tree.
        self.deepest += limits::QUERY_LEVELS;
        self.descend(limits::QUERY_LEVELS)?;
        let position = first.position;
        let mut query = Box::new(Query::new(Body::Nested(first), position));
        self.query_tail(&mut query)?;
        self.depth -= limits::QUERY_LEVELS;
        Ok(query)
    }

    /// One operand of a set operation.
    fn query_term(&mut self) -> Result<Body> {
        if self.is("(") {
            self.subquery().map(Body::Nested)
        } else if self.eat("values") {
            self.list(Self::values_row).map(Body::Values)
        } else if self.is_reshape_query() {
            self.reshape_query().map(Body::Select)
        } else if self.eat_feature("table", Extension("TABLE as a query")) {
            let position = self.position();
            Ok(Query::reading(self.source()?, Vec::new(), position).body)
        } else {
            let from = self.after("from", Self::relation)?;
            self.select(from).map(Body::Select)
        }
    }

    /// Set operations, which in Hive all have one precedence, and then the clauses that apply to
    /// the whole.
    fn query_tail(&mut self, query: &mut Query) -> Result<()> {
        let mut rest = Vec::new();
        while let Some(operator) = self.set_operator() {
            let position = self.position();
            rest.push((operator, Query::new(self.query_term()?, position)));
        }
        if !rest.is_empty() {
            // The body so far becomes the first operand. The empty VALUES only holds its place.
            let first = std::mem::replace(&mut query.body, Body::Values(Vec::new()));
            query.body = Body::SetOperations(Box::new(Query::new(first, query.position)), rest);
        }
        self.ordering_and_limit(query)?;
        if matches!(self.word(0), "union" | "intersect" | "except" | "minus") {
            let error = error!(
                Syntax,
                "a query with ORDER BY or LIMIT needs parentheses before a set operation"
            );
            return Err(error.at(self.position()));
        }
        Ok(())
    }

    fn set_operator(&mut self) -> Option<SetOperator> {
        let kinds = [
            ("union", SetKind::Union),
            ("intersect", SetKind::Intersect),
            ("except", SetKind::Except),
            ("minus", SetKind::Except),
        ];
        let (_, kind) = kinds.into_iter().find(|(word, _)| self.eat(word))?;
        let all = self.eat_opposite("distinct", "all");
        let by_name =
            kind == SetKind::Union && self.eat_feature("by name", Extension("UNION BY NAME"));
        Some(SetOperator { kind, all, by_name })
    }

    pub(super) fn ordering_and_limit(&mut self, query: &mut Query) -> Result<()> {
        let has_total_order = self.is("order by");
        self.ordering(query)?;
        self.limit(query)?;
        self.note_if(has_total_order && query.limit.is_none(), Risky(Risk::OrderWithoutLimit));
        let is_computed = |count: &Expression| {
            !matches!(count.kind, ExpressionKind::Literal(..) | ExpressionKind::Parameter(_))
        };
        let has_computed_count = query.limit.iter().chain(&query.offset).any(is_computed);
        self.note_if(has_computed_count, Extension("an expression in LIMIT"));
        Ok(())
    }

    /// ORDER BY, and Hive's CLUSTER BY, DISTRIBUTE BY and SORT BY.
    fn ordering(&mut self, query: &mut Query) -> Result<()> {
        let is_clustered = self.is("cluster by");
        if self.eat_any(&["order by", "cluster by"]) {
            query.order_by = self.query_order_keys()?;
            let descends = is_clustered && query.order_by.iter().any(|key| key.descending);
            self.note_if(descends, Extension("DESC in CLUSTER BY"));
            self.note_if(self.is("distribute by"), Extension("DISTRIBUTE BY after ORDER BY"));
        }
        if self.eat("distribute by") {
            query.distribute_by = flattened(self.expressions()?);
        }
        if query.order_by.is_empty() && self.eat("sort by") {
            query.order_by = self.query_order_keys()?;
        }
        Ok(())
    }

    /// Sort keys, which Hive lets stand in parentheses: `ORDER BY (a, b DESC)`. A comma or a
    /// direction directly inside the parentheses tells that from an expression such as
    /// `(a + b) * c`.
    fn query_order_keys(&mut self) -> Result<Vec<OrderKey>> {
        let mut open_parentheses = 0;
        for ahead in 0.. {
            match self.word(ahead) {
                "(" => open_parentheses += 1,
                ")" => open_parentheses -= 1,
                "," | "asc" | "desc" | "nulls" if open_parentheses == 1 => {
                    return self.enclosed(Self::order_keys);
                }
                "select" | "with" | "from" => break,
                _ => {}
            }
            if open_parentheses <= 0 || self.peek(ahead).kind == TokenKind::End {
                break;
            }
        }
        self.order_keys()
    }

    /// The clauses that limit rows, in any of their spellings:
    ///
    /// ```text
    /// [OFFSET m] LIMIT n       LIMIT n OFFSET m       LIMIT m, n
    /// [OFFSET m] FETCH FIRST [n] ROWS ONLY
    /// ```
    fn limit(&mut self, query: &mut Query) -> Result<()> {
        self.note_if(self.is("offset") || self.is("fetch"), Extension("OFFSET or FETCH first"));
        query.offset = self.offset()?;
        if self.eat_any(&["fetch first", "fetch next"]) {
            let has_count = !matches!(self.word(0), "row" | "rows");
            query.limit =
                Some(if has_count { self.expression()? } else { literal_one(self.position()) });
            self.eat_any(&["rows", "row"]);
            return self.expect("only");
        }
        if !self.eat_feature("limit all", Extension("LIMIT ALL")) {
            query.limit = self.after("limit", Self::expression)?;
        }
        if query.offset.is_none() && query.limit.is_some() && self.eat(",") {
            // The number before the comma was the offset.
            query.offset = query.limit.take();
            query.limit = Some(self.expression()?);
        } else if query.offset.is_none() {
            query.offset = self.offset()?;
        }
        Ok(())
    }

    /// `OFFSET m [ROWS]`, if that comes next.
    fn offset(&mut self) -> Result<Option<Expression>> {
        let offset = self.after("offset", Self::expression)?;
        if offset.is_some() {
            self.eat_any(&["rows", "row"]);
        }
        Ok(offset)
    }

    pub(super) fn values_row(&mut self) -> Result<ValuesRow> {
        let position = self.position();
        let mut names = Vec::new();
        if !self.is("(") {
            self.note(Extension("VALUES without parentheses"));
            return Ok(ValuesRow {
                values: vec![self.expression()?],
                numbers: vec![None],
                names,
                position,
            });
        }
        let mut numbers = Vec::new();
        let values = self.enclosed_list(|parser| {
            let start = parser.peek(0).start;
            let value = parser.expression()?;
            let text = &parser.text[parser.span_from(start)];
            let is_number = matches!(
                value.kind,
                ExpressionKind::Literal(..)
                    | ExpressionKind::PaddedDecimal(..)
                    | ExpressionKind::LeastInt
            ) && text.ends_with(|last: char| last.is_ascii_digit());
            numbers.push(is_number.then(|| text.into()));
            names.extend(parser.alias()?);
            Ok(value)
        })?;
        if !names.is_empty() && names.len() != values.len() {
            return Err(
                error!(Syntax, "either every value of a row has a name, or none has").at(position)
            );
        }
        Ok(ValuesRow { values, numbers, names, position })
    }

    /// `from` is a FROM clause that came first. After one, `SELECT *` may be left out.
    pub(super) fn select(&mut self, from: Option<Box<FromClause>>) -> Result<Box<Select>> {
        let mut select = Box::new(Select { from, ..Select::default() });
        if select.from.is_some() && !self.is("select") && !self.is_map_or_reduce() {
            self.note(Extension("FROM without SELECT"));
            select.items.push(SelectItem::star(self.position()));
        } else {
            self.select_list(&mut select)?;
        }
        if select.from.is_none() {
            select.from = self.after("from", Self::relation)?;
        }
        self.select_clauses(&mut select)?;
        Ok(select)
    }

    /// `SELECT [hints] [DISTINCT] items`
    pub(super) fn select_list(&mut self, select: &mut Select) -> Result<()> {
        if self.is_map_or_reduce() {
            return self.transform(select);
        }
        self.expect("select")?;
        while self.kind() == TokenKind::Hint {
            select.hints.extend(self.hints());
        }
        if self.is_transform() {
            return self.transform(select);
        }
        if self.eat_feature("distinct on", Extension("DISTINCT ON")) {
            select.distinct_on = self.enclosed(Self::expressions)?;
        } else {
            select.distinct = self.eat_opposite("all", "distinct");
        }
        select.items = self.clause_list(Self::select_item)?;
        Ok(())
    }

    /// The clauses after the select list and FROM, and before any set operation or ORDER BY.
    pub(super) fn select_clauses(&mut self, select: &mut Select) -> Result<()> {
        while self.eat("lateral view") {
            select.lateral_views.push(self.lateral_view()?);
        }
        select.filter = self.after("where", Self::expression)?;
        select.group_by = self.after("group by", Self::group_by)?;
        let is_distinct_and_grouped = select.distinct && select.group_by.is_some();
        self.note_if(is_distinct_and_grouped, SinceHive4("SELECT DISTINCT with GROUP BY"));
        let is_lone_having = self.is("having") && select.group_by.is_none();
        self.note_if(is_lone_having, SinceHive4("HAVING without GROUP BY"));
        select.having = self.after("having", Self::expression)?;
        select.qualify = self.after("qualify", Self::expression)?;
        if self.eat("window") {
            select.windows = self.list(|parser| {
                let name = parser.name()?;
                parser.expect("as")?;
                Ok((name, parser.window()?))
            })?;
        }
        // QUALIFY may come before WINDOW or after it.
        if select.qualify.is_none() {
            select.qualify = self.after("qualify", Self::expression)?;
        }
        self.note_if(select.qualify.is_some(), SinceHive4("QUALIFY"));
        Ok(())
    }

    /// The hints of one comment. If they cannot be read they count as one unknown hint, which costs
    /// a warning and does not fail the statement.
    fn hints(&mut self) -> Vec<QueryHint> {
        let position = self.position();
        let text = self.take();
        // The comment is one token, so its text needs a parser of its own.
        let origin = Position { column: position.column + "/*+".len(), ..position };
        let hints = Parser::new(&text, origin).and_then(|mut parser| parser.hint_list(position));
        hints.unwrap_or_else(|_| {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            vec![QueryHint { name: Name { text, position }, kind: None, tables: Vec::new() }]
        })
    }

    /// Reads all of this parser's text as hints. `position` is that of their comment.
    fn hint_list(&mut self, position: Position) -> Result<Vec<QueryHint>> {
        let mut hints = Vec::new();
        while self.kind() != TokenKind::End {
            let name = self.any_name()?;
            let kind = match name.text.as_str() {
                "mapjoin" | "broadcast" | "broadcastjoin" => Some(HintKind::MapJoin),
                "streamtable" => Some(HintKind::StreamTable),
                "merge" | "mergejoin" | "shuffle_merge" | "shuffle_hash" => Some(HintKind::Shuffle),
                _ => None,
            };
            let mut tables = Vec::new();
            if kind.is_some() {
                for table in self.enclosed_list(Self::object_name)? {
                    tables.push(Name { text: table.name, position });
                }
            } else if self.eat("(") {
                // Skip the arguments of an unknown hint.
                while self.kind() != TokenKind::End && self.take() != ")" {}
            }
            if !CLUSTER_HINTS.contains(&name.text.as_str()) {
                hints.push(QueryHint { name, kind, tables });
            }
            self.eat(",");
        }
        Ok(hints)
    }

    pub(super) fn select_item(&mut self) -> Result<SelectItem> {
        let position = self.position();
        if let Some(qualifier) = self.star()? {
            return self.star_item(qualifier, position);
        }
        let start = self.peek(0).start;
        let value = self.expression()?;
        let span = self.span_from(start);
        let aliases: Vec<_> = if self.is("as (") {
            self.skip(1);
            self.names()?
        } else if self.is("as") && self.peek(1).kind == TokenKind::String {
            self.skip(1);
            self.note(Extension("a string as an alias"));
            vec![Name { position: self.position(), text: self.take().to_lowercase() }]
        } else {
            self.alias()?.into_iter().collect()
        };
        let has_name = !aliases.is_empty()
            || matches!(
                value.kind,
                ExpressionKind::Name(_)
                    | ExpressionKind::QuotedName(_)
                    | ExpressionKind::Member(..)
            );
        let heading =
            (!has_name).then(|| self.text[span].chars().take(HEADING_CHARACTERS).collect());
        Ok(SelectItem::Expression { value, aliases, heading })
    }

    /// The EXCLUDE and REPLACE of a star that began at `position`.
    fn star_item(&mut self, qualifier: Vec<Name>, position: Position) -> Result<SelectItem> {
        let mut exclude = Vec::new();
        let mut replace = Vec::new();
        // `* EXCEPT (a)` leaves out columns, but `* EXCEPT (SELECT ...)` is a set operation.
        let is_except = self.is("except (")
            && !matches!(self.word(2), "select" | "with" | "from" | "values" | "(");
        let has_changes = self.is("exclude") || self.is("replace") || is_except;
        self.note_if(has_changes, Extension("EXCLUDE or REPLACE after *"));
        if self.is("exclude") || is_except {
            self.skip(1);
            exclude = if self.is("(") { self.names()? } else { vec![self.name()?] };
        }
        if self.eat("replace") {
            replace = self.enclosed_list(|parser| {
                let start = parser.peek(0).start;
                let value = parser.expression()?;
                parser.expect("as")?;
                let name = parser.any_name()?;
                Ok(Replacement { name, value, span: parser.span_from(start) })
            })?;
        }
        // The span starts at the item's first token, which is found by its position.
        let first = self.tokens.partition_point(|token| token.position < position);
        let span = self.span_from(self.tokens[first].start);
        Ok(SelectItem::Star { qualifier, exclude, replace, position, span })
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        if self.eat_feature("all", Extension("GROUP BY ALL")) {
            return Ok(GroupBy::All);
        }
        let position = self.position();
        let elements = self.clause_list(Self::grouping)?;
        let has_hive_suffix = matches!(
            (self.word(0), self.word(1)),
            ("with", "rollup" | "cube") | ("grouping", "sets")
        );
        if !has_hive_suffix {
            let has_sets = elements.iter().any(|element| matches!(element, Grouping::Sets(_)));
            self.note_if(has_sets, SinceHive4("GROUPING SETS without keys before it"));
            let is_mixed =
                elements.len() > 1 && elements.iter().any(|it| !matches!(it, Grouping::Keys(_)));
            self.note_if(is_mixed, Extension("ROLLUP or CUBE beside other keys"));
            return Ok(GroupBy::Elements(elements));
        }

        // Hive's `GROUP BY a, b WITH ROLLUP`, `WITH CUBE` or `GROUPING SETS (...)`.
        let mut keys = Vec::new();
        for element in elements {
            let Grouping::Keys(more) = element else {
                return Err(error!(
                    Syntax,
                    "only plain keys can come before WITH or GROUPING SETS"
                )
                .at(position));
            };
            keys.extend(more);
        }
        let singletons = |keys: Vec<Expression>| keys.into_iter().map(|key| vec![key]).collect();
        Ok(if self.eat("with rollup") {
            GroupBy::Elements(vec![Grouping::Rollup(singletons(keys))])
        } else if self.eat("with cube") {
            GroupBy::Elements(vec![Grouping::Cube(singletons(keys))])
        } else {
            GroupBy::KeysAndSets(keys, vec![self.grouping()?])
        })
    }

    fn grouping(&mut self) -> Result<Grouping> {
        self.descend(1)?;
        let grouping = if self.eat("grouping sets") {
            Grouping::Sets(self.enclosed_list(Self::grouping)?)
        } else if self.is("rollup (") || self.is("cube (") {
            let kind = if self.take() == "rollup" { Grouping::Rollup } else { Grouping::Cube };
            kind(self.enclosed_list(Self::grouping_keys)?)
        } else {
            Grouping::Keys(self.grouping_keys()?)
        };
        self.depth -= 1;
        Ok(grouping)
    }

    /// `()`, one key, or keys in parentheses.
    fn grouping_keys(&mut self) -> Result<Vec<Expression>> {
        Ok(if self.eat("( )") { Vec::new() } else { flattened(vec![self.expression()?]) })
    }
}
