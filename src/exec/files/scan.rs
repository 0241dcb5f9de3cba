//! Scans a set of files: a part for each piece that the filters cannot rule out.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_buffer::BooleanBuffer;

use super::prune::{may_be_true, may_pass};
use crate::base::error::{Result, error};
use crate::exec::OperatorContext;
use crate::exec::adapters::{cursor_from, source_of};
use crate::exec::source::{Cursor, SourceRef};
use crate::expr::{ColumnId, Expr, Field, Predicate};
use crate::files::{Bounds, FaultTally, FilePiece};
use crate::plan::FileScan;
use crate::types::filter::{ColumnFilter, KeyFilter, KeyMembers};
use crate::types::hash::hash_column;
use crate::types::{Batch, Column, ColumnData, set_positions};

/// Outputs `output`, a subset of the scan's columns. `join_filters` come from the build sides of
/// joins above.
pub fn start_scan(
    scan: &FileScan,
    output: &[Field],
    join_filters: &[(ColumnId, ColumnFilter)],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let (fields, columns): (Vec<_>, Vec<_>) = scan.columns.iter().cloned().unzip();
    let position = |id: ColumnId| fields.iter().position(|field| field.id == id);
    let join_filters: Vec<_> =
        join_filters.iter().filter_map(|(id, filter)| Some((position(*id)?, filter))).collect();
    // Given the bounds of a file or a piece of one, says whether it may have a row that is wanted.
    let pruner = |bounds: &dyn Fn(usize) -> Option<Bounds>| {
        scan.filters.iter().all(|filter| may_be_true(filter, &|field| bounds(position(field.id)?)))
            && join_filters.iter().all(|(index, filter)| {
                bounds(*index).is_none_or(|bounds| may_pass(filter, &bounds))
            })
    };
    let tally = FaultTally::default();
    let block_bytes = (context.memory_per_thread() / 8).clamp(256 << 10, 8 << 20);
    // Few pages or blocks are large, so one may take the shares of all the threads.
    let memory_bytes = context.memory_per_thread() * context.threads();
    let pieces = scan.files.scan(&columns, &pruner, block_bytes, memory_bytes, &tally);

    for warning in scan.files.warnings().iter() {
        warn_once(context, warning.clone());
    }
    let estimated_rows = pieces.iter().map(|piece| piece.estimated_rows).sum();
    context.execution.report.rows_to_scan.fetch_add(estimated_rows, Relaxed);

    let keys = |&(index, filter): &(usize, &ColumnFilter)| {
        if let ColumnFilter::Keys(keys) = filter { Some((index, keys.clone())) } else { None }
    };
    let output = output.iter().map(|field| {
        position(field.id).ok_or_else(|| error!(Internal, "{} is not scanned", field.name))
    });
    let shared = Arc::new(FileScanner {
        predicate: (!scan.filters.is_empty())
            .then(|| context.predicate(&Expr::all(scan.filters.clone()), &fields))
            .transpose()?,
        keys: join_filters.iter().filter_map(keys).collect(),
        output: output.collect::<Result<_>>()?,
        block_bytes,
        unfinished: pieces.len().into(),
        tally,
        context: context.clone(),
    });
    Ok(source_of(pieces, move |piece| shared.clone().read(piece)))
}

/// One file may be scanned several times in a statement.
fn warn_once(context: &OperatorContext, warning: String) {
    if !context.execution.report.warnings.lock().contains(&warning) {
        context.warn(warning);
    }
}

/// What the cursors of one scan share.
struct FileScanner {
    predicate: Option<Predicate>,
    /// The joins' filters, each with the position of its column.
    keys: Vec<(usize, Arc<KeyFilter>)>,
    output: Vec<usize>,
    block_bytes: usize,
    /// The pieces that have not been read to their end.
    unfinished: AtomicUsize,
    tally: FaultTally,
    context: OperatorContext,
}

impl FileScanner {
    fn read(self: Arc<Self>, piece: FilePiece) -> Result<Cursor> {
        let mut reservation = self.context.reservation();
        reservation.resize(self.block_bytes);
        let mut batches = (piece.open)()?;
        let mut predicate = self.predicate.clone();
        let mut keys = self.keys.clone();
        let mut unreported = piece.estimated_rows;
        Ok(cursor_from(move || {
            let _held = &reservation;
            self.context.check_cancel()?;
            let batch = batches.next().transpose()?;
            // The progress bar was promised the piece's estimate, so exactly that many rows are
            // reported in all.
            let passed =
                batch.as_ref().map_or(unreported, |batch| unreported.min(batch.rows as u64));
            unreported -= passed;
            self.context.execution.report.rows_scanned.fetch_add(passed, Relaxed);
            if batch.is_none() && self.unfinished.fetch_sub(1, Relaxed) == 1 {
                self.give_warnings();
            }
            batch.map(|batch| self.filter(&batch, predicate.as_mut(), &mut keys)).transpose()
        }))
    }

    /// Applies the scan's conditions and the joins' filters, and keeps the output's columns. A
    /// join's filter is dropped from `keys` once it lets most of a batch through.
    fn filter(
        &self,
        batch: &Batch,
        predicate: Option<&mut Predicate>,
        keys: &mut Vec<(usize, Arc<KeyFilter>)>,
    ) -> Result<Batch> {
        let mut rows = predicate.map(|predicate| predicate.select(batch)).transpose()?;
        keys.retain(|(index, filter)| {
            let column = rows.as_ref().map_or_else(
                || batch.columns[*index].clone(),
                |rows| batch.columns[*index].gather(rows),
            );
            let Some(kept) = among_keys(&column.flatten(), filter).map(|kept| set_positions(&kept))
            else {
                return false;
            };
            let is_useful = column.len() < 256 || 4 * kept.len() < 3 * column.len();
            rows = Some(rows.as_ref().map_or_else(
                || kept.clone(),
                |rows| kept.iter().map(|&index| rows[index as usize]).collect(),
            ));
            is_useful
        });
        let output = batch.project(&self.output);
        let output = rows.map_or(output.clone(), |rows| output.select(&rows));
        // Codes pay for strings. For numbers, they were only a way to decode nothing that the
        // filters drop.
        let decoded = |column: Column| match column.data() {
            ColumnData::Dictionary { values, .. }
                if !matches!(values.data(), ColumnData::Text(_)) =>
            {
                column.flatten()
            }
            _ => column,
        };
        Ok(Batch::new(output.columns.into_iter().map(decoded).collect(), output.rows))
    }

    fn give_warnings(&self) {
        for warning in self.tally.take_warnings() {
            warn_once(&self.context, warning);
        }
    }
}

/// A scan that a LIMIT stops early still tells what it met.
impl Drop for FileScanner {
    fn drop(&mut self) {
        self.give_warnings();
    }
}

/// The rows whose value may be among the keys. `None` if the filter cannot tell for this column.
fn among_keys(column: &Column, filter: &KeyFilter) -> Option<BooleanBuffer> {
    let members = match (&filter.members, column.data()) {
        (KeyMembers::Bitmap(bitmap), ColumnData::Int(keys)) => {
            let keys = &keys[..];
            BooleanBuffer::collect_bool(keys.len(), |row| bitmap.contains(keys[row]))
        }
        (KeyMembers::Bloom(bloom), _) => {
            let hashes = hash_column(column);
            BooleanBuffer::collect_bool(hashes.len(), |row| bloom.contains(hashes[row]))
        }
        _ => return None,
    };
    Some(column.nulls().map_or(members.clone(), |nulls| &members & nulls.inner()))
}
