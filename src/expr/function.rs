//! A scalar function once it is bound.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow_buffer::NullBuffer;

use super::{Allowance, LossTally};
use crate::base::dialect::OnLoss;
use crate::base::dialect::values::ValueRules;
use crate::base::error::Result;
use crate::types::{Batch, Column};

/// Computes a function for a batch of arguments, which may have any form.
/// It adds the values that it loses to the tally.
pub type Kernel = Arc<dyn Fn(&Batch, &mut LossTally) -> Result<Column> + Send + Sync>;

/// A scalar function, bound to its argument types. `L` is a lambda, which holds an expression, as an
/// expression holds functions.
///
/// Invariant: within a statement, the name, the arguments, the result type, the rules and what
/// becomes of a lost value settle what a built-in kernel does, and likewise a registered one. That is why
/// functions are compared without their kernels.
#[derive(Clone)]
pub struct Function<L> {
    pub(super) name: Arc<str>,
    pub(super) traits: Traits,
    pub(super) kernel: Kernel,
    pub(super) closures: Option<Arc<Closures<L>>>,
}

/// The lambdas that a kernel calls. They read nothing but [placeholders](super::Field::placeholder).
#[derive(Debug, PartialEq)]
pub(super) struct Closures<L> {
    pub lambdas: Vec<L>,
    /// How many arguments were written. The rest are values that the lambdas have captured.
    pub written_args: usize,
}

/// What the evaluator and the optimizer must know about a kernel.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traits {
    /// The kernel decides what a NULL argument means. Otherwise the result is NULL.
    pub sees_nulls: bool,
    /// The same arguments may give different results, so a call is neither folded nor shared.
    pub volatile: bool,
    /// The kernel keeps state between calls, so that a second run of the plan would go on where the
    /// first stopped.
    pub stateful: bool,
    /// Some values make the kernel fail, whatever the dialect.
    pub can_fail: bool,
    /// The user registered it, so its name says nothing of what it does.
    pub is_registered: bool,
    /// For a function whose result may not fit its type.
    pub on_loss: Option<OnLoss>,
    /// For a function whose values depend on the dialect.
    pub rules: Option<ValueRules>,
    /// For a function whose results may be far larger than its arguments.
    pub allowance: Option<Allowance>,
}

impl<L> Function<L> {
    pub(super) fn new(name: impl Into<Arc<str>>, traits: Traits, kernel: Kernel) -> Self {
        Self { name: name.into(), traits, kernel, closures: None }
    }

    /// The canonical lower-case name, such as `like` or `year`, unless the user registered the
    /// function.
    pub fn builtin_name(&self) -> Option<&str> {
        (!self.traits.is_registered).then_some(&self.name)
    }

    /// Whether each call may give a new value, as with `rand()`. `raise_error` is volatile too, but
    /// gives none.
    pub fn is_random(&self) -> bool {
        self.is_volatile() && self.builtin_name() != Some("raise_error")
    }

    pub fn is_volatile(&self) -> bool {
        self.traits.volatile
    }

    /// Whether some value of its arguments makes it an error.
    pub fn can_fail(&self) -> bool {
        self.traits.can_fail || self.traits.on_loss == Some(OnLoss::Fail)
    }

    /// Whether a NULL in any argument makes the result NULL.
    pub fn is_strict(&self) -> bool {
        !self.traits.sees_nulls
    }

    /// Runs the kernel, and makes the result NULL where a strict function has a NULL argument.
    pub(super) fn invoke(&self, args: &Batch, tally: &mut LossTally) -> Result<Column> {
        let result = (self.kernel)(args, tally)?;
        if !self.is_strict() {
            return Ok(result);
        }
        Ok(result.with_more_nulls(any_null(&args.columns).as_ref()))
    }
}

/// The rows in which some column is NULL.
pub(super) fn any_null(columns: &[Column]) -> Option<NullBuffer> {
    columns.iter().fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.nulls()))
}

impl<L: PartialEq> PartialEq for Function<L> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.traits.is_registered == other.traits.is_registered
            && self.traits.on_loss == other.traits.on_loss
            && self.traits.rules == other.traits.rules
            && self.closures == other.closures
    }
}

impl<L: PartialEq> Eq for Function<L> {}

impl<L> Hash for Function<L> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl<L> fmt::Debug for Function<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
