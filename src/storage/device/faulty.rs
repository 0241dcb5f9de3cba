//! A device for tests, which fails when told to and shows what a power cut would leave of it.

use std::io;

use arrow_buffer::Buffer;
use parking_lot::Mutex;

use super::{Device, MemoryDevice};

#[derive(Default)]
pub struct FaultyDevice {
    /// What a reader sees: the operating system's cache.
    cached: MemoryDevice,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Every write, sync and truncation that took effect.
    history: Vec<Operation>,
    attempts: usize,
    failing_attempt: Option<usize>,
}

#[derive(Clone)]
pub enum Operation {
    Write(u64, Buffer),
    Sync,
    Truncate(u64),
}

impl FaultyDevice {
    pub fn holding(image: &[u8]) -> Self {
        let device = Self::default();
        device.write(0, Buffer::from_slice_ref(image)).and_then(|()| device.sync()).unwrap();
        device
    }

    /// Makes one write, sync or truncation fail, after this many more have worked. A write fails half done.
    pub fn fail_after(&self, operations: usize) {
        let mut state = self.state.lock();
        state.failing_attempt = Some(state.attempts + operations);
    }

    pub fn has_failed(&self) -> bool {
        let state = self.state.lock();
        state.failing_attempt.is_some_and(|failing| failing < state.attempts)
    }

    pub fn history(&self) -> Vec<Operation> {
        self.state.lock().history.clone()
    }

    /// What the next process would find if this one were killed.
    pub fn image(&self) -> Vec<u8> {
        self.cached.read(0, self.cached.size().unwrap() as usize).unwrap().to_vec()
    }

    fn attempt(&self, operation: Operation) -> io::Result<()> {
        let mut state = self.state.lock();
        let fails = state.failing_attempt == Some(state.attempts);
        state.attempts += 1;
        let done = match operation {
            Operation::Write(offset, bytes) if fails => {
                Operation::Write(offset, bytes.slice_with_length(0, bytes.len() / 2))
            }
            _ if fails => return Err(io::Error::other("injected fault")),
            operation => operation,
        };
        match &done {
            Operation::Write(offset, bytes) => self.cached.write(*offset, bytes.clone())?,
            Operation::Truncate(size) => self.cached.truncate(*size)?,
            Operation::Sync => {}
        }
        state.history.push(done);
        if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

/// What a disk might hold if it lost power after `history`. Whatever followed the last sync is kept, dropped or
/// torn, in any order, and the growth of the file may be lost even where its bytes were not.
pub fn after_power_cut(history: &[Operation], random: &mut fastrand::Rng) -> Vec<u8> {
    fn apply(image: &mut Vec<u8>, operation: &Operation) {
        match operation {
            Operation::Write(offset, bytes) => {
                let (start, end) = (*offset as usize, *offset as usize + bytes.len());
                image.resize(image.len().max(end), 0);
                image[start..end].copy_from_slice(bytes);
            }
            Operation::Truncate(size) => image.resize(*size as usize, 0),
            Operation::Sync => {}
        }
    }
    let synced = history.iter().rposition(|operation| matches!(operation, Operation::Sync)).unwrap_or(0);
    let mut image = Vec::new();
    history[..synced].iter().for_each(|operation| apply(&mut image, operation));
    let synced_size = image.len();

    let mut unsynced = history[synced..].to_vec();
    random.shuffle(&mut unsynced);
    for operation in unsynced {
        match (random.u8(..4), operation) {
            (0, _) => {}
            (1, Operation::Write(offset, bytes)) => {
                let start = random.usize(..=bytes.len());
                let torn = bytes.slice_with_length(start, random.usize(..=bytes.len() - start));
                apply(&mut image, &Operation::Write(offset + start as u64, torn));
            }
            (_, operation) => apply(&mut image, &operation),
        }
    }
    if random.u8(..4) == 0 {
        image.truncate(synced_size);
    }
    image
}

impl Device for FaultyDevice {
    fn size(&self) -> io::Result<u64> {
        self.cached.size()
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Buffer> {
        self.cached.read(offset, len)
    }

    fn write(&self, offset: u64, bytes: Buffer) -> io::Result<()> {
        self.attempt(Operation::Write(offset, bytes))
    }

    fn sync(&self) -> io::Result<()> {
        self.attempt(Operation::Sync)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.attempt(Operation::Truncate(size))
    }
}
