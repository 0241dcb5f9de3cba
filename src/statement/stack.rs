//! Gives a deep plan the stack that it needs.

use crate::plan::Plan;

/// Planning and running a plan recurse as deep as it is, and the caller's thread may have little
/// stack.
#[derive(Clone, Copy)]
pub enum Stack {
    /// The stack of the calling thread.
    Callers,
    /// A large stack, allocated for the call.
    Own,
}

impl Stack {
    const SMALL_PLAN_NODES: usize = 48;
    /// Only the pages that are used take memory.
    const OWN_BYTES: usize = 64 << 20;

    pub fn suited_to(plan: &Plan) -> Self {
        if plan.nodes().nth(Self::SMALL_PLAN_NODES).is_some() { Self::Own } else { Self::Callers }
    }

    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            Self::Callers => work(),
            Self::Own => stacker::grow(Self::OWN_BYTES, work),
        }
    }
}
