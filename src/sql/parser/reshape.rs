//! PIVOT and UNPIVOT, after a table as in the standard, and as whole queries as in DuckDB.

use super::call::flattened;
use super::cursor::Parser;
use super::expression::{Precedence, function};
use crate::base::dialect::Feature::Extension;
use crate::base::error::Result;
use crate::sql::tokens::TokenKind;
use crate::sql::{
    Expression, FromClause, FromStep, LabelledRow, Name, Pivot, PivotAxis, Reshape, ReshapeKind,
    Select, SelectItem, Unpivot,
};

impl Parser<'_> {
    /// `PIVOT (...) [alias]` or `UNPIVOT (...) [alias]`
    pub(super) fn reshape(&mut self) -> Result<FromStep> {
        let position = self.position();
        self.note(Extension("PIVOT or UNPIVOT"));
        let kind = if self.take() == "pivot" {
            ReshapeKind::Pivot(self.enclosed(Self::pivot)?)
        } else {
            ReshapeKind::Unpivot(self.unpivot()?)
        };
        let alias = self.alias()?;
        let columns = if alias.is_some() { self.optional_names()? } else { Vec::new() };
        Ok(FromStep::Reshape(Box::new(Reshape { kind, alias, columns, position })))
    }

    /// `aggregates FOR axis ... [GROUP BY groups]`
    fn pivot(&mut self) -> Result<Pivot> {
        let aggregates = self.list(Self::select_item)?;
        self.expect("for")?;
        let mut axes = vec![self.pivot_axis()?];
        while !self.is(")") && !self.is("group by") {
            self.eat("for");
            axes.push(self.pivot_axis()?);
        }
        self.pivot_groups(aggregates, axes)
    }

    fn pivot_groups(&mut self, aggregates: Vec<SelectItem>, axes: Vec<PivotAxis>) -> Result<Pivot> {
        let end = self.span_from(0).end;
        Ok(Pivot { aggregates, axes, groups: self.after("group by", Self::expressions)?, end })
    }

    /// `keys [IN (values)]`
    fn pivot_axis(&mut self) -> Result<PivotAxis> {
        let keys = flattened(vec![self.expression_above(Precedence::Comparison)?]);
        let values = self.after("in", |parser| parser.enclosed_list(Self::labelled_row))?;
        Ok(PivotAxis { keys, values })
    }

    fn labelled_row(&mut self) -> Result<LabelledRow> {
        let values = flattened(vec![self.expression()?]);
        if !self.eat("as") && !self.is_bare_alias() {
            return Ok(LabelledRow { values, label: None });
        }
        // The label of an UNPIVOT is a value, so it keeps its capitals.
        let label = match self.kind() {
            TokenKind::Word => self.text[self.peek(0).start..self.peek(0).end].to_owned(),
            TokenKind::End | TokenKind::Symbol => return Err(self.expected("a name")),
            _ => self.peek(0).value.to_string(),
        };
        self.skip(1);
        Ok(LabelledRow { values, label: Some(label) })
    }

    /// `[INCLUDE NULLS] (values FOR name IN (rows))`
    fn unpivot(&mut self) -> Result<Unpivot> {
        let include_nulls = self.eat_opposite("exclude nulls", "include nulls");
        self.enclosed(|parser| {
            let values = if parser.is("(") { parser.names()? } else { vec![parser.any_name()?] };
            parser.expect("for")?;
            let name = parser.any_name()?;
            parser.expect("in")?;
            let rows = parser.enclosed_list(Self::labelled_row)?;
            Ok(Unpivot { values, name, rows, include_nulls })
        })
    }

    /// Whether a query begins here with PIVOT or UNPIVOT, which may also be a column's name.
    pub(super) fn is_reshape_query(&self) -> bool {
        let has_table = match self.peek(1).kind {
            TokenKind::String => true,
            TokenKind::Symbol => {
                self.word(1) == "(" && matches!(self.word(2), "select" | "from" | "with" | "values")
            }
            _ => {
                matches!(self.word(2), "on" | "." | "(")
                    && !matches!(self.word(1), "in" | "and" | "or" | "join")
            }
        };
        matches!(self.word(0), "pivot" | "unpivot") && has_table
    }

    /// DuckDB's two statements, each as a `SELECT *`:
    ///
    /// ```text
    /// PIVOT table ON axes [USING aggregates] [GROUP BY groups]
    /// UNPIVOT table ON rows [INTO NAME name VALUE values]
    /// ```
    pub(super) fn reshape_query(&mut self) -> Result<Box<Select>> {
        let position = self.position();
        self.note(Extension("PIVOT or UNPIVOT"));
        let is_pivot = self.take() == "pivot";
        let first = self.factor()?;
        self.expect("on")?;
        let kind = if is_pivot {
            let axes = self.list(Self::pivot_axis)?;
            let count = Expression { kind: function("count", Vec::new()), position };
            let aggregates = self.after("using", |parser| parser.clause_list(Self::select_item))?;
            let aggregates = aggregates.unwrap_or_else(|| vec![SelectItem::plain(count)]);
            ReshapeKind::Pivot(self.pivot_groups(aggregates, axes)?)
        } else {
            let rows = self.list(Self::labelled_row)?;
            let mut name = Name { text: "name".into(), position };
            let mut values = vec![Name { text: "value".into(), position }];
            if self.eat("into name") {
                name = self.any_name()?;
                if !self.eat("values") {
                    self.expect("value")?;
                }
                values = self.list(Self::any_name)?;
            }
            ReshapeKind::Unpivot(Unpivot { values, name, rows, include_nulls: false })
        };
        let reshape = Reshape { kind, alias: None, columns: Vec::new(), position };
        let from = FromClause { first, steps: vec![FromStep::Reshape(reshape.into())] };
        let items = vec![SelectItem::star(position)];
        Ok(Box::new(Select { items, from: Some(from.into()), ..Select::default() }))
    }
}
