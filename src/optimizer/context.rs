//! What the passes of one statement share.

use super::estimate::Estimator;
use crate::base::settings::Settings;
use crate::base::settings::keys::OPTIMIZE_CORRELATION;
use crate::catalog::Snapshot;
use crate::expr::Field;
use crate::plan::Plan;

pub struct PassContext<'a> {
    pub estimator: Estimator<'a>,
    pub settings: &'a Settings,
    pub memory_limit: usize,
    /// The column that holds each of the statement's results. A pass that replaces one of these
    /// columns updates the list.
    pub output: Vec<Field>,
    /// The names of the passes that the user has turned off.
    pub disabled: Vec<&'a str>,
    /// What EXPLAIN says about materialized views: which are used, and why the others are not.
    pub notes: Vec<String>,
}

impl<'a> PassContext<'a> {
    pub fn new(
        plan: &Plan,
        snapshot: &'a Snapshot,
        settings: &'a Settings,
        memory_limit: usize,
        disabled: Vec<&'a str>,
    ) -> Self {
        let estimator = Estimator::new(snapshot);
        Self {
            estimator,
            settings,
            memory_limit,
            output: plan.fields(),
            disabled,
            notes: Vec::new(),
        }
    }

    /// Whether a subplan may be computed once for several readers just to save work.
    pub fn shares_subplans(&self) -> bool {
        self.settings.value(OPTIMIZE_CORRELATION)
    }

    pub fn is_enabled(&self, pass: &str) -> bool {
        !self.disabled.iter().any(|name| *name == pass || *name == "all")
    }

    /// Adds a line for EXPLAIN, unless it is there already.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
