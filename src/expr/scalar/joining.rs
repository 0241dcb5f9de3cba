//! The string functions that join strings into longer ones: `concat`, `repeat`, `lpad` and their kin.

use crate::base::dialect::Feature;
use crate::base::dialect::values::{EmptyStrings, JoinedBooleans, NullStrings};
use crate::base::error::Result;
use crate::expr::binding::Parameter::{Any, Bytes, Integer, Text};
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::expr::{Allowance, Expr};
use crate::types::format::write_scalar;
use crate::types::parse::{character_count, character_offset};
use crate::types::{Batch, Column, ColumnData, DataType, TextsBuilder};

pub fn concat(mut call: ScalarCall) -> Result<Expr> {
    if call.dialect.values.joined_booleans == JoinedBooleans::LowerCase {
        for arg in call.args.iter_mut().filter(|arg| arg.data_type == DataType::Boolean) {
            let call = ScalarCall::operator("spelled", vec![arg.clone()], call.dialect);
            let spelled = call.strings(|row, out| {
                write_scalar(out, &row.scalar(0), &DataType::Boolean);
                Some(())
            });
            *arg = spelled?.folded();
        }
    }
    let all_binary = call.args.iter().all(|arg| arg.data_type == DataType::Binary);
    let call = call.takes_many(1, if all_binary { &[Bytes] } else { &[Text] })?;
    let result = call.text_result();
    let allowance = call.context.allowance;
    call.allocating().columns(result, move |args| concatenate(args, allowance))
}

fn concatenate(args: &Batch, allowance: Allowance) -> Result<Column> {
    // Each source has a mask for the row number. A constant's is 0, so that every row finds its one
    // value at position 0.
    let source = |column: &Column| match column.data() {
        ColumnData::Constant { value, .. } => (value.texts(), 0),
        _ => (column.texts(), usize::MAX),
    };
    let sources: Vec<_> = args.columns.iter().map(source).collect();
    let mut joined = TextsBuilder::with_capacity(args.rows);
    for row in 0..args.rows {
        let parts = sources.iter().map(|(texts, mask)| texts.get(row & mask));
        allowance.check_string(parts.clone().map(<[u8]>::len).sum())?;
        allowance.check_batch(joined.memory_bytes())?;
        joined.push_with(|out| parts.for_each(|part| out.extend_from_slice(part)));
    }
    Ok(joined.finish().into())
}

pub fn join_with_separator(mut call: ScalarCall) -> Result<Expr> {
    let null_element = (call.rules().null_strings == NullStrings::AsInJava).then_some(&b"null"[..]);
    let is_array: Vec<_> =
        call.args.iter().map(|arg| matches!(arg.data_type, DataType::Array(_))).collect();
    // The separator must be a string. Any later argument may be an array.
    let parameter = |(index, &is_array)| if is_array && index > 0 { Any } else { Text };
    let parameters: Vec<_> = is_array.iter().enumerate().map(parameter).chain([Text]).collect();
    let mut call = call.takes_many(2, &parameters)?.seeing_nulls();
    for index in (0..is_array.len()).filter(|&index| is_array[index]) {
        call = call.casting(index, &DataType::Array(DataType::String.into()));
    }
    call.strings(move |row, out| {
        let separator = row.with(0)?.bytes(0);
        let mut is_first = true;
        let mut add = |text: &[u8]| {
            if !is_first {
                out.extend_from_slice(separator);
            }
            is_first = false;
            out.extend_from_slice(text);
            row.allow(out.len())
        };
        for arg in (1..row.count()).filter(|&arg| row.with(arg).is_some()) {
            if is_array[arg] {
                row.strings(arg).filter_map(|item| item.or(null_element)).try_for_each(&mut add)?;
            } else {
                add(row.bytes(arg))?;
            }
        }
        Some(())
    })
}

pub fn repeat(row: ArgRow, out: &mut Vec<u8>, text: &[u8], times: usize) -> Option<()> {
    row.allow(text.len().saturating_mul(times))?;
    out.extend(text.repeat(if text.is_empty() { 0 } else { times }));
    Some(())
}

/// The side of a string that is padded.
#[derive(Clone, Copy, PartialEq)]
pub enum PadSide {
    Left,
    Right,
}

pub fn pad(mut call: ScalarCall, side: PadSide) -> Result<Expr> {
    if *call.type_of(0) == DataType::Binary {
        return pad_bytes(call, side);
    }
    let on_left = side == PadSide::Left;
    let needs_padding = call.rules().empty_strings == EmptyStrings::Irregular;
    let refusals = call.dialect.refusals;
    call.takes_some(2, &[Text, Integer, Text])?.fallible().strings(move |row, out| {
        if row.int(1) < 0 && !row.text_or(2, " ").is_empty() {
            row.check(refusals.check(Feature::SinceHive4("a negative length to pad to")))?;
        }
        let wanted = usize::try_from(row.int(1)).ok()?;
        let padding = row.text_or(2, " ").as_bytes();
        if needs_padding && padding.is_empty() {
            return None;
        }
        let text = &row.bytes(0)[..character_offset(row.bytes(0), wanted)];
        let missing = wanted - character_count(text);
        let width = character_count(padding);
        out.extend_from_slice(if on_left { &[] } else { text });
        if missing > 0 {
            // Whole copies of the padding, and then a part of one. An empty padding gives NULL.
            repeat(row, out, padding, missing.checked_div(width)?)?;
            out.extend_from_slice(&padding[..character_offset(padding, missing % width)]);
        }
        out.extend_from_slice(if on_left { text } else { &[] });
        Some(())
    })
}

fn pad_bytes(call: ScalarCall, side: PadSide) -> Result<Expr> {
    let on_left = side == PadSide::Left;
    call.takes_some(2, &[Bytes, Integer, Bytes])?.fallible().texts(
        DataType::Binary,
        move |row, out| {
            let wanted = usize::try_from(row.int(1)).ok()?;
            let padding = if row.count() > 2 { row.bytes(2) } else { &[0] };
            let kept = &row.bytes(0)[..wanted.min(row.bytes(0).len())];
            let missing = wanted - kept.len();
            if missing > 0 && padding.is_empty() {
                return None;
            }
            row.allow(wanted)?;
            out.extend_from_slice(if on_left { &[] } else { kept });
            out.extend(padding.iter().cycle().take(missing));
            out.extend_from_slice(if on_left { kept } else { &[] });
            Some(())
        },
    )
}
