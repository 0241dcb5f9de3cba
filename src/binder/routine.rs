//! What the name of a function stands for, and the calls of those that are not built in.
//!
//! skep runs no Java. A function that `CREATE FUNCTION` declares is called through a *stand-in*: a
//! macro or a registered function that has its name or the name of its class.

use super::call::{misplaced_table_function, refuse_clauses};
use super::declarations::{DeclaredMacro, Macros};
use super::errors::{counted, without_position};
use super::hive_classes::{ROW_SEQUENCE, builtin_for};
use super::level::Clause;
use super::scope::Scope;
use super::state::{Binder, Callee, MacroCall};
use crate::base::dialect::Library;
use crate::base::error::{ErrorKind, Position, Result, bail, error};
use crate::expr::{self, CastKind, Expr, FunctionKind, UserFunction, coercion, function_kind};
use crate::sql::{Expression, ExpressionKind, FunctionCall, Macro, Name, WindowClause};
use crate::types::DataType;

impl<'a> Binder<'a> {
    /// Looks for a stand-in of that name, then a temporary function, a built-in one, and last a
    /// permanent one.
    pub(super) fn callee(&self, name: &str) -> Result<Callee<'a>> {
        // A built-in function means the same whatever the user has declared.
        if !self.open_forms.is_empty() {
            return Ok(Callee::BuiltIn(name.into()));
        }
        if let Some(stand_in) = self.stand_in(name) {
            return Ok(stand_in);
        }
        let Some(class) = self.class_of(name)? else { return Ok(Callee::BuiltIn(name.into())) };
        // A function can be declared anew, without any table changing.
        self.context.call.mark_context_dependent();
        let short_name = name.rsplit('.').next().unwrap_or(name);
        let names = [&class.to_lowercase(), short_name, &format!("{}.{name}", self.database)];
        let stand_in = names.into_iter().find_map(|name| self.stand_in(name));
        let built_in = || builtin_for(&class).map(|name| Callee::BuiltIn(name.into()));
        stand_in.or_else(built_in).ok_or_else(|| {
            error!(Unsupported, "there is no stand-in for {name}, which is the Java class {class}")
                .with_hint(format!(
                    "write CREATE TEMPORARY MACRO {short_name}(...), or register a function under \
                     either name"
                ))
        })
    }

    fn stand_in(&self, name: &str) -> Option<Callee<'a>> {
        // Within a macro's own body, its name means what it did before it.
        let is_being_called = self.macro_calls.iter().any(|call| call.name == name);
        let declared = self.context.declarations.macros.get(name).filter(|_| !is_being_called);
        let declared = self.macro_calls.last().and_then(|call| call.earlier.get(name)).or(declared);
        let registered = || self.context.call.user_functions.iter().find(|it| it.name == name);
        declared.cloned().map(Callee::Macro).or_else(|| registered().map(Callee::Registered))
    }

    /// The Java class that `CREATE FUNCTION` has given to a name.
    fn class_of(&self, name: &str) -> Result<Option<String>> {
        if let Some(class) = self.context.declarations.classes.get(name) {
            return Ok(Some(class.clone()));
        }
        // A function that the imitated engine lacks hides none of the user's.
        if function_kind(name).is_some() && expr::refusals::check_name(name, self.dialect).is_ok() {
            return Ok(None);
        }
        let (database, name) = name.split_once('.').unwrap_or((&self.database, name));
        let databases = self.context.snapshot.databases()?;
        let home = databases.iter().find(|known| known.name == database);
        Ok(home.and_then(|home| home.function_class(name)).map(String::from))
    }

    /// Whether a call gives rows. A macro does if its body is such a call.
    pub(super) fn is_table_function(&mut self, name: &str) -> Result<bool> {
        Ok(match self.callee(name)? {
            Callee::Registered(function) => function.kind == FunctionKind::Table,
            Callee::BuiltIn(name) => function_kind(&name) == Some(FunctionKind::Table),
            Callee::Macro(definition) => {
                let ExpressionKind::Call(inner) = &definition.body.kind else { return Ok(false) };
                self.in_macro(&definition, Vec::new(), |binder| {
                    binder.is_table_function(&inner.name)
                })?
            }
        })
    }

    pub(super) fn call(&mut self, call: &FunctionCall, position: Position) -> Result<Expr> {
        // A user's function never takes the place of an operator.
        if call.is_operator {
            return self.built_in_call(call, position);
        }
        match self.callee(&call.name)? {
            Callee::BuiltIn(name) if name == call.name => self.built_in_call(call, position),
            Callee::BuiltIn(name) if name == ROW_SEQUENCE => {
                let over = Some(WindowClause::default());
                let numbering = FunctionCall { name: "row_number".into(), over, ..call.clone() };
                Ok(self.built_in_call(&numbering, position)?.cast(&DataType::BigInt))
            }
            Callee::BuiltIn(name) => {
                self.built_in_call(&FunctionCall { name, ..call.clone() }, position)
            }
            Callee::Macro(definition) => self.macro_call(&definition, call, position),
            Callee::Registered(function) => self.registered_call(function, call, position),
        }
    }

    fn macro_call(
        &mut self,
        definition: &DeclaredMacro,
        call: &FunctionCall,
        position: Position,
    ) -> Result<Expr> {
        let args = self.macro_arguments(definition, &call.args)?;
        self.in_macro(definition, args, |binder| match &definition.body.kind {
            _ if !call.has_clauses() => binder.expression(&definition.body),
            // DISTINCT, FILTER and OVER go to the aggregate that the macro stands for.
            ExpressionKind::Call(inner) if !inner.has_clauses() => {
                let FunctionCall { name, args, is_operator, .. } = FunctionCall::clone(inner);
                binder.call(&FunctionCall { name, args, is_operator, ..call.clone() }, position)
            }
            _ => {
                bail!(Invalid, "its body is not one call, so it takes no DISTINCT, FILTER or OVER")
            }
        })
    }

    /// Binds a macro's arguments, each converted to its parameter's type as by a CAST.
    pub(super) fn macro_arguments(
        &mut self,
        definition: &DeclaredMacro,
        args: &[Expression],
    ) -> Result<Vec<Expr>> {
        let name = &definition.name.text;
        let args = self.arguments(args)?;
        check_count(name, definition.parameters.len(), args.len())?;
        let converted = self.converted_arguments(name, definition, args)?;
        let named = converted.into_iter().zip(&definition.parameters);
        Ok(named
            .map(|(value, (parameter, _))| self.evaluate_once(&parameter.text, value))
            .collect())
    }

    pub(super) fn converted_arguments(
        &self,
        name: &str,
        definition: &Macro,
        args: Vec<Expr>,
    ) -> Result<Vec<Expr>> {
        let mut converted = Vec::new();
        for (value, (parameter, data_type)) in args.into_iter().zip(&definition.parameters) {
            let Some(data_type) = data_type else {
                converted.push(value);
                continue;
            };
            let kind = match self.dialect.library {
                Library::Own => CastKind::Stored { column: parameter.text.as_str().into() },
                Library::Spark => CastKind::Argument,
            };
            converted.push(
                coercion::cast(value, data_type, kind, self.dialect)
                    .map_err(|error| error.context(name))?,
            );
        }
        Ok(converted)
    }

    /// Runs `bind` on a macro's body, in which the parameters have the values `args`.
    pub(super) fn in_macro<T>(
        &mut self,
        definition: &DeclaredMacro,
        args: Vec<Expr>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let name = &definition.name.text;
        self.count_expansion(definition.sql.len())?;
        self.descend(1, definition.name.position)?;
        self.context.call.mark_context_dependent();
        self.macro_calls.push(MacroCall {
            name: name.clone(),
            args,
            earlier: definition.earlier.clone(),
        });
        // A macro may stand in for Java, so it may use what Hive lacks.
        let refusals = std::mem::take(&mut self.dialect.refusals);
        let bound = bind(self);
        self.dialect.refusals = refusals;
        self.macro_calls.pop();
        self.depth -= 1;
        // An error names the macro that the user called, and not those within it.
        let is_outermost = self.macro_calls.is_empty();
        bound.map_err(|error| match is_outermost {
            true => without_position(&error, format!("in the macro {name}")),
            false => error,
        })
    }

    /// The value of a parameter of the macro `name`.
    pub(super) fn macro_argument(&mut self, name: &str, index: usize) -> Result<Expr> {
        let call = self.macro_calls.iter().rfind(|call| call.name == name);
        let Some(value) = call.and_then(|call| call.args.get(index)).cloned() else {
            bail!(Internal, "a parameter of {name} is used outside it");
        };
        self.count_expansion(value.nodes().count())?;
        self.check_depth_with(&value)?;
        if let Clause::PerRow(_) = self.level().clause {
            self.level().check_row_wise(&value, "an argument")?;
        }
        Ok(value)
    }

    /// Fails for a new macro whose body names anything but its parameters and known functions.
    pub fn check_macro(&mut self, definition: &DeclaredMacro) -> Result<()> {
        let unknown = |(name, data_type): &(Name, Option<DataType>)| {
            Some(expr::Field::new(name.text.as_str(), data_type.clone()?).expr())
        };
        // Without a parameter's type, the body can be bound only when it is called.
        let Some(args) = definition.parameters.iter().map(unknown).collect() else { return Ok(()) };
        let checked = self.with_level(Scope::default(), Clause::Select, |binder| {
            binder.in_macro(definition, args, |binder| match &definition.body.kind {
                ExpressionKind::Call(call) if binder.is_table_function(&call.name)? => {
                    binder.generator(&call.name, &call.args).map(drop)
                }
                _ => binder.expression(&definition.body).map(drop),
            })
        });
        match checked {
            // A function may get its stand-in later, and a call may give a constant where one is
            // needed.
            Err(error) if error.kind() != ErrorKind::NotFound => Ok(()),
            checked => checked.map(drop),
        }
    }

    fn registered_call(
        &mut self,
        function: &UserFunction,
        call: &FunctionCall,
        position: Position,
    ) -> Result<Expr> {
        let args = match function.kind {
            FunctionKind::Aggregate => vec![self.collected_rows(function, call, position)?],
            FunctionKind::Table => return Err(misplaced_table_function(&call.name)),
            FunctionKind::Scalar | FunctionKind::Window => {
                refuse_clauses(call)?;
                self.arguments(&call.args)?
            }
        };
        expr::call(&function.name, args, self.context.call, self.dialect)
    }

    /// A registered aggregate takes the rows of a group as one array of structs, which
    /// `collect_list` gathers under the call's own DISTINCT, FILTER and OVER.
    fn collected_rows(
        &mut self,
        function: &UserFunction,
        call: &FunctionCall,
        position: Position,
    ) -> Result<Expr> {
        let Some(DataType::Struct(fields)) = function.parameters[0].list_item() else {
            bail!(Internal, "an aggregate takes no array of structs");
        };
        let given = self.arguments(&call.args)?;
        check_count(&call.name, fields.len(), given.len())?;
        let converted = given
            .into_iter()
            .zip(fields.iter())
            .map(|(value, field)| coercion::implicit_cast(value, &field.data_type, self.dialect));
        let row = self.function("struct", converted.collect::<Result<_>>()?)?;

        // The row is bound already, so it is handed to the call as a macro's argument would be.
        let name = format!("{}()", function.name);
        let kind = ExpressionKind::MacroArgument(name.as_str().into(), 0);
        let args = vec![Expression { kind, position }];
        self.macro_calls.push(MacroCall { name, args: vec![row], earlier: Macros::new() });
        let collect = FunctionCall { name: "collect_list".into(), args, ..call.clone() };
        let rows = self.built_in_call(&collect, position);
        self.macro_calls.pop();
        rows
    }
}

fn check_count(name: &str, wanted: usize, given: usize) -> Result<()> {
    if given != wanted {
        bail!(Invalid, "{name} takes {}, not {given}", counted(wanted, "argument"));
    }
    Ok(())
}
