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

/// What a caller means to do with a file. Writing may need a newer skep than reading does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileAccess {
    Read,
    Write,
}

/// The format versions that a skep must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FormatVersions {
    needed_to_read: u32,
    needed_to_write: u32,
}

/// One commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root {
    pub commit: u64,
    /// No extent of this commit reaches past here.
    pub end: u64,
    pub tree: Option<Extent>,
    /// The newest record of the free-space log.
    pub free_space: Option<Extent>,
    /// The versions needed to read this commit and to write the next. Both are zero in a commit of
    /// version 1. The header is never written twice, so an older file is upgraded here, by its
    /// first commit.
    pub versions: FormatVersions,
}

impl Root {
    pub const EMPTY: Self = Self {
        commit: 0,
        end: DATA_START,
        tree: None,
        free_space: None,
        versions: FormatVersions {
            needed_to_read: FORMAT_VERSION,
            needed_to_write: FORMAT_VERSION,
        },
    };

    pub fn write(&self, device: &dyn Device, slot: u64) -> io::Result<()> {
        device.write(slot, Buffer::from_slice_ref(self.encode()))
    }

    /// Refuses a commit for which `access` needs a newer skep.
    pub fn check_versions(&self, access: FileAccess) -> Result<()> {
        check_versions(self.versions, access, "")
    }

    fn encode(&self) -> Block {
        // An extent is two words: its offset, then its length and checksum. Zeros mean none.
        let extent = |extent: Option<Extent>| {
            extent.map_or([0, 0], |extent| {
                [extent.offset, u64::from(extent.len) | u64::from(extent.crc) << 32]
            })
        };
        let words = [[self.commit, self.end], extent(self.tree), extent(self.free_space)];
        let versions = [self.versions.needed_to_read, self.versions.needed_to_write];
        let versions = versions.into_iter().flat_map(u32::to_le_bytes);
        checksummed_block(
            words.as_flattened().iter().flat_map(|word| word.to_le_bytes()).chain(versions),
        )
    }

    /// `None` if the block fails its checksum or has impossible numbers.
    fn decode(block: &Block) -> Option<Self> {
        let word = |index: usize| u64::from_le_bytes(block.as_chunks().0[index]);
        let extent = |index| {
            let offset = word(index);
            let rest = word(index + 1);
            (offset != 0).then_some(Extent { offset, len: rest as u32, crc: (rest >> 32) as u32 })
        };
        let versions = FormatVersions {
            needed_to_read: word(6) as u32,
            needed_to_write: (word(6) >> 32) as u32,
        };
        let root = Self {
            commit: word(0),
            end: word(1),
            tree: extent(2),
            free_space: extent(4),
            versions,
        };
        let in_range = root.commit < FileLocks::LIMIT / 2
            && (DATA_START..FileLocks::LIMIT).contains(&root.end);
        (passes_checksum(block) && in_range).then_some(root)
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
    let found = device.read(0, NEW_FILE_BYTES)?;
    let whole = new_file(&Root::EMPTY);
    // A power cut during `initialize` leaves each byte either written or still zero.
    let has_no_other_bytes =
        found.iter().zip(&whole).all(|(found, wanted)| found == wanted || *found == 0);
    Ok(*found != *whole && has_no_other_bytes)
}

/// Writes a new file's header and slots. Its size is made durable first, so that [`is_blank`]
/// recognizes whatever a power cut leaves.
pub fn initialize(device: &dyn Device, root: &Root) -> Result<()> {
    device.truncate(NEW_FILE_BYTES as u64)?;
    device.sync()?;
    device.write(0, Buffer::from_vec(new_file(root)))?;
    Ok(device.sync()?)
}

fn new_file(root: &Root) -> Vec<u8> {
    let version = FORMAT_VERSION.to_le_bytes();
    let mut bytes = vec![0; NEW_FILE_BYTES];
    let header = checksummed_block(MAGIC.into_iter().chain(version).chain(version));
    for (offset, block) in [(0, header), (PRIMARY, root.encode()), (MIRROR, root.encode())] {
        bytes[offset as usize..][..BLOCK_BYTES].copy_from_slice(&block);
    }
    bytes
}

/// Refuses a file that is not a database, or for which `access` needs a newer skep.
pub fn check_header(device: &dyn Device, access: FileAccess) -> Result<()> {
    let header = device.read(0, device.size()?.min(BLOCK_BYTES as u64) as usize)?;
    if !header.starts_with(&MAGIC) {
        // An intact slot suggests a database whose header is damaged, and not a stranger's file.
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
    let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
    let versions = FormatVersions { needed_to_read: word(2), needed_to_write: word(3) };
    if !passes_checksum(header) {
        check_versions(versions, access, ", or its header is damaged")
            .map_err(|error| error.with_hint(SALVAGE_HINT))?;
        bail!(Corrupt, "the database file is damaged: its header fails its checksum");
    }
    check_versions(versions, access, "")
}

/// Whether the header passes its checksum.
pub fn has_intact_header(device: &dyn Device) -> Result<bool> {
    Ok(read_block(device, 0)?.is_some_and(|header| passes_checksum(&header)))
}

/// `caveat` is added to the end of the message.
fn check_versions(
    FormatVersions { needed_to_read, needed_to_write }: FormatVersions,
    access: FileAccess,
    caveat: &str,
) -> Result<()> {
    if needed_to_read > FORMAT_VERSION {
        bail!(
            NewerFormat,
            "the file has format version {needed_to_read}, newer than this \
             skep's {FORMAT_VERSION}{caveat}"
        );
    }
    if access == FileAccess::Write && needed_to_write > FORMAT_VERSION {
        bail!(
            NewerFormat,
            "the file has the newer format version {needed_to_write}, which this skep \
             can only read{caveat}"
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

/// A block of `bytes`, padded with zeros or cut off to leave four bytes for their checksum.
fn checksummed_block(bytes: impl Iterator<Item = u8>) -> Block {
    let mut block = [0; BLOCK_BYTES];
    let (body, crc) = block.split_at_mut(BLOCK_BYTES - 4);
    for (place, byte) in body.iter_mut().zip(bytes) {
        *place = byte;
    }
    crc.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    block
}

fn passes_checksum(block: &Block) -> bool {
    checksummed_block(block.iter().copied()) == *block
}
