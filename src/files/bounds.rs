//! What a file records of its values, by which a scan can skip them.

use crate::types::Scalar;

/// What is certain of some values: none is below `min` or above `max`, and at most `nulls` are
/// NULL.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub min: Option<Scalar>,
    pub max: Option<Scalar>,
    pub nulls: u64,
    /// Whether it is known that there is no value but NULL.
    pub only_nulls: bool,
}

impl Bounds {
    pub fn of_constant(value: &Scalar, rows: u64) -> Self {
        match value {
            Scalar::Null => Self { nulls: rows, only_nulls: true, ..Self::default() },
            _ => Self { min: Some(value.clone()), max: Some(value.clone()), ..Self::default() },
        }
    }

    /// True of the values of all of `parts`, if there are any and each is known.
    pub fn union(parts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        parts.reduce(|a, b| Some(a?.merge(b?)))?
    }

    fn merge(self, other: Self) -> Self {
        let nulls = self.nulls.saturating_add(other.nulls);
        // NULLs alone have no range, and leave that of the other values as it is.
        if self.only_nulls {
            return Self { nulls, ..other };
        }
        if other.only_nulls {
            return Self { nulls, ..self };
        }
        // An end of the range is unknown if it is unknown on either side.
        Self {
            min: self.min.zip(other.min).map(|(a, b)| a.min(b)),
            max: self.max.zip(other.max).map(|(a, b)| a.max(b)),
            nulls,
            only_nulls: false,
        }
    }
}
