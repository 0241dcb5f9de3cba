//! Values that do not fit where they are going. Each one fails the statement or, under `emulate`,
//! is counted.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::dialect::OnLoss;
use crate::base::error::{Error, Result};

/// How many values were lost, and why the first was.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    count: u64,
    first: Option<String>,
}

impl Tally {
    /// Fails for the first of `count` lost values, or counts them all, as `on_loss` says.
    pub fn lose(
        &mut self,
        on_loss: OnLoss,
        count: usize,
        first: impl FnOnce() -> Error,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        if on_loss == OnLoss::Fail {
            return Err(or_emulate(first()));
        }
        self.count += count as u64;
        self.first.get_or_insert_with(|| first().message().to_owned());
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds the losses of `other`, which stands for `rows` rows that are all alike.
    pub fn add(&mut self, other: Tally, rows: usize) {
        self.count += other.count * rows as u64;
        self.first = self.first.take().or(other.first);
    }

    pub fn warning(&self) -> Option<String> {
        let first = self.first.as_ref()?;
        Some(match self.count {
            1 => format!("1 value was lost, as in Hive: {first}"),
            count => format!("{count} values were lost, as in Hive; the first: {first}"),
        })
    }
}

/// Adds to an error's hint the setting under which the statement runs as it does in Hive.
pub fn or_emulate(error: Error) -> Error {
    const STEP: &str = "SET emulate=hive4 gives Hive's answer";
    let hint = error.hint().map_or(STEP.into(), |hint| format!("{hint}; {STEP}"));
    error.with_hint(hint)
}

/// One statement's tally, which all its threads add to. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Losses(Arc<Mutex<Tally>>);

impl Losses {
    pub fn add(&self, tally: Tally) {
        if !tally.is_empty() {
            self.0.lock().add(tally, 1);
        }
    }

    pub fn tally(&self) -> Tally {
        self.0.lock().clone()
    }

    /// Goes back to an earlier tally, for a statement that starts again.
    pub fn restore(&self, tally: Tally) {
        *self.0.lock() = tally;
    }
}
