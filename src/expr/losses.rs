//! Values that do not fit where they are going. Each one fails the statement or, under `emulate`,
//! is counted.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::dialect::OnLoss;
use crate::base::error::{Error, Result};

/// How many values were lost, and why the first was.
#[derive(Clone, Debug, Default)]
pub struct LossTally {
    count: u64,
    first: Option<String>,
}

impl LossTally {
    /// Reports `count` lost values: fails or counts them, as `on_loss` says. `first` makes the
    /// error for the first of them.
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
            return Err(with_emulate_hint(first()));
        }
        self.count += count as u64;
        self.first.get_or_insert_with(|| first().message().to_owned());
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds the losses of `other`, `rows` times over. That is for a row that was computed in place
    /// of `rows` equal ones.
    pub fn add(&mut self, other: LossTally, rows: usize) {
        self.count += other.count * rows as u64;
        self.first = self.first.take().or(other.first);
    }

    /// The statement's warning, if any value was lost.
    pub fn warning(&self) -> Option<String> {
        let first = self.first.as_ref()?;
        Some(match self.count {
            1 => format!("1 value was lost, as in the emulated engine: {first}"),
            count => {
                format!("{count} values were lost, as in the emulated engine; the first: {first}")
            }
        })
    }
}

pub const EMULATE_ADVICE: &str = "SET emulate=hive4 gives Hive's answer";

/// Adds to an error's hint the setting under which the statement runs as it does in Hive.
pub fn with_emulate_hint(error: Error) -> Error {
    let hint =
        error.hint().map_or(EMULATE_ADVICE.into(), |hint| format!("{hint}; {EMULATE_ADVICE}"));
    error.with_hint(hint)
}

/// One statement's tally, which all its threads add to. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Losses(Arc<Mutex<LossTally>>);

impl Losses {
    pub fn add(&self, tally: LossTally) {
        if !tally.is_empty() {
            self.0.lock().add(tally, 1);
        }
    }

    pub fn tally(&self) -> LossTally {
        self.0.lock().clone()
    }

    /// Goes back to an earlier tally, for a statement that starts again.
    pub fn restore(&self, tally: LossTally) {
        *self.0.lock() = tally;
    }
}
