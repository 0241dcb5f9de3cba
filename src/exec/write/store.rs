//! Stores rows that arrive in their final order, on all threads, as one new run per partition.
//!
//! Each part of the input is cut into row groups by the thread that reads it. Parts that are too
//! small for a group of their own wait for their neighbours and are joined with them, in order.
//! Groups are written as they are cut, and a run's index lists them in the input's order.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::groups::{BucketSlot, GroupCutter, InputPosition, PendingGroup, SlotRows};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::catalog::{Layout, Table};
use crate::exec::OperatorContext;
use crate::exec::parallel::{map_in_parallel, waves};
use crate::exec::source::Source;
use crate::storage::ExtentWriter;
use crate::storage::columnar::{Run, RunWriter, WrittenGroup};
use crate::types::{BATCH_ROWS, Batch, DataType};

const MIN_GROUP_BYTES: usize = 1 << 20;
const MAX_GROUP_BYTES: usize = 64 << 20;

/// Divides a batch of the given part into consecutive rows of one slot each, with just the table's
/// stored columns.
pub type Divide<'a> = dyn Fn(usize, Batch) -> Result<Vec<(BucketSlot, Batch)>> + Sync + 'a;

pub struct RunStore<'a> {
    table: &'a Table,
    layout: &'a Layout,
    types: Vec<DataType>,
    writer: ExtentWriter,
    group_bytes: usize,
    /// The rows of each partition, where they are known. A run that has them all is finished at
    /// once, so that thousands of partitions are never open together.
    expected_rows: &'a [u64],
    open: Mutex<BTreeMap<usize, UnfinishedRun>>,
    finished: Mutex<BTreeMap<usize, Run>>,
    small_parts: Mutex<SmallParts>,
    context: &'a OperatorContext,
}

/// Which threads encode the columns of a group.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EncodeOn {
    ThisThread,
    AllThreads,
}

struct UnfinishedRun {
    writer: Arc<RunWriter>,
    groups: Vec<(InputPosition, WrittenGroup)>,
    rows: u64,
}

/// Joins consecutive small parts.
struct SmallParts {
    /// Every part before this one has ended, and is written or in `cutter`.
    next: usize,
    /// Later parts that have ended, with their rows unless they have written them.
    waiting: BTreeMap<usize, Option<GroupCutter>>,
    waiting_bytes: usize,
    cutter: GroupCutter,
    reservation: Reservation,
}

impl<'a> RunStore<'a> {
    pub fn new(
        table: &'a Table,
        layout: &'a Layout,
        expected_rows: &'a [u64],
        context: &'a OperatorContext,
    ) -> Result<Self> {
        let group_bytes = (context.memory_per_thread() / 3).clamp(MIN_GROUP_BYTES, MAX_GROUP_BYTES);
        let cutter = GroupCutter::new(group_bytes);
        let reservation = context.reservation();
        Ok(Self {
            table,
            layout,
            types: table.columns.iter().map(|column| column.data_type.clone()).collect(),
            writer: context.write_access()?.writer(table)?,
            group_bytes,
            expected_rows,
            open: Mutex::default(),
            finished: Mutex::default(),
            small_parts: Mutex::new(SmallParts {
                next: 0,
                waiting: BTreeMap::new(),
                waiting_bytes: 0,
                cutter,
                reservation,
            }),
            context,
        })
    }

    /// Returns the run of each partition that had rows.
    pub fn run(self, input: &dyn Source, divide: &Divide) -> Result<BTreeMap<usize, Run>> {
        for wave in waves(input) {
            // Threads that have no part to read help to encode.
            let threads = if wave.len() < self.context.threads() {
                EncodeOn::AllThreads
            } else {
                EncodeOn::ThisThread
            };
            map_in_parallel(self.context, wave.collect(), |part| {
                self.store_part(input, part, divide, threads)
            })?;
        }
        let mut groups = Vec::new();
        self.small_parts.lock().cutter.flush(&mut groups);
        self.write_groups(&mut groups, EncodeOn::AllThreads)?;
        let open = std::mem::take(&mut *self.open.lock());
        for (partition, run) in open {
            self.finish_run(partition, run)?;
        }
        Ok(self.finished.into_inner())
    }

    fn store_part(
        &self,
        input: &dyn Source,
        part: usize,
        divide: &Divide,
        threads: EncodeOn,
    ) -> Result<()> {
        let mut cutter = GroupCutter::new(self.group_bytes);
        let mut reservation = self.context.reservation();
        let mut groups = Vec::new();
        let mut rows = 0;
        let mut has_written = false;
        for batch in input.open(part)? {
            self.context.check_cancel()?;
            let batch = batch?;
            let is_sparse = batch.rows < BATCH_ROWS / 4;
            for (slot, batch) in divide(part, batch)? {
                // A few rows may keep alive all the strings that they were picked from.
                let batch = if is_sparse { Batch::concat(&self.types, &[batch]) } else { batch };
                let position = InputPosition { part, row: rows };
                rows += batch.rows as u64;
                cutter.push(SlotRows::new(slot, position, batch), &mut groups);
                has_written |= !groups.is_empty();
                self.write_groups(&mut groups, threads)?;
            }
            reservation.resize(reservation.bytes().max(cutter.bytes()));
        }
        // A small part waits to share a group with its neighbours, unless too much is waiting
        // already.
        let waits = !has_written
            && cutter.holds_little()
            && self.small_parts.lock().waiting_bytes < 2 * self.group_bytes;
        if !waits {
            cutter.flush(&mut groups);
        }
        self.small_parts.lock().end_part(part, waits.then_some(cutter), &mut groups);
        self.write_groups(&mut groups, threads)
    }

    fn write_groups(&self, groups: &mut Vec<PendingGroup>, threads: EncodeOn) -> Result<()> {
        for group in groups.drain(..) {
            self.write_group(group, threads)?;
        }
        Ok(())
    }

    fn write_group(&self, group: PendingGroup, threads: EncodeOn) -> Result<()> {
        let partition = group.partition();
        let position = group.position();
        let stretches = group.stretches();
        let writer =
            self.open.lock().entry(partition).or_insert_with(|| self.open_run()).writer.clone();
        let encode = |column: usize| {
            writer.encode(column, &group.column(column, &self.types[column]), &stretches)
        };
        let rows: usize = stretches.iter().map(|&(_, rows)| rows).sum();
        let chunks = if threads == EncodeOn::AllThreads && rows >= BATCH_ROWS {
            map_in_parallel(self.context, (0..self.types.len()).collect(), encode)?
        } else {
            (0..self.types.len()).map(encode).collect::<Result<_>>()?
        };
        let written = writer.write_group(chunks, stretches)?;
        let mut open = self.open.lock();
        let run = open.get_mut(&partition).expect("a run stays open until it has all its rows");
        run.rows += written.rows();
        run.groups.push((position, written));
        if self.expected_rows.get(partition) == Some(&run.rows)
            && let Some(run) = open.remove(&partition)
        {
            // Finishing writes the run's index, which other threads should not have to wait for.
            drop(open);
            return self.finish_run(partition, run);
        }
        Ok(())
    }

    fn open_run(&self) -> UnfinishedRun {
        let columns = self.table.columns.iter().map(|column| (column.id, column.data_type.clone()));
        let bucket_columns =
            self.layout.bucketing.as_ref().map_or(&[][..], |bucketing| &bucketing.columns);
        UnfinishedRun {
            writer: Arc::new(RunWriter::new(self.writer.clone(), columns, bucket_columns)),
            groups: Vec::new(),
            rows: 0,
        }
    }

    fn finish_run(&self, partition: usize, mut run: UnfinishedRun) -> Result<()> {
        // Threads wrote the groups in any order.
        run.groups.cold_sort_by_key(|&(position, _)| position);
        let run = run
            .writer
            .finish(&run.groups.into_iter().map(|(_, group)| group).collect::<Vec<_>>())?;
        self.finished.lock().insert(partition, run);
        Ok(())
    }
}

impl SmallParts {
    /// Notes the end of a part, with its rows if it was small, and adds to `groups` any that can
    /// now be cut.
    fn end_part(&mut self, part: usize, rows: Option<GroupCutter>, groups: &mut Vec<PendingGroup>) {
        self.waiting_bytes += rows.as_ref().map_or(0, GroupCutter::bytes);
        self.waiting.insert(part, rows);
        while let Some(rows) = self.waiting.remove(&self.next) {
            self.next += 1;
            match rows {
                Some(rows) => {
                    self.waiting_bytes -= rows.bytes();
                    for piece in rows.into_pieces() {
                        self.cutter.push(piece, groups);
                    }
                }
                // This part wrote its own groups, so the rows before it cannot share one with those
                // after.
                None => self.cutter.flush(groups),
            }
        }
        self.reservation.resize(self.waiting_bytes + self.cutter.bytes());
    }
}
