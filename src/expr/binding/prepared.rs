//! Arguments that are costly to prepare, such as regular expressions.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::RwLock;

use super::{ArgRow, ScalarCall};
use crate::base::error::Result;
use crate::types::Scalar;

/// What a prepared value is taken to need, and the most that are kept.
const BYTES_PER_VALUE: usize = 64 << 10;
const MAX_VALUES: usize = 4096;

type Prepare<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

/// A literal is prepared once, while binding, so that a mistake in it is reported at its place. Any
/// other text is prepared when it is first met, as are the patterns of a table of rules.
pub struct PreparedArg<T> {
    arg: usize,
    prepare: Box<Prepare<T>>,
    /// The prepared value, if the argument is a literal.
    literal: Option<T>,
    known: RwLock<KnownTexts<T>>,
}

struct KnownTexts<T> {
    values: HashMap<Box<[u8]>, Arc<T>>,
    capacity: usize,
    /// The text that was added last. Once `values` is full, the next takes its place.
    latest: Box<[u8]>,
}

impl<T> PreparedArg<T> {
    pub fn new(
        call: &mut ScalarCall,
        arg: usize,
        prepare: impl Fn(&str) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let literal = call.literal(arg).and_then(Scalar::as_str).map(&prepare).transpose()?;
        // Text that is first seen at run time may turn out to be invalid then.
        call.traits.can_fail |= literal.is_none() && arg < call.args.len();
        let capacity = MAX_VALUES.min(call.context.allowance.bytes() / BYTES_PER_VALUE);
        let known = KnownTexts { values: HashMap::new(), capacity, latest: Box::default() }.into();
        Ok(Self { arg, prepare: Box::new(prepare), literal, known })
    }

    /// Runs `work` with this row's prepared argument. Fails the statement if it cannot be prepared.
    pub fn with<R>(&self, row: ArgRow, work: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        match &self.literal {
            Some(literal) => work(literal),
            None => work(&*self.for_row(row)?),
        }
    }

    fn for_row(&self, row: ArgRow) -> Option<Arc<T>> {
        let text = row.bytes(self.arg);
        if let Some(prepared) = self.known.read().values.get(text) {
            return Some(prepared.clone());
        }
        let prepared = Arc::new(row.check((self.prepare)(row.text(self.arg)))?);
        let mut known = self.known.write();
        let previous = std::mem::replace(&mut known.latest, text.into());
        if known.values.len() >= known.capacity || previous.len() > BYTES_PER_VALUE {
            known.values.remove(&previous);
        }
        known.values.insert(text.into(), prepared.clone());
        Some(prepared)
    }
}
