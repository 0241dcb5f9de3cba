//! Binds `COLUMNS(...)`. The expression around it is bound once for each of its columns:
//! `max(COLUMNS('^price'))` is `max(price_net), max(price_gross)`.

use super::errors::At;
use super::level::ColumnCursor;
use super::scope::{ScopeColumn, no_column};
use super::state::Binder;
use crate::base::error::{Position, Result, bail, error};
use crate::expr::Expr;
use crate::sql::{ColumnChoice, Expression, ExpressionKind, FunctionCall, quote_string};
use crate::types::{DataType, Scalar};

/// The column that a `COLUMNS(...)` stood for in one turn.
pub(super) struct ChosenColumn {
    pub name: String,
    /// The regular expression that chose it, if one did.
    pattern: Option<String>,
}

impl Binder<'_> {
    /// Runs `bind` once or, if it meets `COLUMNS(...)`, once for each of those columns.
    pub(super) fn for_each_column<T>(
        &mut self,
        mut bind: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<(Option<ChosenColumn>, T)>> {
        let mut results = Vec::new();
        loop {
            self.level().column_cursor =
                Some(ColumnCursor { turn: results.len(), ..ColumnCursor::default() });
            let result = bind(self)?;
            let ColumnCursor { names, turn, pattern } =
                self.level().column_cursor.take().unwrap_or_default();
            results.push((
                names.get(turn).map(|name| ChosenColumn { name: name.clone(), pattern }),
                result,
            ));
            if results.len() >= names.len() {
                return Ok(results);
            }
        }
    }

    /// The column whose turn it is.
    pub(super) fn chosen_column(
        &mut self,
        choice: &ColumnChoice,
        position: Position,
    ) -> Result<Expr> {
        let Some(mut cursor) = self.level().column_cursor.take() else {
            bail!(Invalid, "COLUMNS can be used only in a select list, WHERE, ORDER BY or UNPIVOT");
        };
        let mut columns = self.star(&choice.qualifier, position)?;
        if let Some(name) =
            choice.exclude.iter().find(|name| columns.iter().all(|it| it.key != name.text))
        {
            return Err(
                no_column(&name.text, columns.iter().map(|column| &column.name)).at(name.position)
            );
        }
        columns.retain(|column| choice.exclude.iter().all(|name| name.text != column.key));
        if let Some(filter) = &choice.filter {
            columns = self.columns_that_pass(columns, filter, &mut cursor).at(filter.position)?;
        }
        if columns.is_empty() {
            bail!(NotFound, "COLUMNS matches no column");
        }
        if cursor.names.is_empty() {
            cursor.names = columns.iter().map(|column| column.name.clone()).collect();
        } else if cursor.names.len() != columns.len() {
            bail!(Invalid, "each COLUMNS in one expression must have as many columns");
        }
        // A view keeps the columns that it was made with.
        if choice.qualifier.is_empty() && cursor.pattern.is_none() {
            let names: Vec<_> = columns.iter().map(|column| quote_string(&column.key)).collect();
            self.spell_star(
                &choice.span,
                vec![Some(format!("COLUMNS(array({}))", names.join(", ")))],
            );
        }
        let column = columns[cursor.turn].field.expr();
        self.level().column_cursor = Some(cursor);
        Ok(column)
    }

    /// `filter` is a regular expression, an array of names, or a lambda that tests a name.
    fn columns_that_pass(
        &mut self,
        all: Vec<ScopeColumn>,
        filter: &Expression,
        cursor: &mut ColumnCursor,
    ) -> Result<Vec<ScopeColumn>> {
        let of_kind = |kind| Expression { kind, position: filter.position };
        let chosen = if let ExpressionKind::Lambda(..) = filter.kind {
            let names =
                Scalar::List(all.iter().map(|column| column.name.as_str().into()).collect());
            let names =
                of_kind(ExpressionKind::Literal(names, DataType::Array(DataType::String.into())));
            let args = vec![names, filter.clone()];
            let call = FunctionCall {
                name: "filter".into(),
                args,
                is_operator: true,
                ..FunctionCall::default()
            };
            self.constant(&of_kind(ExpressionKind::Call(call.into())), "the argument of COLUMNS")?.0
        } else {
            self.constant_pattern(filter, "the argument of COLUMNS")?
        };

        let mut columns = Vec::new();
        if let Scalar::List(names) = &chosen {
            for name in names.iter().map(|name| name.as_str().unwrap_or_default().to_lowercase()) {
                let before = columns.len();
                columns.extend(all.iter().filter(|column| column.key == name).cloned());
                if columns.len() == before {
                    return Err(no_column(&name, all.iter().map(|column| &column.name)));
                }
            }
            return Ok(columns);
        }
        let pattern = chosen.as_str().ok_or_else(|| {
            error!(Invalid, "COLUMNS takes *, a regular expression or an array of names")
        })?;
        let pattern = cursor.pattern.insert(format!("(?i){pattern}"));
        for column in all {
            let matches = self.function("rlike", vec![text(&column.name), text(pattern)])?;
            if self.evaluate(&matches)?.as_bool() == Some(true) {
                columns.push(column);
            }
        }
        Ok(columns)
    }

    /// An alias in which `\0` is the chosen column's name, and `\1` and on are groups of its pattern.
    pub(super) fn alias_for(&mut self, alias: &str, column: &ChosenColumn) -> Result<String> {
        let mut alias = alias.replace("\\0", &column.name);
        for (group, pattern) in (1i64..=9).zip(column.pattern.iter().cycle()) {
            let reference = format!("\\{group}");
            if alias.contains(&reference) {
                let args =
                    vec![text(&column.name), text(pattern), Expr::literal(group, DataType::Int)];
                let part = self.function("regexp_extract", args)?;
                alias =
                    alias.replace(&reference, self.evaluate(&part)?.as_str().unwrap_or_default());
            }
        }
        Ok(alias)
    }
}

fn text(value: &str) -> Expr {
    Expr::literal(value, DataType::String)
}
