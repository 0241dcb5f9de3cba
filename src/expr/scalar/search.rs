//! Finds a value among the elements of an array or the keys of a map, whose type may differ from
//! its own.

use crate::base::dialect::MixedTypes;
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Call;
use crate::expr::binding::Parameter::{Any, Array};
use crate::expr::coercion::{self, unrounded_common_type};
use crate::expr::decimal::precision_and_scale;
use crate::expr::kernels::cast::cast_to_compare;
use crate::expr::kernels::compare::compare;
use crate::sql::Comparison;
use crate::types::{Column, DataType, Lists};

/// The kernel casts both sides itself, so that a value that does not convert equals nothing and
/// makes no result NULL.
pub struct Search {
    held: DataType,
    sought: DataType,
    common: DataType,
}

impl Search {
    /// For a call with an array and a value.
    pub fn in_array(call: Call) -> Result<(Call, Self)> {
        let call = call.takes(&[Array, Any])?;
        let held = item_type(call.type_of(0));
        let call = seeking_number(call, &held)?;
        let sought = call.type_of(1).clone();
        let common = unrounded_common_type(&held, &sought)
            .ok_or_else(|| call.expected(1, &held.to_string()))?;
        Ok((call, Self { held, sought, common }))
    }

    /// For a call with a map, whose keys are of type `key`, and a value.
    pub fn in_map<'a>(call: Call<'a>, key: &DataType) -> Result<(Call<'a>, Self)> {
        let call = seeking_number(call, key)?;
        let sought = &call.type_of(1).clone();
        let common = if key.is_numeric() && sought.is_string() {
            None
        } else {
            unrounded_common_type(key, sought)
        };
        let common = common.unwrap_or(key.clone());
        coercion::implicit_cast(Expr::null(sought.clone()), &common, call.dialect)
            .map_err(|error| error.context("the key of a map"))?;
        Ok((call, Self { held: key.clone(), sought: sought.clone(), common }))
    }

    /// Tells of an item of `lists` whether its value in `held` equals that list's row of `sought`.
    pub fn matches(
        &self,
        lists: &Lists,
        held: &Column,
        sought: &Column,
    ) -> Result<impl Fn(usize) -> bool + use<>> {
        let first = lists.offsets[0] as usize;
        let owners: Vec<_> =
            (0..sought.len()).flat_map(|row| lists.range(row).map(move |_| row as u32)).collect();
        let held = cast_to_compare(&held.slice(first, owners.len()), &self.held, &self.common)?;
        let sought = cast_to_compare(sought, &self.sought, &self.common)?.gather(&owners);
        let equal = compare(Comparison::Equal, &held, &sought).trues();
        Ok(move |item| equal.value(item - first))
    }

    /// For each list, the first item that matches.
    pub fn find(&self, lists: &Lists, held: &Column, sought: &Column) -> Result<Vec<Option<u32>>> {
        let matches = self.matches(lists, held, sought)?;
        Ok((0..sought.len())
            .map(|row| lists.range(row).find(|&item| matches(item)).map(|item| item as u32))
            .collect())
    }
}

/// Reads a string that is sought among numbers as `=` would.
fn seeking_number<'a>(mut call: Call<'a>, held: &DataType) -> Result<Call<'a>> {
    if call.dialect.mixed_types != MixedTypes::Exact
        || !held.is_numeric()
        || !call.type_of(1).is_string()
    {
        return Ok(call);
    }
    if precision_and_scale(held).is_none() {
        return Ok(call.casting(1, held));
    }
    let text = call.args.remove(1);
    call.args.push(coercion::as_number(text, Comparison::Equal, held, call.dialect)?);
    Ok(call)
}

/// The type of an array's elements, or of a map's entries.
pub fn item_type(collection: &DataType) -> DataType {
    collection.list_item().unwrap_or(DataType::Null)
}
