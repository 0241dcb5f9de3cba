//! What the binding of a function may depend on, besides its arguments.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Allowance, FunctionKind, Losses};
use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::types::{Batch, Column, DataType};

/// What a function may know of the statement that calls it.
#[derive(Clone, Debug, Default)]
pub struct CallContext {
    pub settings: Arc<Settings>,
    pub database: String,
    /// When the statement began, in nanoseconds since 1970.
    pub now: i128,
    /// The connection's user-defined functions.
    pub user_functions: Vec<UserFunction>,
    pub allowance: Allowance,
    /// Set once a function has been bound whose values depend on this context.
    pub consulted: Arc<AtomicBool>,
    /// For values that are lost while the statement is bound, as those of VALUES are.
    pub losses: Losses,
}

impl CallContext {
    /// Gives the context to a function whose values will depend on it, and records that. A
    /// materialized view has to know of such functions.
    pub fn mark_context_dependent(&self) -> &Self {
        self.consulted.store(true, Relaxed);
        self
    }

    pub fn is_context_dependent(&self) -> bool {
        self.consulted.load(Relaxed)
    }

    pub fn reset_context_dependence(&self) {
        self.consulted.store(false, Relaxed);
    }
}

type UserKernel = dyn Fn(&Batch) -> Result<Column> + Send + Sync;

/// A scalar function that the user registered. Its body sees NULL arguments, and may fail.
#[derive(Clone)]
pub struct UserFunction {
    pub name: String,
    /// How SQL calls it. An aggregate takes its rows as one array of structs, and a table function
    /// gives its rows as one.
    pub kind: FunctionKind,
    pub parameters: Vec<DataType>,
    pub returns: DataType,
    pub volatile: bool,
    pub body: Arc<UserKernel>,
}

impl fmt::Debug for UserFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
