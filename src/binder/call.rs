//! Binds calls of scalar, aggregate and table functions.

use super::errors::{At, counted};
use super::level::{Clause, GroupingCall};
use super::pattern::PatternKind;
use super::presence::PresenceMarker;
use super::scope::ScopeColumn;
use super::state::{Binder, Callee, Resolution};
use crate::base::dialect::{Feature, Library, NullOrder, OnLoss};
use crate::base::error::{Error, Position, Result, bail, error};
use crate::expr::aggregate::{AggregateCall, AggregateFunction, WindowFunction};
use crate::expr::{
    self, ColumnSet, Expr, Field, FunctionKind, Generator, canonical_name, function_kind, refusals,
};
use crate::plan::{Generate, SortKey};
use crate::sql::{Expression, ExpressionKind, FunctionCall, Name, OrderKey};
use crate::types::{DataType, SortOrder};

impl Binder<'_> {
    pub(super) fn built_in_call(
        &mut self,
        call: &FunctionCall,
        position: Position,
    ) -> Result<Expr> {
        if let Some(call) = as_other_function(call) {
            return self.built_in_call(&call, position);
        }
        let name = &call.name;
        let kind = function_kind(name);
        if kind == Some(FunctionKind::Aggregate) {
            if let Some(value) = self.with_lent_clauses(call, position)? {
                return Ok(value);
            }
            if let Some(value) = self.defined_aggregate(call)? {
                return Ok(value);
            }
        }
        if let Some(window) = &call.over {
            return self.window_call(call, window);
        }
        match kind {
            _ if name == "try"
                && let [value] = &call.args[..] =>
            {
                self.allow(Feature::Extension("try"))?;
                self.attempt(|binder| binder.expression(value))
            }
            // For definitions alone: an aggregate that overflows is then NULL.
            _ if name == "counting_losses" && !self.open_forms.is_empty() => {
                let outer = std::mem::replace(&mut self.dialect.on_loss, OnLoss::Count);
                let value = self.expression(&call.args[0]);
                self.dialect.on_loss = outer;
                value
            }
            None if name == "grouping" || name == "grouping_id" => {
                refuse_clauses(call)?;
                self.grouping(&call.args, position)
            }
            Some(FunctionKind::Aggregate) => self.aggregate(call),
            Some(FunctionKind::Window) => match self.level().enclosing_window.clone() {
                // Hive lets `sum(x - lag(x)) OVER w` stand for `sum(x - lag(x) OVER w) OVER w`.
                Some(window)
                    if matches!(
                        WindowFunction::named(name),
                        Some(WindowFunction::Lag | WindowFunction::Lead)
                    ) =>
                {
                    self.window_call(call, &window)
                }
                _ => bail!(Invalid, "{name} is a window function, and needs OVER"),
            },
            Some(FunctionKind::Table) => Err(misplaced_table_function(name)),
            Some(FunctionKind::Scalar) | None => self.scalar_call(call),
        }
    }

    fn scalar_call(&mut self, call: &FunctionCall) -> Result<Expr> {
        let mut args = Vec::with_capacity(call.args.len());
        let mut lambdas = Vec::new();
        for (index, arg) in call.args.iter().enumerate() {
            match &arg.kind {
                ExpressionKind::Lambda(parameters, body) => {
                    lambdas.push((&parameters[..], &**body))
                }
                ExpressionKind::Star(..) => args.extend(self.arguments(std::slice::from_ref(arg))?),
                // A field's name must be a constant, so it cannot have been meant as a column.
                ExpressionKind::DoubleQuoted(name)
                    if call.name == "named_struct" && index % 2 == 0 =>
                {
                    args.push(Expr::literal(name.as_str(), DataType::String));
                }
                _ => args.push(self.pattern(arg, PatternKind::of_argument(&call.name, index))?),
            }
        }
        if call.name == "struct" && self.dialect.library == Library::Spark && !args.is_empty() {
            return self.struct_named_by_columns(call, args);
        }
        if let Some(value) = self.defined_call(call, &args)? {
            return refuse_clauses(call).map(|()| value);
        }
        // An operator is bound as a function whose name the imitated engine need not know.
        if !call.is_operator && canonical_name(&call.name).is_some() {
            refusals::check_name(&call.name, self.dialect)?;
        }
        let value = self.call_with_lambdas(&call.name, args, &lambdas)?;
        refuse_clauses(call)?;
        Ok(value)
    }

    /// Spark's `struct`, in which a field that is a column has that column's name.
    fn struct_named_by_columns(&mut self, call: &FunctionCall, values: Vec<Expr>) -> Result<Expr> {
        let has_star = call.args.iter().any(|arg| matches!(arg.kind, ExpressionKind::Star(..)));
        let mut args = Vec::new();
        for (index, value) in values.into_iter().enumerate() {
            let name = match value.as_column() {
                _ if !has_star => call.args[index].field_name(index).text,
                Some(field) => self.level().scope.name_of(field),
                None => format!("col{}", index + 1),
            };
            args.extend([Expr::literal(name.as_str(), DataType::String), value]);
        }
        self.function("named_struct", args)
    }

    /// Binds a call's arguments. A star stands for its columns, as in `hash(*)`.
    pub(super) fn arguments(&mut self, args: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(args.len());
        for arg in args {
            match &arg.kind {
                ExpressionKind::Star(qualifier, span) => {
                    let columns = self.star(qualifier, arg.position)?;
                    let spellings = self.spell_columns(&columns);
                    self.spell_star(span, spellings);
                    self.note_resolution(|| {
                        Resolution::Columns(
                            columns.iter().map(|column| column.key.clone()).collect(),
                        )
                    });
                    bound.extend(columns.iter().map(|column| column.field.expr()));
                }
                _ => bound.push(self.expression(arg)?),
            }
        }
        Ok(bound)
    }

    /// The arguments of an aggregate, of which `count(*)` has none.
    pub(super) fn aggregate_arguments(&mut self, call: &FunctionCall) -> Result<Vec<Expr>> {
        let is_count = AggregateFunction::named(&call.name) == Some(AggregateFunction::Count);
        match &call.args[..] {
            [Expression { kind: ExpressionKind::Star(table, _), position }]
                if is_count && !call.distinct =>
            {
                if table.is_empty() {
                    Ok(Vec::new())
                } else {
                    self.allow(Feature::SinceHive4("count(table.*)"))?;
                    self.presence_arguments(table, *position)
                }
            }
            args => self.arguments(args),
        }
    }

    /// The columns of the current level that `qualifier.*` stands for.
    pub(super) fn star(
        &mut self,
        qualifier: &[Name],
        position: Position,
    ) -> Result<Vec<ScopeColumn>> {
        let qualifier: Vec<&str> = qualifier.iter().map(|name| name.text.as_str()).collect();
        let scope = &self.level().scope;
        let columns: Vec<ScopeColumn> = scope.within(&qualifier).cloned().collect();
        if !columns.is_empty() {
            self.count_expansion(columns.len()).at(position)?;
            return Ok(columns);
        }
        let error = match qualifier.last() {
            Some(table) => {
                error!(NotFound, "there is no table {table} here").suggesting(table, scope.tables())
            }
            None => error!(Invalid, "* needs a FROM clause"),
        };
        Err(error.at(position))
    }

    /// The direction of a sort key, and where its NULLs go: as written, or else as the dialect
    /// says.
    pub(super) fn sort_order(&self, key: &OrderKey) -> SortOrder {
        let nulls_are_least = self.dialect.null_order == NullOrder::Least;
        let usual = if nulls_are_least {
            SortOrder::stored(key.descending)
        } else {
            SortOrder::of_query(key.descending)
        };
        SortOrder { nulls_first: key.nulls_first.unwrap_or(usual.nulls_first), ..usual }
    }

    pub(super) fn sort_keys(&mut self, keys: &[OrderKey]) -> Result<Vec<SortKey>> {
        keys.iter()
            .map(|key| {
                Ok(SortKey { expr: self.expression(&key.value)?, order: self.sort_order(key) })
            })
            .collect()
    }

    /// Records an aggregate on the level that it belongs to, and returns the field of its result.
    fn aggregate(&mut self, call: &FunctionCall) -> Result<Expr> {
        if call.ignore_nulls {
            bail!(Invalid, "IGNORE NULLS needs OVER");
        }
        let clause = std::mem::replace(
            &mut self.level().clause,
            Clause::PerRow("the argument of an aggregate"),
        );
        let mut args = self.aggregate_arguments(call)?;
        // DISTINCT aggregates with equal arguments are computed together, but two calls of `rand()`
        // must not share their values.
        if call.distinct && call.order_by.is_empty() {
            for arg in args.iter_mut().filter(|arg| arg.is_random()) {
                *arg = self.evaluate_once_in_place(arg.clone());
            }
        }
        let mut bound = self.ordered_aggregate(call, args)?;
        bound.filter = self.call_filter(call)?;
        self.level().clause = clause;

        let owner = self.level_of_aggregate(&bound);
        let level = &mut self.levels[owner];
        if let Clause::PerRow(clause) = level.clause {
            let error = error!(Invalid, "an aggregate cannot be used in {clause}");
            return Err(if clause == "WHERE" {
                error.with_hint("HAVING filters groups")
            } else {
                error
            });
        }
        // An aggregate that is written twice is computed once.
        if !bound.args.iter().any(Expr::is_random)
            && let Some((field, _)) = level.aggregates.iter().find(|(_, known)| *known == bound)
        {
            return Ok(field.expr());
        }
        let field = Field::new(bound.function.name(), bound.data_type.clone());
        level.aggregates.push((field.clone(), bound));
        Ok(field.expr())
    }

    /// The aggregate of these arguments, with the call's own ORDER BY if it has one.
    pub(super) fn ordered_aggregate(
        &mut self,
        call: &FunctionCall,
        args: Vec<Expr>,
    ) -> Result<AggregateCall> {
        let keys = self.sort_keys(&call.order_by)?;
        let keys = keys.into_iter().map(|key| (key.expr, key.order)).collect();
        AggregateCall::bind_ordered(&call.name, args, call.distinct, keys, self.dialect)
    }

    /// The condition of `FILTER (WHERE ...)`, if the call has one.
    pub(super) fn call_filter(&mut self, call: &FunctionCall) -> Result<Option<Expr>> {
        let Some(filter) = &call.filter else { return Ok(None) };
        let filter = self.condition(filter)?;
        Ok(Some(self.evaluate_once("filter", filter)))
    }

    /// An aggregate belongs to the innermost SELECT whose columns it reads, which may be an outer
    /// one: in `SELECT (SELECT max(t.a) FROM u) FROM t`, it is `t` that is aggregated.
    fn level_of_aggregate(&self, call: &AggregateCall) -> usize {
        let innermost = self.levels.len() - 1;
        let level_of = |field: &Field| {
            self.levels.iter().rposition(|level| level.scope.has(field.id)).unwrap_or(innermost)
        };
        let fields = call.args.iter().chain(&call.filter).flat_map(Expr::fields);
        fields.map(level_of).max().unwrap_or(innermost)
    }

    /// `grouping(a, b)`, or with no arguments, `grouping__id`.
    pub(super) fn grouping(&mut self, args: &[Expression], position: Position) -> Result<Expr> {
        if let Clause::PerRow(clause) = self.level().clause {
            bail!(Invalid, "grouping cannot be used in {clause}");
        }
        let clause =
            std::mem::replace(&mut self.level().clause, Clause::PerRow("the argument of grouping"));
        let args = self.expressions(args)?;
        let level = self.level();
        level.clause = clause;
        if let Some(known) = level.groupings.iter().find(|known| known.args == args) {
            return Ok(known.result.expr());
        }
        let result = Field::new("grouping", DataType::BigInt);
        level.groupings.push(GroupingCall { result: result.clone(), args, position });
        Ok(result.expr())
    }

    /// A table function, whose columns have the given names or, if there are none, its own.
    pub(super) fn generate(
        &mut self,
        function: &Name,
        args: &[Expression],
        names: &[Name],
    ) -> Result<Generate> {
        let generator = self.generator(&function.text, args).at(function.position)?;
        if !names.is_empty() && names.len() != generator.columns.len() {
            let columns = counted(generator.columns.len(), "column");
            let count = counted(names.len(), "name");
            return Err(error!(Invalid, "{} gives {columns}, but has {count}", function.text)
                .at(names[0].position));
        }
        let field = |(index, (name, data_type)): (usize, &(String, DataType))| {
            Field::new(names.get(index).map_or(name, |name| &name.text).as_str(), data_type.clone())
        };
        Ok(Generate {
            fields: generator.columns.iter().enumerate().map(field).collect(),
            generator,
            outer: function.text.ends_with("_outer"),
        })
    }

    pub(super) fn generator(&mut self, name: &str, args: &[Expression]) -> Result<Generator> {
        match self.callee(name)? {
            Callee::BuiltIn(name) => Generator::bind(&name, self.arguments(args)?, self.dialect),
            Callee::Registered(function) if function.kind == FunctionKind::Table => {
                let args = self.arguments(args)?;
                let rows = expr::call(&function.name, args, self.context.call, self.dialect)?;
                Generator::bind("inline", vec![rows], self.dialect)
            }
            Callee::Macro(definition) => {
                let ExpressionKind::Call(call) = &definition.body.kind else {
                    bail!(Invalid, "{name} is not a table function");
                };
                let args = self.macro_arguments(&definition, args)?;
                self.in_macro(&definition, args, |binder| binder.generator(&call.name, &call.args))
            }
            Callee::Registered(_) => bail!(Invalid, "{name} is not a table function"),
        }
    }

    /// The arguments for `count` that count the rows of the table `qualifier`.
    pub(super) fn presence_arguments(
        &mut self,
        qualifier: &[Name],
        position: Position,
    ) -> Result<Vec<Expr>> {
        let own: ColumnSet =
            self.star(qualifier, position)?.iter().map(|column| column.field.id).collect();
        let level = self.level();
        let others: ColumnSet = level
            .scope
            .columns
            .iter()
            .map(|column| column.field.id)
            .filter(|id| !own.contains(id))
            .collect();
        // With no other table, nothing is padded, and this is `count(*)`.
        if others.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(marker) = level.markers.iter().find(|marker| marker.own == own) {
            return Ok(vec![marker.field.expr()]);
        }
        let field = Field::new("has_row", DataType::Boolean);
        level.markers.push(PresenceMarker { field: field.clone(), own, others, position });
        Ok(vec![field.expr()])
    }
}

/// `first` and `last` are aggregates or window functions, by whether they have OVER, under either of
/// their names.
fn as_other_function(call: &FunctionCall) -> Option<FunctionCall> {
    if !call.name.starts_with("first") && !call.name.starts_with("last") && call.name != "any_value"
    {
        return None;
    }
    let mut other = call.clone();
    match (call.name.as_str(), call.over.is_some()) {
        ("first" | "last", true) => other.name += "_value",
        ("first_value" | "last_value", false) => other.name = call.name.replace("_value", ""),
        ("first" | "last" | "any_value", false) if call.ignore_nulls => {
            other.ignore_nulls = false;
            let kind = ExpressionKind::Literal(true.into(), DataType::Boolean);
            other
                .args
                .extend(call.args.first().map(|arg| Expression { kind, position: arg.position }));
        }
        ("first" | "last", false) if !call.order_by.is_empty() => other.name += "_in_order",
        _ => return None,
    }
    Some(other)
}

pub(super) fn misplaced_table_function(name: &str) -> Error {
    error!(
        Invalid,
        "{name} gives rows, so it must be a whole select item, or follow LATERAL VIEW or FROM"
    )
}

/// Fails if the call of a scalar or table function has a clause that only an aggregate takes.
pub(super) fn refuse_clauses(call: &FunctionCall) -> Result<()> {
    if call.has_clauses() {
        bail!(
            Invalid,
            "{} takes no DISTINCT, ORDER BY, FILTER, IGNORE NULLS or OVER: it is not an aggregate",
            call.name
        );
    }
    Ok(())
}
