//! What a scan is to do about faults in a file, and the kinds of fault that it tells apart.

/// The order matters: of two options that set a policy, the greater policy wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultPolicy {
    /// Any fault is an error.
    #[default]
    Fail,
    /// The same for LOAD DATA, which has no options for a hint to name.
    FailLoad,
    /// An external table: a bad or missing field is NULL and a spare one is left out, but a value
    /// is never lost.
    NullIfMalformed,
    /// Hive's rule: as `NullIfMalformed`, but a value that does not fit is cut or NULL too.
    NullOrCut,
    /// A row with a fault is left out.
    Skip,
    /// The faults themselves are the rows, with the columns of
    /// [`reject_columns`](super::faults::reject_columns).
    Only,
}

impl FaultPolicy {
    /// Whether a table may leave out columns, keys and fields that its files have.
    pub fn allows_spare_values(self) -> bool {
        matches!(self, Self::NullIfMalformed | Self::NullOrCut)
    }

    /// Whether rows with faults are set apart from the others.
    pub fn rejects_rows(self) -> bool {
        matches!(self, Self::Skip | Self::Only)
    }

    pub fn fails_at(self, event: Event) -> bool {
        match self {
            Self::Fail | Self::FailLoad => true,
            Self::NullIfMalformed => matches!(event, Event::LostValue | Event::InvalidText),
            Self::NullOrCut | Self::Skip | Self::Only => false,
        }
    }
}

/// What becomes of a file's columns and keys that the table lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExtraColumns {
    /// They are a fault, for the policy to deal with.
    #[default]
    ReportCell,
    Ignore,
}

/// The kinds of fault. A scan gives one warning for each, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    BadField,
    /// A value that is there, but cannot be had whole.
    LostValue,
    ShortRow,
    LongRow,
    SkippedRow,
    EmptyRowAtEnd,
    /// A key, or a part of a nested value, that has no place in the table.
    SpareValue,
    InvalidText,
}
