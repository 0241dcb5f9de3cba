//! A window operator, compiled: its keys and its calls' arguments as positions in a batch.

use crate::exec::sort::{KeyColumn, SortLimit};
use crate::expr::aggregate::WindowCall;
use crate::plan::FrameSpec;
use crate::types::DataType;

/// A window in terms of working batches: the input's columns, then the keys and arguments that are
/// not among them.
pub struct WindowSpec {
    pub types: Vec<DataType>,
    /// The number of leading columns that are the input's.
    pub input_columns: usize,
    pub partition_keys: Vec<usize>,
    pub order_keys: Vec<KeyColumn>,
    pub calls: Vec<CallSpec>,
    /// The rows that the sort must keep, when only the first ranks of each partition are wanted.
    pub sort_limit: SortLimit,
}

/// One window function, with its frame.
#[derive(Clone)]
pub struct CallSpec {
    pub call: WindowCall,
    /// The positions of the arguments that are read as columns.
    pub args: Vec<usize>,
    pub frame: FrameSpec,
}
