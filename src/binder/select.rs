//! Binds one SELECT: first every clause's expressions, then the operators, in the order that SQL
//! applies them.

use std::collections::{HashMap, HashSet};

use super::call::refuse_clauses;
use super::errors::{At, counted};
use super::grouping::{GroupingSets, replace_known};
use super::level::{Clause, Item, Level};
use super::rows::{Input, Rows, pass_through};
use super::scope::{Scope, no_column};
use super::state::Binder;
use crate::base::dialect::{KeyNumbers, LoneHaving, Quotes};
use crate::base::error::{Position, Result, error};
use crate::expr::{Expr, Field, FunctionKind, coercion};
use crate::plan::{Aggregate, Operator, Plan, SortKey};
use crate::sql::{
    Expression, Form, Name, OrderKey, Query, Replacement, Select, SelectItem, limits,
};
use crate::types::{DataType, Scalar};

/// The clauses that a [`Level`] has no need to know.
#[derive(Default)]
struct Clauses {
    filter: Option<Expr>,
    sets: Option<GroupingSets>,
    having: Option<Expr>,
    qualify: Option<Expr>,
    order_by: Vec<(SortKey, Position)>,
}

impl Binder<'_> {
    /// `query` has the ORDER BY, which may use what `select` reads as well as what it outputs.
    pub(super) fn select(&mut self, select: &Select, query: &Query, input: Input) -> Result<Rows> {
        let Input { plan, scope } = select
            .lateral_views
            .iter()
            .try_fold(input, |input, view| self.lateral_view(input, view))?;
        let (clauses, level) =
            self.within(scope, Clause::Select, |binder| binder.clauses(select, query))?;
        build(plan, level, clauses, select.distinct)
    }

    /// Applies the ORDER BY of a query that is not a plain SELECT.
    pub(super) fn sorted(&mut self, rows: Rows, query: &Query) -> Result<Rows> {
        if query.order_by.is_empty() && query.distribute_by.is_empty() {
            return Ok(rows);
        }
        let select = Select { items: vec![SelectItem::star(query.position)], ..Select::default() };
        self.select(
            &select,
            query,
            Input { scope: Scope::new(Vec::new(), rows.columns), plan: rows.plan },
        )
    }

    fn clauses(&mut self, select: &Select, query: &Query) -> Result<Box<Clauses>> {
        let mut clauses = Box::<Clauses>::default();
        self.level().windows.clone_from(&select.windows);
        let mut starred = Vec::new();
        for item in &select.items {
            match item {
                SelectItem::Expression { value, aliases } => {
                    self.select_item(value, aliases)?;
                    self.free_constant_key(select.group_by.as_ref());
                }
                SelectItem::Star { qualifier, exclude, replace, position, span } => {
                    let first = self.level().items.len();
                    self.star_item(qualifier, exclude, replace, *position, span)?;
                    starred.extend(first..self.level().items.len());
                }
            }
            limits::check(self.level().items.len(), limits::COLUMNS, "columns")?;
        }
        if self.naming_query.is_some_and(|naming| std::ptr::eq(naming, query)) {
            self.level().qualify_clashes(&starred);
        }
        clauses.filter = self.clause(Clause::Row("WHERE"), &select.filter)?;
        if let Some(group_by) = &select.group_by {
            clauses.sets = Some(self.group_by(group_by)?);
        }
        clauses.having = self.clause(Clause::Having, &select.having)?;
        clauses.qualify = self.clause(Clause::Qualify, &select.qualify)?;
        clauses.order_by = self.order_by(query)?;
        let having_groups =
            clauses.having.is_some() && self.dialect.lone_having == LoneHaving::OneGroup;
        let level = self.level();
        level.is_grouped_by_having_alone =
            having_groups && clauses.sets.is_none() && level.aggregates.is_empty();
        Ok(clauses)
    }

    fn clause(&mut self, clause: Clause, condition: &Option<Expression>) -> Result<Option<Expr>> {
        self.level().clause = clause;
        condition.as_ref().map(|condition| self.condition(condition)).transpose()
    }

    fn add_item(&mut self, name: String, value: Expr, position: Position) {
        let value = self.stable(&name, value);
        self.level().items.push(Item { name, value, position });
    }

    fn select_item(&mut self, value: &Expression, aliases: &[Name]) -> Result<()> {
        let position = value.position;
        if let Form::Call(call) = &value.kind
            && self.kind_of(&call.name) == Some(FunctionKind::Table)
        {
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
            return Ok(());
        }
        if aliases.is_empty() && self.matching_columns(value)? {
            return Ok(());
        }
        let bound = self.expression(value)?;
        let level = self.level();
        let name = match (aliases, &value.kind) {
            ([alias], _) => alias.text.clone(),
            (
                [],
                Form::Name(name)
                | Form::QuotedName(name)
                | Form::Member(_, Name { text: name, .. }),
            ) => {
                let shown = bound.as_column().map(|field| level.scope.name_of(field));
                shown
                    .filter(|shown| shown.eq_ignore_ascii_case(name))
                    .unwrap_or_else(|| name.to_lowercase())
            }
            ([], _) => format!("_c{}", level.items.len()),
            _ => {
                return Err(error!(Invalid, "only a table function can have several aliases")
                    .at(aliases[1].position));
            }
        };
        self.add_item(name, bound, position);
        Ok(())
    }

    /// Under `hive.support.quoted.identifiers=none`, backticks hold a regular expression for the
    /// columns to select.
    fn matching_columns(&mut self, value: &Expression) -> Result<bool> {
        let position = value.position;
        let (qualifier, pattern) = match &value.kind {
            Form::QuotedName(pattern) => (Vec::new(), pattern),
            Form::Member(table, pattern) => match &table.kind {
                Form::Name(table) => (vec![Name { text: table.clone(), position }], &pattern.text),
                _ => return Ok(false),
            },
            _ => return Ok(false),
        };
        if self.dialect.quotes != Quotes::Pattern || !is_pattern(pattern) {
            return Ok(false);
        }
        // Hive's idiom for "all but these" is possessive, which the regex crate would silently read
        // otherwise.
        let (source, is_exclusion) =
            pattern.strip_suffix("?+.+").map_or((&**pattern, false), |names| (names, true));
        let regex = regex::Regex::new(&format!("(?i)^(?:{source})"));
        let whole = regex::Regex::new(&format!("(?i)^(?:{source})$"));
        let (Ok(start), Ok(whole)) = (regex, whole) else {
            return Err(error!(Invalid, "{pattern} is not a valid regular expression").at(position));
        };
        let mut columns = self.star(&qualifier, position)?;
        columns.retain(|column| match is_exclusion {
            true => start.find(&column.name).is_none_or(|found| found.end() < column.name.len()),
            false => whole.is_match(&column.name),
        });
        if columns.is_empty() {
            return Err(error!(NotFound, "no column matches {pattern}").at(position));
        }
        columns
            .into_iter()
            .for_each(|column| self.add_item(column.name, column.field.expr(), position));
        Ok(true)
    }

    fn star_item(
        &mut self,
        qualifier: &[Name],
        exclude: &[Name],
        replace: &[Replacement],
        position: Position,
        span: &std::ops::Range<usize>,
    ) -> Result<()> {
        // Each column's name and value, and the SQL for it in a view.
        let mut columns: Vec<(String, Expr, Option<String>)> = Vec::new();
        if let Some(fields) = self.struct_star(qualifier, position)? {
            for (name, value) in fields {
                let spelling = self.spell_field(qualifier, &name);
                columns.push((name, value, spelling));
            }
        } else {
            let found = self.star(qualifier, position)?;
            let spellings = self.spell_columns(&found);
            columns.extend(
                found
                    .into_iter()
                    .zip(spellings)
                    .map(|(it, spelling)| (it.name, it.field.expr(), spelling)),
            );
        }
        let is = |name: &Name, column: &str| column.to_lowercase() == name.text;
        for name in exclude.iter().chain(replace.iter().map(|replacement| &replacement.name)) {
            if !columns.iter().any(|column| is(name, &column.0)) {
                return Err(
                    no_column(&name.text, columns.iter().map(|column| &column.0)).at(name.position)
                );
            }
        }
        columns.retain(|column| !exclude.iter().any(|name| is(name, &column.0)));
        if columns.is_empty() {
            return Err(error!(Invalid, "every column is excluded").at(position));
        }
        let mut spellings = Vec::new();
        for (name, mut value, mut spelling) in columns {
            if let Some(replacement) =
                replace.iter().find(|replacement| is(&replacement.name, &name))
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

    /// A key of GROUP BY or ORDER BY, where a whole number is a place in the select list unless
    /// `numbers` says otherwise.
    pub(super) fn key(&mut self, key: &Expression, numbers: KeyNumbers) -> Result<Expr> {
        let Form::Literal(Scalar::Int(place), DataType::Int) = key.kind else {
            return self.expression(key);
        };
        if numbers == KeyNumbers::Constants {
            return self.expression(key);
        }
        let level = self.level();
        let Some(item) = usize::try_from(place - 1).ok().and_then(|index| level.items.get(index))
        else {
            let items = counted(level.items.len(), "item");
            return Err(error!(Invalid, "there is no item {place}: the select list has {items}")
                .at(key.position));
        };
        level.check_row_wise(&item.value, &format!("item {place}")).at(key.position)?;
        let value = item.value.clone();
        self.expand(value.nodes().count()).map(|()| value)
    }

    fn order_by(&mut self, query: &Query) -> Result<Vec<(SortKey, Position)>> {
        self.level().clause = Clause::OrderBy;
        self.expressions(&query.distribute_by)?;
        let mut keys = Vec::new();
        for key @ OrderKey { value, .. } in &query.order_by {
            let values = match value.kind {
                Form::Star(..) => {
                    self.level().items.iter().map(|item| item.value.clone()).collect()
                }
                _ => vec![self.key(value, self.dialect.order_by_numbers)?],
            };
            let order = self.sort_order(key);
            let varying = values.into_iter().filter(|expr| expr.as_literal().is_none());
            keys.extend(varying.map(|expr| (SortKey { expr, order }, value.position)));
        }
        Ok(keys)
    }
}

pub(super) fn is_pattern(name: &str) -> bool {
    name.chars().any(|c| !c.is_alphanumeric() && c != '_')
}

fn build(
    mut plan: Plan,
    mut level: Box<Level>,
    mut clauses: Box<Clauses>,
    distinct: bool,
) -> Result<Rows> {
    for marker in &level.markers {
        marker.add_to(&mut plan)?;
    }
    if let Some(filter) = clauses.filter.take() {
        plan = level.pending.filter(plan, filter)?;
    }
    let mut generate = level.generate.take();
    let has_aggregates = !level.aggregates.is_empty() || !level.groupings.is_empty();
    if clauses.sets.is_some() || has_aggregates || level.is_grouped_by_having_alone {
        let later = (clauses.having.iter_mut().chain(&mut clauses.qualify))
            .chain(generate.iter_mut().flat_map(|generate| &mut generate.generator.args))
            .chain(clauses.order_by.iter_mut().map(|(key, _)| &mut key.expr));
        plan = level.group(plan, clauses.sets.take(), later.collect())?;
    }
    if let Some(having) = clauses.having.take() {
        plan = level.pending.filter(plan, having)?;
    }
    if let Some(generate) = generate {
        plan = level
            .pending
            .take_for(&generate.generator.args)
            .attach(plan)?
            .then(Operator::Generate(generate));
    }
    // The select list's subqueries wait for the rows that QUALIFY keeps.
    if let Some(qualify) = clauses.qualify {
        plan = level.pending.take_windows().attach(plan)?;
        plan = level.pending.filter(plan, qualify)?;
    }
    plan = std::mem::take(&mut level.pending).attach(plan)?;
    output(plan, level.items, clauses.order_by, distinct)
}

/// Computes the select list, removes duplicates and sorts.
fn output(
    plan: Plan,
    items: Vec<Item>,
    order_by: Vec<(SortKey, Position)>,
    distinct: bool,
) -> Result<Rows> {
    // A column of the input passes through once. A second mention, or a column of an outer query,
    // gets a new field.
    let input = plan.fields();
    let mut unused: HashSet<_> = input.iter().map(|field| field.id).collect();
    let (mut columns, mut computed) = (Vec::new(), Vec::new());
    for Item { name, value, .. } in items {
        let passing = value.as_column().filter(|field| unused.remove(&field.id)).cloned();
        let field = passing.unwrap_or_else(|| Field::new(name.as_str(), value.data_type.clone()));
        columns.push((name, field.clone()));
        computed.push((field, value));
    }

    let (mut keys, mut hidden) = (Vec::new(), Vec::new());
    if !order_by.is_empty() {
        let known: HashMap<Expr, Field> =
            computed.iter().rev().map(|(field, value)| (value.clone(), field.clone())).collect();
        for (mut key, position) in order_by {
            replace_known(&mut key.expr, &known);
            for field in key.expr.fields().filter(|field| unused.remove(&field.id)) {
                if distinct {
                    return Err(error!(
                        Invalid,
                        "with SELECT DISTINCT, ORDER BY can only use what is selected"
                    )
                    .at(position));
                }
                hidden.push(pass_through(field));
            }
            keys.push(key);
        }
    }

    let outputs = || columns.iter().map(|(_, field)| pass_through(field)).collect::<Vec<_>>();
    let has_hidden = !hidden.is_empty();
    computed.extend(hidden);
    let mut plan = if computed.iter().map(|(field, _)| field).eq(&input) {
        plan
    } else {
        plan.project(computed)
    };
    if distinct {
        plan =
            plan.then(Operator::Aggregate(Aggregate { keys: outputs(), aggregates: Vec::new() }));
    }
    if !keys.is_empty() {
        plan = plan.then(Operator::Sort(keys));
    }
    if has_hidden {
        plan = plan.project(outputs());
    }
    Ok(Rows { plan, columns })
}
