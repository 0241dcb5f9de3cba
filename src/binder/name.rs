//! What a name in an expression means: a column of this SELECT or of one around it, a select item,
//! or a struct's field.

use super::errors::At;
use super::level::{Clause, QueryLevel};
use super::scope::{Scope, no_column};
use super::state::{Binder, Resolution};
use super::table_files::FILE_NAME;
use crate::base::dialect::{Feature, OnAmbiguity, Quotes};
use crate::base::error::{Error, Position, Result, bail, error};
use crate::base::settings::keys::QUOTED_IDENTIFIERS;
use crate::expr::{Expr, Field, coercion, with_emulate_hint};
use crate::sql::{Expression, ExpressionKind, GroupBy, Grouping, quote_string};
use crate::types::DataType;
use crate::types::format::backticked;

impl Binder<'_> {
    /// `a.b.c`: the longest start of it that names a column, and then fields of structs.
    pub(super) fn path(&mut self, expression: &Expression) -> Result<Expr> {
        let mut members = Vec::new();
        let mut root = expression;
        while let ExpressionKind::Member(base, name) = &root.kind {
            members.push((name.text.to_lowercase(), name.position));
            root = base;
        }
        members.reverse();
        let (mut value, used) = match &root.kind {
            ExpressionKind::Name(first) | ExpressionKind::QuotedName(first) => {
                let first = first.to_lowercase();
                let parts: Vec<&str> = [&first]
                    .into_iter()
                    .chain(members.iter().map(|(name, _)| name))
                    .map(String::as_str)
                    .collect();
                self.resolve(&parts, root.position)?
            }
            _ => (self.expression(root)?, 1),
        };
        for (name, position) in &members[used - 1..] {
            value = coercion::field_access(value, name).at(*position)?;
        }
        Ok(value)
    }

    /// Resolves the start of a dotted name. Returns its value and how many of `parts` that used.
    ///
    /// The order is: a select item where those are preferred; a column, from the innermost level
    /// outwards; any select item; and last the two functions that need no parentheses.
    fn resolve(&mut self, parts: &[&str], position: Position) -> Result<(Expr, usize)> {
        let innermost = self.levels.len() - 1;
        if self.levels[innermost].prefers_alias(parts)
            && self.levels[innermost].lambda_parameter(parts[0]).is_none()
            && let Some(value) = self.alias(parts[0])?
        {
            return Ok((value, 1));
        }
        for level in (0..=innermost).rev() {
            if let Some(parameter) = self.levels[level].lambda_parameter(parts[0]) {
                return Ok((parameter.expr(), 1));
            }
            // `database.table.column`, then `table.column`, then `column`.
            for used in (1..=parts.len().min(3)).rev() {
                if let Some(field) =
                    self.column_at(level, &parts[..used - 1], parts[used - 1], position)?
                {
                    if used == 3 {
                        self.allow(Feature::SinceHive4("a database before a column's name"))?;
                    }
                    return Ok((field.expr(), used));
                }
            }
        }
        match (self.alias(parts[0])?, parts) {
            (Some(value), _) => {
                // Hive lets a window's keys name an aggregate by its alias.
                let level = self.level();
                if matches!(level.clause, Clause::PerRow(_) | Clause::Select)
                    && !level.spans_rows(&value)
                {
                    self.allow(Feature::Extension("a select item's alias in this clause"))?;
                }
                Ok((value, 1))
            }
            (_, ["grouping__id"]) => Ok((self.grouping(&[], position)?, 1)),
            (_, ["current_user"]) => Ok((self.function("current_user", Vec::new())?, 1)),
            _ => Err(self.unknown(parts)),
        }
    }

    /// The column `qualifier.name` of one level, if it has one.
    fn column_at(
        &mut self,
        level: usize,
        qualifier: &[&str],
        name: &str,
        position: Position,
    ) -> Result<Option<Field>> {
        let scope = &self.levels[level].scope;
        let index = match scope.find(qualifier, name) {
            Ok(None) => return Ok(None),
            Ok(Some(index)) => index,
            Err(_) if let Some(key) = self.levels[level].only_key_named(qualifier, name) => key,
            Err(ambiguous) => {
                let index = scope.first_of_duplicates(qualifier, name).ok_or(ambiguous)?;
                if self.dialect.on_ambiguity == OnAmbiguity::Refuse {
                    let error = error!(Invalid, "the subquery has two columns named {name}");
                    return Err(with_emulate_hint(
                        error.with_hint("give one of them another name with AS"),
                    ));
                }
                self.warn(
                    position,
                    format!(
                        "the subquery has two columns named {name}; as in Hive, the first is used"
                    ),
                );
                index
            }
        };
        let table = self.levels[level].scope.columns[index].table.clone();
        self.note_resolution(|| Resolution::Column { depth: level, table });
        let level = &mut self.levels[level];
        let field = &level.scope.columns[index].field;
        if !matches!(level.clause, Clause::PerRow(_)) {
            level.first_uses.entry(field.id).or_insert(position);
        }
        Ok(Some(field.clone()))
    }

    /// The value of the select item of that name.
    fn alias(&mut self, name: &str) -> Result<Option<Expr>> {
        let level = self.level();
        let mut named = level
            .items
            .iter()
            .filter(|item| item.name.to_lowercase() == name)
            .map(|item| &item.value);
        let Some(value) = named.next() else { return Ok(None) };
        if named.any(|other| other != value) {
            return Err(error!(Invalid, "the name {name} is ambiguous")
                .with_hint("two select items have it"));
        }
        let value = value.clone();
        level.check_row_wise(&value, name)?;
        // The item's whole expression is copied to this place.
        self.check_depth_with(&value)?;
        self.count_expansion(value.nodes().count())?;
        self.note_resolution(|| Resolution::SelectItem);
        Ok(Some(value))
    }

    /// The error for a name that means nothing, with the nearest that would.
    #[cold]
    fn unknown(&self, parts: &[&str]) -> Error {
        let scopes = || self.levels.iter().rev().map(|level| &level.scope);
        let columns = |qualifier| {
            scopes().flat_map(move |scope| scope.within(qualifier)).map(|column| &column.name)
        };
        let name = parts[parts.len().min(2) - 1];
        if name == FILE_NAME {
            return error!(Unsupported, "only an external table has the virtual column {name}");
        }
        if matches!(name, "block__offset__inside__file" | "row__id") {
            return error!(Unsupported, "the virtual column {name} is not supported");
        }
        if parts.len() == 1 {
            let aliases = self
                .levels
                .last()
                .into_iter()
                .flat_map(|level| &level.items)
                .map(|item| &item.name);
            return no_column(name, columns(&[]).chain(aliases));
        }
        if columns(&parts[..1]).next().is_some() {
            return error!(NotFound, "there is no column {name} in {}", parts[0])
                .suggesting(name, columns(&parts[..1]));
        }
        let names = scopes().flat_map(Scope::tables).chain(columns(&[]));
        error!(NotFound, "there is no table or column {} here", parts[0])
            .suggesting(parts[0], names)
    }

    /// `"text"`, which is a string in HiveQL and a name in standard SQL.
    pub(super) fn double_quoted(&mut self, text: &str, position: Position) -> Result<Expr> {
        let name = text.to_lowercase();
        if self.dialect.quotes == Quotes::Standard {
            return Ok(self.resolve(&[&name], position)?.0);
        }
        // Within the select list, `"a" AS a, "a" AS b` is common and clearly means the string, so
        // an earlier item of that name raises no doubt.
        let is_alias = |level: &QueryLevel| {
            level.clause != Clause::Select && level.items.iter().any(|item| item.name == name)
        };
        let is_column =
            |level: &QueryLevel| level.scope.columns.iter().any(|column| column.key == name);
        if self.levels.iter().any(|level| is_alias(level) || is_column(level)) {
            let spellings = format!(
                "for the column write {}, and for the string {}",
                backticked(&name),
                quote_string(text)
            );
            if self.dialect.on_ambiguity == OnAmbiguity::Refuse {
                let error = error!(
                    Invalid,
                    "{text:?} is a string in HiveQL, but there is a column of that name"
                );
                let hint = format!(
                    "{spellings}; SET {QUOTED_IDENTIFIERS}=standard makes double quotes hold names"
                );
                return Err(with_emulate_hint(error.with_hint(hint)));
            }
            self.warn(position, format!("{text:?} is a string in HiveQL; {spellings}"));
        }
        Ok(Expr::literal(text, DataType::String))
    }
}

impl QueryLevel {
    fn lambda_parameter(&self, name: &str) -> Option<&Field> {
        self.lambda_parameters.iter().rfind(|parameter| *parameter.name == *name)
    }

    /// Notes the keys, and finds those of the form `table.column`, before the select list is bound.
    pub(super) fn note_keys(&mut self, group_by: Option<&GroupBy>) {
        let mut keys = Vec::new();
        let mut elements = match group_by {
            Some(GroupBy::Elements(elements)) => elements.iter().collect(),
            Some(GroupBy::KeysAndSets(listed, _)) => {
                keys.extend(listed);
                Vec::new()
            }
            Some(GroupBy::All) | None => Vec::new(),
        };
        while let Some(element) = elements.pop() {
            match element {
                Grouping::Keys(more) => keys.extend(more),
                Grouping::Rollup(sets) | Grouping::Cube(sets) => keys.extend(sets.iter().flatten()),
                Grouping::Sets(inner) => elements.extend(inner),
            }
        }
        self.written_keys = keys.iter().copied().cloned().collect();
        for key in keys {
            if let ExpressionKind::Member(table, column) = &key.kind
                && let ExpressionKind::Name(table) | ExpressionKind::QuotedName(table) = &table.kind
                && let Ok(Some(index)) =
                    self.scope.find(&[&table.to_lowercase()], &column.text.to_lowercase())
                && !self.qualified_keys.contains(&index)
            {
                self.qualified_keys.push(index);
            }
        }
    }

    /// Once rows are grouped only the keys are left, so a name that several tables have means the
    /// one key of that name.
    fn only_key_named(&self, qualifier: &[&str], name: &str) -> Option<usize> {
        let is_grouped = !matches!(self.clause, Clause::PerRow(_));
        let mut named = self.qualified_keys.iter().filter(|&&index| {
            let column = &self.scope.columns[index];
            column.key == name && column.is_within(qualifier)
        });
        named.next().copied().filter(|_| is_grouped && named.next().is_none())
    }

    /// Whether a select item's name hides a column's: in ORDER BY, and after grouping unless the
    /// column is a key.
    fn prefers_alias(&self, parts: &[&str]) -> bool {
        // `t.a` reads the table `t`, even if an item is called `t`.
        if parts.len() > 1 && self.scope.within(&parts[..1]).next().is_some() {
            return false;
        }
        let is_key = |index: usize| self.keys.contains(&self.scope.columns[index].field.expr());
        match self.clause {
            Clause::OrderBy => true,
            Clause::Qualify if self.keys.is_empty() => false,
            Clause::Having | Clause::Qualify => {
                !matches!(self.scope.find(&[], parts[0]), Ok(Some(index)) if is_key(index))
            }
            Clause::PerRow(_) | Clause::Select => false,
        }
    }

    /// Whether a value is only known once rows are grouped or windowed.
    pub(super) fn spans_rows(&self, value: &Expr) -> bool {
        let mut wanted = value.columns();
        for step in self.pending.operators.iter().rev() {
            if wanted.contains(&step.result.id) {
                if step.is_window() {
                    return true;
                }
                wanted.extend(step.reads().iter().map(|field| field.id));
            }
        }
        let mut grouped = self
            .aggregates
            .iter()
            .map(|(field, _)| field)
            .chain(self.groupings.iter().map(|call| &call.result));
        grouped.any(|field| wanted.contains(&field.id))
    }

    /// Refuses the select item `name` where its aggregate or window function could not have been
    /// written.
    pub(super) fn check_row_wise(&self, value: &Expr, name: &str) -> Result<()> {
        let is_generated =
            |field: &Field| self.generate.iter().any(|generate| generate.fields.contains(field));
        match self.clause {
            Clause::PerRow(_) | Clause::Having if value.fields().any(is_generated) => Err(error!(
                Invalid,
                "{name} comes from a table function, which has not run yet at this point"
            )
            .with_hint("use LATERAL VIEW")),
            Clause::PerRow(clause) if self.spans_rows(value) => {
                bail!(
                    Invalid,
                    "{name} has an aggregate or window function, which cannot be used in {clause}"
                )
            }
            _ => Ok(()),
        }
    }
}
