//! Finds a value among the elements of an array or the keys of a map, whose type may differ from
//! its own.

use crate::base::dialect::MixedTypes;
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Array};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::{self, unrounded_common_type};
use crate::expr::decimal::precision_and_scale;
use crate::expr::kernels::cast::cast_to_compare;
use crate::expr::kernels::compare::compare;
use crate::sql::Comparison;
use crate::types::{Column, DataType, Lists};

/// The kernel casts both sides itself, so that a value that does not convert equals nothing and
/// makes no result NULL.
pub struct ItemSearch {
    item: DataType,
    sought: DataType,
    common: DataType,
}

impl ItemSearch {
    /// For a call with an array and a value.
    pub fn in_array(call: ScalarCall) -> Result<(ScalarCall, Self)> {
        let call = call.takes(&[Array, Any])?;
        let item = item_type(call.type_of(0));
        let call = read_sought_as_number(call, &item)?;
        let sought = call.type_of(1).clone();
        let common = unrounded_common_type(&item, &sought)
            .ok_or_else(|| call.expected(1, &item.to_string()))?;
        Ok((call, Self { item, sought, common }))
    }

    /// For a call with a map, whose keys are of type `key`, and a value.
    pub fn in_map<'a>(call: ScalarCall<'a>, key: &DataType) -> Result<(ScalarCall<'a>, Self)> {
        let call = read_sought_as_number(call, key)?;
        let sought = &call.type_of(1).clone();
        let common = if key.is_numeric() && sought.is_string() {
            None
        } else {
            unrounded_common_type(key, sought)
        };
        let common = common.unwrap_or(key.clone());
        coercion::implicit_cast(Expr::null(sought.clone()), &common, call.dialect)
            .map_err(|error| error.context("the key of a map"))?;
        Ok((call, Self { item: key.clone(), sought: sought.clone(), common }))
    }

    /// A test of whether the item at a position equals the value that is sought in its list.
    /// `items` has a value for each item of `lists`, and `sought` one for each list.
    pub fn matches(
        &self,
        lists: &Lists,
        items: &Column,
        sought: &Column,
    ) -> Result<impl Fn(usize) -> bool + use<>> {
        let first = lists.offsets[0] as usize;
        // Repeat each sought value for every item of its list, so that one kernel compares them
        // all.
        let item_rows: Vec<_> =
            (0..sought.len()).flat_map(|row| lists.range(row).map(move |_| row as u32)).collect();
        let items =
            cast_to_compare(&items.slice(first, item_rows.len()), &self.item, &self.common)?;
        let sought = cast_to_compare(sought, &self.sought, &self.common)?.gather(&item_rows);
        let equal = compare(Comparison::Equal, &items, &sought).trues();
        Ok(move |position| equal.value(position - first))
    }

    /// For each list, the first item that matches.
    pub fn find(&self, lists: &Lists, items: &Column, sought: &Column) -> Result<Vec<Option<u32>>> {
        let matches = self.matches(lists, items, sought)?;
        Ok((0..sought.len())
            .map(|row| lists.range(row).find(|&item| matches(item)).map(|item| item as u32))
            .collect())
    }
}

/// Reads a string that is sought among numbers as `=` would.
fn read_sought_as_number<'a>(mut call: ScalarCall<'a>, item: &DataType) -> Result<ScalarCall<'a>> {
    if call.dialect.mixed_types != MixedTypes::Exact
        || !item.is_numeric()
        || !call.type_of(1).is_string()
    {
        return Ok(call);
    }
    if precision_and_scale(item).is_none() {
        return Ok(call.casting(1, item));
    }
    let text = call.args.remove(1);
    call.args.push(coercion::as_number(text, Comparison::Equal, item, call.dialect)?);
    Ok(call)
}

/// The type of an array's elements, or of a map's entries.
pub fn item_type(collection: &DataType) -> DataType {
    collection.list_item().unwrap_or(DataType::Null)
}
