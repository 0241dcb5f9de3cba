//! The fixed part of the file: the header, and the two slots that hold the root.
//!
//! Invariants:
//! 1. A root goes into the mirror only once it is durable in the primary slot.
//! 2. The primary is written over only once the mirror durably holds the same root.
//!
//! So a power cut spoils at most one slot, and the other holds every commit that was acknowledged.
//! Between commits both hold the same root, so damage to one cannot roll a commit back.

use std::io;

use arrow_buffer::Buffer;

use super::Extent;
use super::device::{Device, FileLocks};
use crate::base::error::{Result, SALVAGE_HINT, bail, error};

const MAGIC: [u8; 8] = *b"\x89SKEP\r\n\x1a";
/// The newest format that this version of skep reads and writes.
const FORMAT_VERSION: u32 = 2;
/// The size of the header and of a slot. The last four bytes are a checksum of the others.
const BLOCK_BYTES: usize = 128;
/// The header and the slots have a disk sector each.
pub const PRIMARY: u64 = 4096;
pub const MIRROR: u64 = 8192;
const NEW_FILE_BYTES: usize = MIRROR as usize + BLOCK_BYTES;
/// Where extents begin.
pub const DATA_START: u64 = 12288;

type Block = [u8; BLOCK_BYTES];

/// One commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root {
    pub commit: u64,
    /// No extent of this commit reaches past here.
    pub end: u64,
    pub tree: Option<Extent>,
    /// The newest record of the free-space log.
    pub free_space: Option<Extent>,
    /// The format versions needed to read it and to follow it, or zeros. An older file is upgraded
    /// here, by its first commit, which so raises them together with what needs them. The header is
    /// never written twice.
    pub versions: [u32; 2],
}

impl Root {
    pub const EMPTY: Self = Self {
        commit: 0,
        end: DATA_START,
        tree: None,
        free_space: None,
        versions: [FORMAT_VERSION; 2],
    };

    pub fn write(&self, device: &dyn Device, slot: u64) -> io::Result<()> {
        device.write(slot, Buffer::from_slice_ref(self.encode()))
    }

    /// Refuses a commit that only a newer skep can read or, if `to_write`, follow.
    pub fn check_versions(&self, to_write: bool) -> Result<()> {
        check_versions(self.versions, to_write, "")
    }

    fn encode(&self) -> Block {
        let extent = |extent: Option<Extent>| {
            extent.map_or([0, 0], |extent| {
                [extent.offset, u64::from(extent.len) | u64::from(extent.crc) << 32]
            })
        };
        let words = [[self.commit, self.end], extent(self.tree), extent(self.free_space)];
        let versions = self.versions.into_iter().flat_map(u32::to_le_bytes);
        sealed(words.as_flattened().iter().flat_map(|word| word.to_le_bytes()).chain(versions))
    }

    fn decode(block: &Block) -> Option<Self> {
        let word = |index: usize| u64::from_le_bytes(block.as_chunks().0[index]);
        let extent = |index| {
            let (offset, rest) = (word(index), word(index + 1));
            (offset != 0).then_some(Extent { offset, len: rest as u32, crc: (rest >> 32) as u32 })
        };
        let versions = [word(6) as u32, (word(6) >> 32) as u32];
        let root = Self {
            commit: word(0),
            end: word(1),
            tree: extent(2),
            free_space: extent(4),
            versions,
        };
        let in_range = root.commit < FileLocks::LIMIT / 2
            && (DATA_START..FileLocks::LIMIT).contains(&root.end);
        (is_sealed(block) && in_range).then_some(root)
    }
}

/// What the two slots hold. `None` is a slot that is damaged, or being written at this moment.
pub struct Slots {
    pub primary: Option<Root>,
    pub mirror: Option<Root>,
}

impl Slots {
    pub fn read(device: &dyn Device) -> Result<Self> {
        let slot =
            |offset| read_block(device, offset).map(|block| block.as_ref().and_then(Root::decode));
        Ok(Self { primary: slot(PRIMARY)?, mirror: slot(MIRROR)? })
    }

    pub fn newest(&self) -> Option<Root> {
        self.primary.into_iter().chain(self.mirror).max_by_key(|root| root.commit)
    }
}

/// Whether the file has yet to become a database: it is empty, or [`initialize`] is not done with
/// it.
pub fn is_blank(device: &dyn Device) -> Result<bool> {
    let size = device.size()?;
    if size != NEW_FILE_BYTES as u64 {
        return Ok(size == 0);
    }
    let (found, whole) = (device.read(0, NEW_FILE_BYTES)?, new_file(&Root::EMPTY));
    Ok(*found != *whole
        && found.iter().zip(&whole).all(|(found, wanted)| found == wanted || *found == 0))
}

/// Writes a new file's header and slots. Its size is made durable first, so that [`is_blank`] knows
/// whatever a power cut leaves.
pub fn initialize(device: &dyn Device, root: &Root) -> Result<()> {
    device.truncate(NEW_FILE_BYTES as u64)?;
    device.sync()?;
    device.write(0, Buffer::from_vec(new_file(root)))?;
    Ok(device.sync()?)
}

fn new_file(root: &Root) -> Vec<u8> {
    let (version, mut bytes) = (FORMAT_VERSION.to_le_bytes(), vec![0; NEW_FILE_BYTES]);
    let header = sealed(MAGIC.into_iter().chain(version).chain(version));
    for (offset, block) in [(0, header), (PRIMARY, root.encode()), (MIRROR, root.encode())] {
        bytes[offset as usize..][..BLOCK_BYTES].copy_from_slice(&block);
    }
    bytes
}

/// Refuses a file that is not a database, or that only a newer skep can read or, if `to_write`,
/// change.
pub fn check_header(device: &dyn Device, to_write: bool) -> Result<()> {
    let header = device.read(0, device.size()?.min(BLOCK_BYTES as u64) as usize)?;
    if !header.starts_with(&MAGIC) {
        if Slots::read(device)?.newest().is_none() {
            bail!(NotADatabase, "the file is not a skep database");
        }
        return Err(error!(
            NotADatabase,
            "the file is not a skep database, or its header is damaged"
        )
        .with_hint(SALVAGE_HINT));
    }
    let Ok(header) = <&Block>::try_from(header.as_slice()) else {
        bail!(Corrupt, "the database file is damaged: it ends within its header");
    };
    // A later format may check its header in another way, so the versions come before the checksum.
    let versions = [2, 3].map(|index| u32::from_le_bytes(header.as_chunks().0[index]));
    if !is_sealed(header) {
        check_versions(versions, to_write, ", or its header is damaged")
            .map_err(|error| error.with_hint(SALVAGE_HINT))?;
        bail!(Corrupt, "the database file is damaged: its header fails its checksum");
    }
    check_versions(versions, to_write, "")
}

/// Whether the header passes its checksum.
pub fn has_intact_header(device: &dyn Device) -> Result<bool> {
    Ok(read_block(device, 0)?.is_some_and(|header| is_sealed(&header)))
}

fn check_versions(
    [needed_to_read, needed_to_write]: [u32; 2],
    to_write: bool,
    doubt: &str,
) -> Result<()> {
    if needed_to_read > FORMAT_VERSION {
        bail!(
            NewerFormat,
            "the file has format version {needed_to_read}, newer than this skep's {FORMAT_VERSION}{doubt}"
        );
    }
    if to_write && needed_to_write > FORMAT_VERSION {
        bail!(
            NewerFormat,
            "the file has the newer format version {needed_to_write}, which this skep can only read{doubt}"
        );
    }
    Ok(())
}

/// `None` if the file ends too soon.
fn read_block(device: &dyn Device, offset: u64) -> Result<Option<Block>> {
    match device.read(offset, BLOCK_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        bytes => Ok(bytes?.as_slice().try_into().ok()),
    }
}

fn sealed(bytes: impl Iterator<Item = u8>) -> Block {
    let mut block = [0; BLOCK_BYTES];
    let (body, crc) = block.split_at_mut(BLOCK_BYTES - 4);
    body.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
    crc.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    block
}

fn is_sealed(block: &Block) -> bool {
    sealed(block.iter().copied()) == *block
}
