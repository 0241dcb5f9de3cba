//! Binds the lambdas among a function's arguments. The function says what types their parameters
//! have, once it has seen its other arguments.

use std::cell::RefCell;

use super::errors::At;
use super::state::Binder;
use crate::base::error::{Result, bail, error};
use crate::expr::{self, Expr, Field, Lambda, LambdaSource};
use crate::plan::Operator;
use crate::sql::{Expression, Name};
use crate::types::DataType;

/// What binding one lambda counts against the limit on expansion.
const BINDING_COST: usize = 100;

/// The parameters and the body of a lambda, as they were written.
pub(super) type WrittenLambda<'s> = (&'s [Name], &'s Expression);

struct WrittenLambdas<'s, 'a> {
    binder: RefCell<&'s mut Binder<'a>>,
    lambdas: &'s [WrittenLambda<'s>],
}

impl LambdaSource for WrittenLambdas<'_, '_> {
    fn arities(&self) -> Vec<usize> {
        self.lambdas.iter().map(|(parameters, _)| parameters.len()).collect()
    }

    fn bind(&self, index: usize, types: &[DataType]) -> Result<Lambda> {
        let (parameters, body) = self.lambdas[index];
        self.binder.borrow_mut().lambda(parameters, types, body).at(body.position)
    }

    fn group_keys(&self) -> Vec<Expr> {
        let mut binder = self.binder.borrow_mut();
        // A key may have a lambda of its own. Any error in one is reported when GROUP BY is bound.
        let written = std::mem::take(&mut binder.level().written_keys);
        let keys = written.iter().filter_map(|key| binder.expression(key).ok()).collect();
        binder.level().written_keys = written;
        keys
    }
}

impl Binder<'_> {
    pub(super) fn call_with_lambdas(
        &mut self,
        name: &str,
        args: Vec<Expr>,
        lambdas: &[WrittenLambda],
    ) -> Result<Expr> {
        let context = self.context.call;
        let dialect = self.dialect_for(name);
        let lambdas = WrittenLambdas { binder: RefCell::new(self), lambdas };
        expr::call_with_lambdas(name, args, &lambdas, context, dialect)
    }

    fn lambda(&mut self, names: &[Name], types: &[DataType], body: &Expression) -> Result<Lambda> {
        if let Some(twice) =
            (1..names.len()).find(|&at| names[..at].iter().any(|it| it.text == names[at].text))
        {
            let Name { text, position } = &names[twice];
            return Err(error!(Invalid, "the lambda has two parameters named {text}").at(*position));
        }
        // A function may bind its lambda again with wider types, and so may each within that.
        self.count_expansion(BINDING_COST)?;
        let parameters: Vec<Field> = names
            .iter()
            .zip(types)
            .map(|(name, of)| Field::new(name.text.as_str(), of.clone()))
            .collect();
        let level = self.level();
        let outer = level.lambda_parameters.len();
        let earlier_steps = level.pending.results();
        level.lambda_parameters.extend(parameters.iter().cloned());
        let body = self.expression(body)?;
        let level = self.level();
        level.lambda_parameters.truncate(outer);

        // An operator works on the rows of the query, which have no parameters.
        let arguments =
            level.aggregates.iter().flat_map(|(_, call)| call.args.iter().chain(&call.filter));
        let mut read: Vec<Field> = arguments.flat_map(Expr::fields).cloned().collect();
        for step in
            level.pending.operators.iter().filter(|step| !earlier_steps.contains(&step.result.id))
        {
            if let Operator::Project(_) = step.operator {
                bail!(
                    Unsupported,
                    "within a lambda, a random value cannot be compared or used twice"
                );
            }
            read.extend(step.reads());
        }
        if let Some(parameter) = read.iter().find(|field| parameters.contains(field)) {
            bail!(
                Unsupported,
                "a subquery, an aggregate or a window function cannot read {}, the parameter of a lambda",
                parameter.name
            );
        }
        Ok(Lambda { parameters, body })
    }
}
