//! Hive's typing rules: constructors that check their operands and add the casts that are needed.
//!
//! Each gives a literal if all its operands are literals, so that later rules can recognise a
//! constant.

mod arithmetic;
mod common;
mod comparison;
mod conditional;
pub(super) mod converting;
mod lists_and_ranges;
mod number_and_text;
pub(super) mod temporal;

pub use arithmetic::{arithmetic, narrowed_constant};
pub use common::{carried_type, common_type, rounded_common_type, unrounded_common_type};
pub(super) use common::{unify, unify_args};
pub use comparison::compare;
pub use conditional::{case, condition};
pub use converting::with_converted_constant;
pub use lists_and_ranges::{between, in_list};
pub(super) use number_and_text::as_number;

pub use super::casting::{cast, implicit_cast};
pub use super::scalar::{cast_with_format, field_access, subscript};
