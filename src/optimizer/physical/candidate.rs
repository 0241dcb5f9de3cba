//! A join whose inputs and keys are known, and whose strategy is still to be chosen.

use super::planned::Planned;
use crate::expr::Field;
use crate::plan::JoinKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }
}

/// A join whose strategy is still to be chosen.
pub struct JoinCandidate {
    pub kind: JoinKind,
    pub inputs: [Planned; 2],
    /// The key columns of the left input, and of the right.
    pub keys: [Vec<Field>; 2],
    /// For each key, whether NULL equals NULL.
    pub null_safe: Vec<bool>,
    /// Whether a hint has said which side to build.
    pub is_hinted: bool,
    /// The input that has intervals with open ends. They can be indexed only on the build side.
    pub indexed_side: Option<Side>,
}

impl JoinCandidate {
    pub fn input(&self, side: Side) -> &Planned {
        &self.inputs[side as usize]
    }

    pub fn input_mut(&mut self, side: Side) -> &mut Planned {
        &mut self.inputs[side as usize]
    }

    pub fn key_count(&self) -> usize {
        self.null_safe.len()
    }

    pub fn keys(&self, side: Side) -> &[Field] {
        &self.keys[side as usize]
    }

    /// What to call an input in an explanation.
    pub fn name(&self, side: Side) -> String {
        let unnamed = || format!("the {} input", if side == Side::Left { "left" } else { "right" });
        self.input(side).plan.only_scan().map_or_else(unnamed, |scan| scan.table.name.to_string())
    }
}
