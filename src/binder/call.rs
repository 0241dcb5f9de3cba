//! Binds calls of scalar, aggregate and table functions.

use super::errors::{At, counted};
use super::level::Clause;
use super::pattern::PatternKind;
use super::presence::Marker;
use super::scope::ScopeColumn;
use super::state::{Binder, Resolution};
use crate::base::dialect::NullOrder;
use crate::base::error::{Position, Result, bail, error};
use crate::expr::aggregate::{AggregateCall, AggregateFunction, WindowFunction};
use crate::expr::{ColumnSet, Expr, Field, FunctionKind, Generator, call_builtin, function_kind};
use crate::plan::{Generate, SortKey};
use crate::sql::{Call, Expression, Form, Name, OrderKey};
use crate::types::{DataType, SortOrder};

impl Binder<'_> {
    /// A user's function hides one that is built in.
    pub(super) fn kind_of(&self, name: &str) -> Option<FunctionKind> {
        let is_users =
            self.context.call.user_functions.iter().any(|function| function.name == name);
        if is_users { Some(FunctionKind::Scalar) } else { function_kind(name) }
    }

    pub(super) fn call(&mut self, call: &Call, position: Position) -> Result<Expr> {
        let name = &call.name;
        if let Some(window) = &call.over {
            return self.window_call(call, window);
        }
        match self.kind_of(name) {
            None if name == "grouping" || name == "grouping_id" => {
                refuse_clauses(call).and_then(|()| self.grouping(&call.args, position))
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
            Some(FunctionKind::Table) => {
                bail!(
                    Invalid,
                    "{name} gives rows, so it must be a whole select item, or follow LATERAL VIEW or FROM"
                )
            }
            Some(FunctionKind::Scalar) | None => self.scalar_call(call),
        }
    }

    fn scalar_call(&mut self, call: &Call) -> Result<Expr> {
        let mut args = Vec::with_capacity(call.args.len());
        for (index, arg) in call.args.iter().enumerate() {
            match &arg.kind {
                Form::Star(..) => args.extend(self.arguments(std::slice::from_ref(arg))?),
                // A field's name must be a constant, so it cannot have been meant as a column.
                Form::DoubleQuoted(name) if call.name == "named_struct" && index % 2 == 0 => {
                    args.push(Expr::literal(name.as_str(), DataType::String));
                }
                _ => args.push(self.pattern(arg, PatternKind::of_argument(&call.name, index))?),
            }
        }
        let bind = if call.is_operator { call_builtin } else { crate::expr::call };
        let value = bind(&call.name, args, self.context.call, self.dialect)?;
        refuse_clauses(call).map(|()| value)
    }

    /// A star stands for its columns, as in `hash(*)`.
    pub(super) fn arguments(&mut self, args: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(args.len());
        for arg in args {
            match &arg.kind {
                Form::Star(qualifier, span) => {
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
    pub(super) fn aggregate_arguments(&mut self, call: &Call) -> Result<Vec<Expr>> {
        let is_count = AggregateFunction::named(&call.name) == Some(AggregateFunction::Count);
        match &call.args[..] {
            [Expression { kind: Form::Star(table, _), position }] if is_count && !call.distinct => {
                if table.is_empty() {
                    Ok(Vec::new())
                } else {
                    self.rows_of(table, *position)
                }
            }
            args => self.arguments(args),
        }
    }

    pub(super) fn star(
        &mut self,
        qualifier: &[Name],
        position: Position,
    ) -> Result<Vec<ScopeColumn>> {
        let qualifier: Vec<&str> = qualifier.iter().map(|name| name.text.as_str()).collect();
        let scope = &self.level().scope;
        let columns: Vec<ScopeColumn> = scope.within(&qualifier).cloned().collect();
        match qualifier.last() {
            _ if !columns.is_empty() => self.expand(columns.len()).map(|()| columns),
            Some(table) => Err(error!(NotFound, "there is no table {table} here")
                .suggesting(table, scope.tables())),
            None => Err(error!(Invalid, "* needs a FROM clause")),
        }
        .at(position)
    }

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

    fn aggregate(&mut self, call: &Call) -> Result<Expr> {
        if call.ignore_nulls {
            bail!(Invalid, "IGNORE NULLS needs OVER");
        }
        let clause = std::mem::replace(
            &mut self.level().clause,
            Clause::Row("the argument of an aggregate"),
        );
        let mut args = self.aggregate_arguments(call)?;
        // DISTINCT aggregates with equal arguments are computed together, which must not make them
        // share a draw.
        for arg in args
            .iter_mut()
            .filter(|arg| call.distinct && call.order_by.is_empty() && arg.is_random())
        {
            *arg = self.stable_in_place(arg.clone());
        }
        let keys =
            self.sort_keys(&call.order_by)?.into_iter().map(|key| (key.expr, key.order)).collect();
        let filter = call.filter.as_ref().map(|filter| self.condition(filter)).transpose()?;
        let filter = filter.map(|filter| self.stable("filter", filter));
        self.level().clause = clause;
        let mut bound =
            AggregateCall::bind_ordered(&call.name, args, call.distinct, keys, self.dialect)?;
        bound.filter = filter;

        // An aggregate belongs to the innermost SELECT whose columns it reads, which need not be
        // the one it is in.
        let innermost = self.levels.len() - 1;
        let owner = |field: &Field| {
            self.levels.iter().rposition(|level| level.scope.has(field.id)).unwrap_or(innermost)
        };
        let owner = bound
            .args
            .iter()
            .chain(&bound.filter)
            .flat_map(Expr::fields)
            .map(owner)
            .max()
            .unwrap_or(innermost);
        let level = &mut self.levels[owner];
        if let Clause::Row(clause) = level.clause {
            let error = error!(Invalid, "an aggregate cannot be used in {clause}");
            return Err(if clause == "WHERE" {
                error.with_hint("HAVING filters groups")
            } else {
                error
            });
        }
        let is_random = bound.args.iter().any(Expr::is_random);
        if let Some((field, _)) =
            level.aggregates.iter().find(|(_, known)| *known == bound && !is_random)
        {
            return Ok(field.expr());
        }
        let field = Field::new(bound.function.name(), bound.data_type.clone());
        level.aggregates.push((field.clone(), bound));
        Ok(field.expr())
    }

    /// `grouping(a, b)`, or with no arguments, `grouping__id`.
    pub(super) fn grouping(&mut self, args: &[Expression], position: Position) -> Result<Expr> {
        if let Clause::Row(clause) = self.level().clause {
            bail!(Invalid, "grouping cannot be used in {clause}");
        }
        let clause =
            std::mem::replace(&mut self.level().clause, Clause::Row("the argument of grouping"));
        let args = self.expressions(args)?;
        let level = self.level();
        level.clause = clause;
        if let Some((field, ..)) = level.groupings.iter().find(|(_, known, _)| *known == args) {
            return Ok(field.expr());
        }
        let field = Field::new("grouping", DataType::BigInt);
        level.groupings.push((field.clone(), args, position));
        Ok(field.expr())
    }

    /// A table function, whose columns have the given names or, if there are none, its own.
    pub(super) fn generate(
        &mut self,
        function: &Name,
        args: &[Expression],
        names: &[Name],
    ) -> Result<Generate> {
        let args = self.arguments(args)?;
        let generator = Generator::bind(&function.text, args, self.dialect).at(function.position)?;
        if !names.is_empty() && names.len() != generator.columns.len() {
            let (columns, count) =
                (counted(generator.columns.len(), "column"), counted(names.len(), "name"));
            return Err(error!(Invalid, "{} gives {columns}, but has {count}", function.text)
                .at(names[0].position));
        }
        let field = |(index, (name, data_type)): (usize, &(String, DataType))| {
            Field::new(names.get(index).map_or(name, |name| &name.text).as_str(), data_type.clone())
        };
        Ok(Generate {
            fields: generator.columns.iter().enumerate().map(field).collect(),
            generator,
            outer: false,
        })
    }
}

pub(super) fn refuse_clauses(call: &Call) -> Result<()> {
    if call.has_clauses() {
        bail!(
            Invalid,
            "{} takes no DISTINCT, ORDER BY, FILTER, IGNORE NULLS or OVER: it is not an aggregate",
            call.name
        );
    }
    Ok(())
}

impl Binder<'_> {
    /// The arguments for `count` that count the rows of the table `qualifier`.
    pub(super) fn rows_of(&mut self, qualifier: &[Name], position: Position) -> Result<Vec<Expr>> {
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
        if others.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(marker) = level.markers.iter().find(|marker| marker.own == own) {
            return Ok(vec![marker.field.expr()]);
        }
        let field = Field::new("has_row", DataType::Boolean);
        level.markers.push(Marker { field: field.clone(), own, others, position });
        Ok(vec![field.expr()])
    }
}
