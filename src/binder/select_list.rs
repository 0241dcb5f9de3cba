//! Binds the items of a select list: expressions, stars, patterns and a table function.

use super::call::refuse_clauses;
use super::errors::At;
use super::level::OutputItem;
use super::scope::{is_pattern, no_column};
use super::state::Binder;
use crate::base::dialect::{Feature, Quotes};
use crate::base::error::{Position, Result, error};
use crate::expr::{Expr, JavaRegex, coercion};
use crate::sql::{
    Expression, ExpressionKind, FunctionCall, Name, Query, Replacement, Select, SelectItem, limits,
};
use crate::types::DataType;

/// One of the columns that a star stands for.
struct StarColumn {
    name: String,
    value: Expr,
    /// The SQL that takes its place in the stored text of a view.
    spelling: Option<String>,
}

impl Binder<'_> {
    /// Binds the items into the current level.
    pub(super) fn select_list(&mut self, select: &Select, query: &Query) -> Result<()> {
        // The indexes of the items that stars stand for.
        let mut starred = Vec::new();
        for item in &select.items {
            match item {
                SelectItem::Expression { value, aliases, .. } => {
                    self.select_item(value, aliases)?;
                    self.unfold_constant_key(select.group_by.as_ref());
                }
                SelectItem::Star { qualifier, exclude, replace, position, span } => {
                    let first = self.level().items.len();
                    self.star_item(qualifier, exclude, replace, *position, span)?;
                    starred.extend(first..self.level().items.len());
                }
            }
            limits::check(self.level().items.len(), limits::COLUMNS, "columns")?;
        }
        if self.level().generate.is_some() && select.items.len() > 1 {
            self.allow(Feature::Extension("a table function beside other select items"))?;
        }
        // The columns of a materialized view need different names.
        if self.naming_query.is_some_and(|naming| std::ptr::eq(naming, query)) {
            self.level().qualify_clashes(&starred);
        }
        Ok(())
    }

    fn add_item(&mut self, name: String, value: Expr, position: Position) {
        // Other clauses copy the value wherever they use the item's name.
        let value = self.evaluate_once(&name, value);
        self.level().items.push(OutputItem { name, value, position });
    }

    fn select_item(&mut self, value: &Expression, aliases: &[Name]) -> Result<()> {
        let position = value.position;
        if let ExpressionKind::Call(call) = &value.kind
            && !call.is_operator
            && self.is_table_function(&call.name).at(position)?
        {
            return self.table_function_item(call, aliases, position);
        }
        if aliases.is_empty() && self.matching_columns(value)? {
            return Ok(());
        }
        if let [_, second, ..] = aliases {
            return Err(error!(Invalid, "only a table function can have several aliases")
                .at(second.position));
        }
        for (column, bound) in self.for_each_column(|binder| binder.expression(value))? {
            let name = match (aliases.first(), column) {
                (Some(alias), Some(column)) => {
                    self.alias_for(&alias.text, &column).at(alias.position)?
                }
                (Some(alias), None) => alias.text.clone(),
                (None, Some(column)) => column.name,
                (None, None) => self.item_name(value, &bound),
            };
            self.add_item(name, bound, position);
        }
        Ok(())
    }

    /// The name of the next item, if it has no alias.
    pub(super) fn item_name(&mut self, written: &Expression, bound: &Expr) -> String {
        let level = self.level();
        match &written.kind {
            ExpressionKind::Name(name)
            | ExpressionKind::QuotedName(name)
            | ExpressionKind::Member(_, Name { text: name, .. }) => {
                // A file's column keeps its own capitals.
                let shown = bound.as_column().map(|field| level.scope.name_of(field));
                shown
                    .filter(|shown| shown.eq_ignore_ascii_case(name))
                    .unwrap_or_else(|| name.to_lowercase())
            }
            // Hive's name for an expression that has no alias.
            _ => format!("_c{}", level.items.len()),
        }
    }

    /// A table function, such as `explode(a)`, gives an item for each of its columns.
    fn table_function_item(
        &mut self,
        call: &FunctionCall,
        aliases: &[Name],
        position: Position,
    ) -> Result<()> {
        refuse_clauses(call).at(position)?;
        if self.level().generate.is_some() {
            let error =
                error!(Invalid, "a select list can have only one table function").at(position);
            return Err(error.with_hint("use LATERAL VIEW"));
        }
        let function = Name { text: call.name.clone(), position };
        let generate = self.generate(&function, &call.args, aliases)?;
        for field in &generate.fields {
            self.add_item(field.name.to_string(), field.expr(), position);
        }
        self.level().generate = Some(generate);
        Ok(())
    }

    /// Under `hive.support.quoted.identifiers=none`, backticks hold a regular expression. If
    /// `value` is one, selects the columns that match it and returns true.
    fn matching_columns(&mut self, value: &Expression) -> Result<bool> {
        let position = value.position;
        let (qualifier, pattern) = match &value.kind {
            ExpressionKind::QuotedName(pattern) => (Vec::new(), pattern),
            ExpressionKind::Member(table, pattern) => match &table.kind {
                ExpressionKind::Name(table) => {
                    (vec![Name { text: table.clone(), position }], &pattern.text)
                }
                _ => return Ok(false),
            },
            _ => return Ok(false),
        };
        if self.dialect.quotes != Quotes::Pattern || !is_pattern(pattern) {
            return Ok(false);
        }
        let regex = JavaRegex::whole(&format!("(?i){pattern}")).at(position)?;
        let mut columns = Vec::new();
        for column in self.star(&qualifier, position)? {
            if regex.is_match(&column.name).at(position)? {
                columns.push(column);
            }
        }
        if columns.is_empty() {
            return Err(error!(NotFound, "no column matches {pattern}").at(position));
        }
        for column in columns {
            self.add_item(column.name, column.field.expr(), position);
        }
        Ok(true)
    }

    /// `qualifier.* EXCLUDE (...) REPLACE (...)`, which is written at `span`.
    fn star_item(
        &mut self,
        qualifier: &[Name],
        exclude: &[Name],
        replace: &[Replacement],
        position: Position,
        span: &std::ops::Range<usize>,
    ) -> Result<()> {
        let mut columns = self.star_columns(qualifier, position)?;
        let is_named = |name: &Name, column: &str| column.to_lowercase() == name.text;
        for name in exclude.iter().chain(replace.iter().map(|replacement| &replacement.name)) {
            if !columns.iter().any(|column| is_named(name, &column.name)) {
                let known = columns.iter().map(|column| &column.name);
                return Err(no_column(&name.text, known).at(name.position));
            }
        }
        columns.retain(|column| !exclude.iter().any(|name| is_named(name, &column.name)));
        if columns.is_empty() {
            return Err(error!(Invalid, "every column is excluded").at(position));
        }
        let mut spellings = Vec::new();
        for StarColumn { name, mut value, mut spelling } in columns {
            if let Some(replacement) =
                replace.iter().find(|replacement| is_named(&replacement.name, &name))
            {
                value = self.expression(&replacement.value)?;
                spelling = self.spell_replacement(replacement);
            }
            self.add_item(name, value, position);
            spellings.push(spelling);
        }
        self.spell_star(span, spellings);
        Ok(())
    }

    /// What `qualifier.*` stands for: the fields of a struct, or the columns of tables.
    fn star_columns(&mut self, qualifier: &[Name], position: Position) -> Result<Vec<StarColumn>> {
        let mut columns = Vec::new();
        if let Some(fields) = self.struct_star(qualifier, position)? {
            for (name, value) in fields {
                let spelling = self.spell_field(qualifier, &name);
                columns.push(StarColumn { name, value, spelling });
            }
        } else {
            let found = self.star(qualifier, position)?;
            let spellings = self.spell_columns(&found);
            for (column, spelling) in found.into_iter().zip(spellings) {
                columns.push(StarColumn {
                    value: column.field.expr(),
                    name: column.name,
                    spelling,
                });
            }
        }
        Ok(columns)
    }

    /// The fields of `qualifier`, if it names a struct and not a table.
    fn struct_star(
        &mut self,
        qualifier: &[Name],
        position: Position,
    ) -> Result<Option<Vec<(String, Expr)>>> {
        let parts: Vec<&str> = qualifier.iter().map(|name| name.text.as_str()).collect();
        let scope = &self.level().scope;
        let Some((name, table)) =
            parts.split_last().filter(|_| scope.within(&parts).next().is_none())
        else {
            return Ok(None);
        };
        let Some(index) = scope.find(table, name).at(position)? else { return Ok(None) };
        let field = &scope.columns[index].field;
        let DataType::Struct(members) = &field.data_type else { return Ok(None) };
        let member =
            |name: &String| Ok((name.clone(), coercion::field_access(field.expr(), name)?));
        members.iter().map(|field| member(&field.name)).collect::<Result<_>>().map(Some)
    }
}
