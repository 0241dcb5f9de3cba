//! The physical plan.

use crate::expr::Field;

#[derive(Clone, Debug)]
pub struct PhysicalPlan {
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainFormat {
    Tree,
    Json,
}

impl PhysicalPlan {
    /// With the measurements, if the plan has been run by `exec::analyze`.
    pub fn explain(&self, format: ExplainFormat) -> String {
        todo!()
    }
}

/// What an operator did when it ran.
#[derive(Debug, Default)]
pub struct Measurements {
    pub rows: std::sync::atomic::AtomicU64,
    pub spilled_bytes: std::sync::atomic::AtomicU64,
    pub memory: std::sync::OnceLock<std::sync::Arc<crate::memory::MemoryBudget>>,
    pub notes: parking_lot::Mutex<Vec<String>>,
}

/// How a scan divides its rows into parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanParts {
    /// Any way that spreads the work, in stored order.
    Morsels,
    /// Part `i` has every row whose bucket number modulo `count` is `i`. Every partition has the same bucket
    /// columns, and a multiple of `count` buckets. With `sorted` above 0, the runs and buckets of a part are merged
    /// on that many leading sort columns, which every partition shares and the scan has among its columns.
    Buckets { count: u32, sorted: usize },
}
