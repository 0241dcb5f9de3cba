//! Makes the values in the rows of system tables.

use crate::types::Scalar;

pub(super) type SystemRows = Vec<Vec<Scalar>>;

pub(super) fn text(text: impl AsRef<str>) -> Scalar {
    text.as_ref().into()
}

pub(super) fn number(number: u64) -> Scalar {
    Scalar::Int(number.into())
}

pub(super) fn yes_or_no(yes: bool) -> Scalar {
    text(if yes { "YES" } else { "NO" })
}
