//! Binds the calls of built-in functions that are defined in SQL, by binding their definitions.

use super::declarations::Macros;
use super::errors::without_position;
use super::state::{Binder, MacroCall, OpenForm};
use crate::base::dialect::{Dialect, Library};
use crate::base::error::{Position, Result, bail, error};
use crate::expr::{self, Expr, Field, refusals};
use crate::sql::{Expression, ExpressionKind, FunctionCall, Macro};

impl Binder<'_> {
    /// The dialect in which to look a function up. Within the definition of one of Spark's own, its
    /// name means skep's. So does every name within one of skep's, unless that only tries another.
    pub(super) fn dialect_for(&self, name: &str) -> Dialect {
        let is_own =
            |form: &OpenForm| form.library == Library::Own && !form.name.starts_with("try_");
        let is_open = self.open_forms.last().is_some_and(is_own)
            || self
                .open_forms
                .iter()
                .any(|form| form.library == Library::Spark && form.name == name);
        if is_open { Dialect { library: Library::Own, ..self.dialect } } else { self.dialect }
    }

    /// The value of a call with these arguments, if its function has a definition for them.
    pub(super) fn defined_call(
        &mut self,
        call: &FunctionCall,
        args: &[Expr],
    ) -> Result<Option<Expr>> {
        let Some((library, form)) = expr::form_of(&call.name, args, self.dialect_for(&call.name))?
        else {
            return Ok(None);
        };
        if !call.is_operator {
            refusals::check_name(&call.name, self.dialect)?;
        }
        let args = self.converted_arguments(&call.name, &form, args.to_vec())?;
        let args = args
            .into_iter()
            .map(|arg| if arg.is_random() { self.computed_column("argument", arg) } else { arg });
        let args = args.collect();
        let clauses = call.has_clauses().then(|| FunctionCall { args: Vec::new(), ..call.clone() });
        self.open_forms.push(OpenForm { name: call.name.clone(), library, clauses });
        let value = match &form.body.kind {
            ExpressionKind::Call(attempt) if attempt.name == "try" => {
                self.attempted_body(&form, &attempt.args[0], args)
            }
            _ => self.form_body(&form, &form.body, args),
        };
        self.open_forms.pop();
        let is_outermost = self.open_forms.is_empty();
        value.map(Some).map_err(|error| {
            if is_outermost { without_position(&error, &call.name) } else { error }
        })
    }

    fn form_body(&mut self, form: &Macro, body: &Expression, args: Vec<Expr>) -> Result<Expr> {
        self.macro_calls.push(MacroCall {
            name: form.name.text.clone(),
            args,
            earlier: Macros::new(),
        });
        let refusals = std::mem::take(&mut self.dialect.refusals);
        let pattern_kind = self.pattern_kind.take();
        let value = self.expression(body);
        self.pattern_kind = pattern_kind;
        self.dialect.refusals = refusals;
        self.macro_calls.pop();
        value
    }

    /// The body of a form that is `try(body)`. A failure in an argument is still an error.
    fn attempted_body(&mut self, form: &Macro, body: &Expression, args: Vec<Expr>) -> Result<Expr> {
        let stand_ins: Vec<_> = args
            .iter()
            .enumerate()
            .map(|(at, arg)| Field::new(format!("#{at}"), arg.data_type.clone()))
            .collect();
        let given = |(arg, field): (&Expr, &Field)| {
            if arg.as_literal().is_some() { arg.clone() } else { field.expr() }
        };
        let given = args.iter().zip(&stand_ins).map(given).collect();
        let mut value = self.attempt(|binder| binder.form_body(form, body, given))?;
        value.substitute(&|field| {
            stand_ins.iter().position(|it| it == field).map(|at| args[at].clone())
        });
        Ok(value)
    }

    /// What `bind` gives, or NULL in the rows for which that would fail or lose a value.
    pub(super) fn attempt(&mut self, bind: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let outer = self.dialect;
        self.dialect = outer.failing();
        let value = bind(self);
        self.dialect = outer;
        let value = value?;
        Ok(if value.can_fail() { value.or_null_on_failure()?.folded() } else { value })
    }

    /// A call of an aggregate that is defined by others, if it is one.
    pub(super) fn defined_aggregate(&mut self, call: &FunctionCall) -> Result<Option<Expr>> {
        if !expr::has_forms(&call.name, self.dialect_for(&call.name)) {
            return Ok(None);
        }
        // `mode() WITHIN GROUP (ORDER BY x)` is `mode(x ORDER BY x)`.
        let args = match (&call.args[..], &call.order_by[..]) {
            ([], [key]) => vec![self.expression(&key.value)?],
            (args, _) => self.arguments(args)?,
        };
        let value = self.defined_call(call, &args)?;
        if value.is_none() && expr::canonical_name(&call.name).is_some() {
            // That gives the error for arguments that no form takes.
            self.function(&call.name, args)?;
            bail!(Internal, "{} has no definition", call.name);
        }
        Ok(value)
    }

    /// An aggregate within a definition, with the DISTINCT, FILTER, ORDER BY and OVER of the call.
    pub(super) fn with_lent_clauses(
        &mut self,
        call: &FunctionCall,
        position: Position,
    ) -> Result<Option<Expr>> {
        let Some(clauses) = self.open_forms.last_mut().and_then(|form| form.clauses.take()) else {
            return Ok(None);
        };
        if call.has_clauses() {
            return Err(error!(
                Internal,
                "an aggregate within a definition has clauses of its own"
            ));
        }
        // The clauses are the user's SQL, and no part of the definition.
        let outer = self.dialect.library;
        self.dialect.library = self.dialect_for(&call.name).library;
        let open_forms = std::mem::take(&mut self.open_forms);
        let merged =
            FunctionCall { name: call.name.clone(), args: call.args.clone(), ..clauses.clone() };
        let value = self.built_in_call(&merged, position);
        self.dialect.library = outer;
        self.open_forms = open_forms;
        if let Some(form) = self.open_forms.last_mut() {
            form.clauses = Some(clauses);
        }
        value.map(Some)
    }
}
