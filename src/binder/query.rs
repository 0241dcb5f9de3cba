//! Binds a whole query: its WITH clause, its body, and its LIMIT.

use super::errors::At;
use super::rows::{BoundQuery, BoundRelation};
use super::state::Binder;
use crate::base::dialect::Feature;
use crate::base::error::{Result, error};
use crate::plan::{Limit, Operator};
use crate::sql::{Body, Expression, Query, limits};
use crate::types::Scalar;

const MIN_STACK_BYTES: usize = 512 << 10;
/// Only the pages that are used take memory.
const ADDED_STACK_BYTES: usize = 16 << 20;

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &Query) -> Result<BoundQuery> {
        // Binding recurses as deep as queries are nested, and the caller's thread may have little stack.
        stacker::maybe_grow(MIN_STACK_BYTES, ADDED_STACK_BYTES, || self.query_over(query, None))
    }

    /// `input` takes the place of FROM in a branch of a multi-insert.
    pub(super) fn query_over(
        &mut self,
        query: &Query,
        input: Option<BoundRelation>,
    ) -> Result<BoundQuery> {
        self.descend(limits::QUERY_LEVELS, query.position)?;
        self.open_with(&query.ctes)?;
        let rows = self.body(query, input).and_then(|rows| self.finish_query(rows, query));
        self.depth -= limits::QUERY_LEVELS;
        rows.at(query.position)
    }

    /// Binds all of a query up to and including its ORDER BY.
    fn body(&mut self, query: &Query, input: Option<BoundRelation>) -> Result<BoundQuery> {
        let rows = match &query.body {
            // The ORDER BY is of what the script gives, so it waits until after that.
            Body::Select(select) if let Some(transform) = &select.transform => {
                let input = self.select_input(select, input)?;
                let unordered = Query::new(Body::Values(Vec::new()), query.position);
                let sent = self.select(select, &unordered, input)?;
                self.transform(sent, transform)
            }
            // A SELECT binds the ORDER BY itself, which may read columns that are not selected.
            Body::Select(select) => {
                return self
                    .select_input(select, input)
                    .and_then(|input| self.select(select, query, input));
            }
            Body::Values(rows) => {
                self.allow(Feature::SinceHive4("VALUES outside an INSERT"))?;
                self.values(rows, None)
            }
            Body::Nested(inner) => self.query(inner),
            Body::SetOperations(first, rest) => self.set_operations(first, rest),
        };
        self.sorted(rows?, query)
    }

    /// Applies LIMIT and OFFSET, and closes the query's WITH clause.
    pub(super) fn finish_query(
        &mut self,
        BoundQuery { mut plan, columns }: BoundQuery,
        query: &Query,
    ) -> Result<BoundQuery> {
        let count = self.row_count(&query.limit, "LIMIT")?;
        let offset = self.row_count(&query.offset, "OFFSET")?;
        if count.is_some() || offset.is_some() {
            plan = plan.then(Operator::Limit(Limit { offset: offset.unwrap_or(0), count }));
        }
        Ok(BoundQuery { plan: self.close_with(plan)?, columns })
    }

    fn row_count(
        &mut self,
        count: &Option<Expression>,
        clause: &'static str,
    ) -> Result<Option<u64>> {
        let Some(count) = count else { return Ok(None) };
        match self.constant(count, clause)? {
            (Scalar::Int(rows @ 0..), data_type) if data_type.is_integer() => Ok(Some(rows as u64)),
            _ => Err(error!(Invalid, "{clause} must be a whole number that is not negative")
                .at(count.position)),
        }
    }
}
