//! TRANSFORM: streams rows through a program, as lines of text.
//!
//! One process gets all the rows, in their order, as the only reducer of a job would. As in Hive it
//! starts with the first row, so that no rows start nothing.

mod command;
mod pipes;
mod process;

use std::sync::Arc;

use self::process::{Process, Progress};
use super::adapters::{cursor_from, source_of};
use super::source::SourceRef;
use super::{OperatorContext, OrderedReader};
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, bail, error};
use crate::files::{FaultTally, LostValues};
use crate::plan::{NestedText, ScriptProgram};
use crate::types::format::scalar_text;
use crate::types::{Batch, Column, DataType, Scalar};

/// Output is turned into rows once there is this much, or when the program pauses.
const BLOCK_BYTES: usize = 256 << 10;

/// `input` has exactly the columns that the program is sent, of the given `types`.
pub fn start(
    program: &Arc<ScriptProgram>,
    input: SourceRef,
    types: Vec<DataType>,
    context: &OperatorContext,
) -> SourceRef {
    let mut run = ScriptRun {
        program: program.clone(),
        input: OrderedReader::new(input, context),
        types,
        process: None,
        is_finished: false,
        ready: Vec::new().into_iter(),
        lost: None,
        faults: FaultTally::default(),
        context: context.clone(),
    };
    source_of(vec![cursor_from(move || run.next_batch())], Ok)
}

/// Dropping it ends the program.
struct ScriptRun {
    program: Arc<ScriptProgram>,
    input: OrderedReader,
    types: Vec<DataType>,
    process: Option<Process>,
    is_finished: bool,
    /// Rows that have been read from the program, and not yet passed on.
    ready: std::vec::IntoIter<Batch>,
    /// The values that the program did not get as they are.
    lost: Option<LostValues>,
    faults: FaultTally,
    context: OperatorContext,
}

impl ScriptRun {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        loop {
            if let Some(batch) = self.ready.next() {
                return Ok(Some(batch));
            }
            if self.is_finished {
                return Ok(None);
            }
            // A failure ends the program at once, however long the caller keeps the cursor.
            self.step().inspect_err(|_| self.process = None)?;
        }
    }

    /// Sends a batch if the program is ready for one, and then waits for it to read or write.
    fn step(&mut self) -> Result<()> {
        self.context.check_cancel()?;
        if self.process.as_ref().is_none_or(Process::wants_input) {
            self.send_next_batch()?;
        }
        let Some(process) = &mut self.process else {
            self.is_finished = true;
            return Ok(());
        };
        let progress = process.exchange()?;
        let output = process.output();
        let whole_lines = match progress {
            Progress::Busy if output.len() < BLOCK_BYTES => 0,
            Progress::Busy | Progress::Paused => {
                memchr::memrchr(b'\n', output).map_or(0, |end| end + 1)
            }
            Progress::Ended => output.len(),
        };
        let longest_line = (self.context.max_item_bytes() / self.context.threads()).min(64 << 20);
        if output.len() - whole_lines > longest_line.max(BLOCK_BYTES) {
            bail!(Limit, "{} wrote a line of more than {longest_line} bytes", self.program);
        }
        if whole_lines > 0 {
            self.ready =
                self.program.output.read(&output[..whole_lines], &self.faults)?.into_iter();
            output.drain(..whole_lines);
        }
        if progress == Progress::Ended {
            self.finish();
        }
        Ok(())
    }

    fn send_next_batch(&mut self) -> Result<()> {
        let Some(batch) = self.input.next().transpose()? else {
            if let Some(process) = &mut self.process {
                process.close_input();
            }
            return Ok(());
        };
        let lines = self.lines_of(batch)?;
        let process = match &mut self.process {
            Some(process) => process,
            None => self.process.insert(Process::start(&self.program, &self.context.execution)?),
        };
        process.send(lines);
        Ok(())
    }

    fn lines_of(&mut self, mut batch: Batch) -> Result<Vec<u8>> {
        if self.program.nested == NestedText::Json {
            let nested = batch.columns.iter_mut().zip(&self.types).filter(|(_, of)| of.is_nested());
            for (column, data_type) in nested {
                *column = as_json(column, data_type);
            }
        }
        let (lines, lost) = self.program.input.write(&batch)?;
        match (lost, self.program.input.on_loss) {
            (Some(lost), OnLoss::Fail) => {
                let error = error!(Data, "cannot send a row to {}, {}", self.program, lost.first);
                return Err(
                    error.with_hint("change the value, or choose a ROW FORMAT before USING")
                );
            }
            (Some(lost), OnLoss::Count) => lost.add_to(&mut self.lost),
            (None, _) => {}
        }
        Ok(lines)
    }

    fn finish(&mut self) {
        self.is_finished = true;
        self.process = None;
        let sent = self.lost.take().map(|lost| lost.warning(&self.program));
        for warning in sent.into_iter().chain(self.faults.take_warnings()) {
            self.context.warn(warning);
        }
    }
}

/// Nested values as the text that a query prints for them.
fn as_json(column: &Column, data_type: &DataType) -> Column {
    let text = |row: usize| match column.scalar(row) {
        Scalar::Null => Scalar::Null,
        value => Scalar::text(scalar_text(&value, data_type)),
    };
    let texts: Vec<_> = (0..column.len()).map(text).collect();
    Column::from_scalars(&DataType::String, texts.iter())
}
