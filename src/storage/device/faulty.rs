//! A device for tests, which fails when told to and shows what a power cut would leave of it.

use std::io;
use std::ops::Range;

use arrow_buffer::Buffer;
use parking_lot::Mutex;

use super::{Device, MemoryDevice};
use crate::base::tripwire::Tripwire;

#[derive(Default)]
pub struct FaultyDevice {
    /// What a reader sees: the operating system's cache.
    cached: MemoryDevice,
    /// Every write, sync and truncation that took effect.
    history: Mutex<Vec<DeviceOperation>>,
    /// Counts writes, syncs and truncations. A write that fails is half done.
    pub failures: Tripwire,
    /// The size past which a write finds the disk full.
    pub capacity: Mutex<Option<u64>>,
}

#[derive(Clone)]
pub enum DeviceOperation {
    Write(u64, Buffer),
    Sync,
    Truncate(u64),
}

impl FaultyDevice {
    pub fn holding(image: &[u8]) -> Self {
        Self::after(&[
            DeviceOperation::Write(0, Buffer::from_slice_ref(image)),
            DeviceOperation::Sync,
        ])
    }

    /// What the next process finds if one is killed after `history`. What that had not synced is
    /// still not durable.
    pub fn after(history: &[DeviceOperation]) -> Self {
        let device = Self::default();
        for operation in history {
            device.attempt(operation.clone()).unwrap();
        }
        device
    }

    pub fn history(&self) -> Vec<DeviceOperation> {
        self.history.lock().clone()
    }

    fn attempt(&self, operation: DeviceOperation) -> io::Result<()> {
        let mut history = self.history.lock();
        let fails = self.failures.trips();
        let done = match operation {
            DeviceOperation::Write(..) if fails => operation.torn(|len| 0..len / 2),
            _ if fails => return Err(io::Error::other("injected fault")),
            operation => operation,
        };
        match &done {
            DeviceOperation::Write(offset, bytes) => self.cached.write(*offset, bytes.clone())?,
            DeviceOperation::Truncate(size) => self.cached.truncate(*size)?,
            DeviceOperation::Sync => {}
        }
        history.push(done);
        if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

/// An endless series of images that a disk might hold if it lost power after `history`. Whatever
/// followed the last sync is kept, dropped or torn, in any order, and the growth of the file may be
/// lost even where its bytes were not.
///
/// The first [`WORST_CUTS`] are the likeliest to expose a missing sync: nothing kept, only the last
/// operation kept, and every write halved. The rest are random.
pub fn power_cuts(history: &[DeviceOperation], seed: u64) -> impl Iterator<Item = Vec<u8>> {
    let synced = history
        .iter()
        .rposition(|operation| matches!(operation, DeviceOperation::Sync))
        .map_or(0, |last| last + 1);
    let durable = applied(Vec::new(), &history[..synced]);
    let unsynced = &history[synced..];
    let halved = unsynced.iter().map(|operation| operation.torn(|len| 0..len / 2)).collect();
    let worst: [Vec<_>; WORST_CUTS] =
        [Vec::new(), Vec::from_iter(unsynced.last().cloned()), halved];

    let mut random = fastrand::Rng::with_seed(seed);
    let durable_size = durable.len();
    let random_cuts = std::iter::repeat_with(move || {
        let mut kept: Vec<_> = unsynced.iter().filter(|_| random.u8(..4) > 0).cloned().collect();
        random.shuffle(&mut kept);
        for operation in &mut kept {
            if random.u8(..3) == 0 {
                *operation = operation.torn(|len| {
                    let start = random.usize(..=len);
                    start..random.usize(start..=len)
                });
            }
        }
        let growth_is_lost = random.u8(..4) == 0;
        (kept, growth_is_lost)
    });
    worst.into_iter().map(|kept| (kept, false)).chain(random_cuts).map(
        move |(kept, growth_is_lost)| {
            let mut image = applied(durable.clone(), &kept);
            image.truncate(if growth_is_lost { durable_size } else { usize::MAX });
            image
        },
    )
}

pub const WORST_CUTS: usize = 3;

impl DeviceOperation {
    /// Of a write, only the part that `kept` chooses, given its length.
    fn torn(&self, kept: impl FnOnce(usize) -> Range<usize>) -> Self {
        let Self::Write(offset, bytes) = self else { return self.clone() };
        let kept = kept(bytes.len());
        Self::Write(offset + kept.start as u64, bytes.slice_with_length(kept.start, kept.len()))
    }
}

fn applied(mut image: Vec<u8>, operations: &[DeviceOperation]) -> Vec<u8> {
    for operation in operations {
        match operation {
            DeviceOperation::Write(offset, bytes) => {
                let (start, end) = (*offset as usize, *offset as usize + bytes.len());
                image.resize(image.len().max(end), 0);
                image[start..end].copy_from_slice(bytes);
            }
            DeviceOperation::Truncate(size) => image.resize(*size as usize, 0),
            DeviceOperation::Sync => {}
        }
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
        if self.capacity.lock().is_some_and(|capacity| offset + bytes.len() as u64 > capacity) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.attempt(DeviceOperation::Write(offset, bytes))
    }

    fn sync(&self) -> io::Result<()> {
        self.attempt(DeviceOperation::Sync)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.attempt(DeviceOperation::Truncate(size))
    }
}
