//! A window operator, compiled: its keys and its calls' arguments as positions in a batch.

use crate::exec::sort::{SortColumn, Wanted};
use crate::expr::aggregate::WindowCall;
use crate::plan::Frame;
use crate::types::DataType;

/// A window in terms of working batches: the input's columns, then the keys and arguments that are not among them.
pub struct Plan {
    pub types: Vec<DataType>,
    pub input_columns: usize,
    pub partition_keys: Vec<usize>,
    pub order_keys: Vec<SortColumn>,
    pub calls: Vec<Call>,
    pub wanted: Wanted,
}

pub struct Call {
    pub call: WindowCall,
    /// The positions of the arguments that are read as columns.
    pub args: Vec<usize>,
    pub frame: Frame,
}
