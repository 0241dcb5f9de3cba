//! The names by which clients know their sessions and statements.

use subtle::ConstantTimeEq;

use super::errors::Failure;
use super::wire::Record;

/// The half of a handle by which its object is looked up.
pub type HandleId = [u8; 16];

/// 256 random bits: a `THandleIdentifier`.
#[derive(Clone, Copy)]
pub struct Handle {
    pub id: HandleId,
    secret: [u8; 16],
}

impl Handle {
    pub fn random() -> Result<Self, Failure> {
        let mut halves = [[0; 16]; 2];
        getrandom::fill(halves.as_flattened_mut()).map_err(Failure::refused)?;
        Ok(Self { id: halves[0], secret: halves[1] })
    }

    /// From a `TSessionHandle` or a `TOperationHandle`, of which it is the first field.
    pub fn within(record: &Record) -> Option<Self> {
        let identifier = record.record(1);
        let half = |field| identifier.bytes(field)?.try_into().ok();
        Some(Self { id: half(1)?, secret: half(2)? })
    }

    /// The start of such a record.
    pub fn to_record(self) -> Record {
        Record::new().with(1, Record::new().with(1, &self.id[..]).with(2, &self.secret[..]))
    }

    pub fn has_secret_of(&self, other: &Self) -> bool {
        self.secret.ct_eq(&other.secret).into()
    }
}
