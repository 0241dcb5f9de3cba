//! Turns stretches of a block of text into a column.
//!
//! Each type has a tight loop for its usual spelling. Any other cell, NULLs included, takes one
//! slow path.

use arrow_buffer::{BooleanBuffer, Buffer, NullBufferBuilder};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::dates::{by_timestamp_formats, iso_date};
use super::numbers::{
    as_double, has_doubtful_point, has_leading_zero, is_underflow, is_whole, rescaled, short_in,
};
use super::{DecimalMark, Escapes, Misfit, Span, Spelling, declared, read_value};

use crate::types::parse::{parse_bool, parse_double, parse_float, parse_timestamp};
use crate::types::{Column, ColumnBuilder, DataType, Scalar, StringView, Texts};

/// How text becomes values, in the whole of a file.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// The cells that are NULL in any column, unless they are quoted.
    pub nulls: Vec<Vec<u8>>,
    /// Quotes mean nothing, because every cell has them.
    pub quotes_everything: bool,
    /// Strings that are not quoted lose the space around them, as all other values do.
    pub trims: bool,
    /// BINARY is in base 64.
    pub has_base64: bool,
    /// Values are read as Hive reads them: in one spelling, and rounded or cut to fit.
    pub is_hive: bool,
    /// Under Hive's rules, `t`, `f`, `1` and `0` are booleans too.
    pub has_short_booleans: bool,
    /// A block may hold bytes that are not UTF-8, so each string is checked by itself.
    pub checks_each_string: bool,
}

/// How text becomes values of one column.
#[derive(Clone, Copy)]
pub struct ColumnSpec<'a> {
    pub data_type: &'a DataType,
    pub rules: &'a Rules,
    pub spelling: &'a Spelling,
}

/// A block of text, from which spans pick cells.
#[derive(Clone, Copy)]
pub struct TextCells<'a> {
    pub block: &'a Buffer,
    pub escapes: Escapes,
}

/// Is told of each cell that is not a value: its row, its text, the type that it should have had,
/// and why.
pub type ReportCell<'a> = &'a mut dyn FnMut(usize, &[u8], &DataType, Misfit);

impl Rules {
    /// Whether a cell is NULL whatever its column's type.
    pub fn is_null(&self, block: &[u8], span: Span) -> bool {
        let raw = if self.trims { block[span.range()].trim_ascii() } else { &block[span.range()] };
        span.is_absent()
            || (self.quotes_everything || !span.is_quoted())
                && self.nulls.iter().any(|null| null == raw)
    }

    /// Whether a marker for NULL, such as -999, might pass for a value in a tight loop.
    pub fn has_numeric_null(&self) -> bool {
        self.nulls.iter().flatten().any(u8::is_ascii_digit)
    }

    /// The text of a cell in a column that is not of strings, or `None` if it is NULL there.
    #[inline]
    pub fn trimmed<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let text = match text {
            // Most cells have printable ASCII at both ends, and so nothing to trim.
            [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => text,
            _ => str::from_utf8(text).map_or(text, |text| text.trim().as_bytes()),
        };
        let is_null = matches!(text, b"" | b"NULL" | b"null" | b"\\N")
            || self.nulls.iter().any(|null| null == text);
        (!is_null).then_some(text)
    }
}

impl TextCells<'_> {
    /// A cell that is not a value is reported, and is NULL or, under Hive's rules, what Hive makes
    /// of it.
    pub fn read(self, spans: &[Span], spec: ColumnSpec, report: ReportCell) -> Column {
        let ColumnSpec { data_type, rules, spelling } = spec;
        // These cells would pass for numbers below, so they are looked for first.
        if data_type.is_numeric() {
            if spelling.refuses_codes {
                self.report_where(has_leading_zero, Misfit::Code, spans, spec, report);
            }
            if spelling.doubts_points && spelling.mark.is_none() {
                self.report_where(has_doubtful_point, Misfit::AmbiguousPoint, spans, spec, report);
            }
        }

        // The user's patterns come before the usual spellings.
        let has_fast_path = spelling.patterns.is_empty() && !rules.has_numeric_null();
        let mark = spelling.mark.unwrap_or(DecimalMark::Point).byte();
        let int = |value: Scalar| value.as_int().unwrap_or(0) as i64;
        let wide = |value: Scalar| value.as_int().unwrap_or(0);
        let float = |value: Scalar| value.as_float().unwrap_or(0.0);
        let is_plain = |text: &[u8]| mark == b'.' && text.last().is_some_and(u8::is_ascii_digit);
        match data_type {
            DataType::String | DataType::Varchar(_) | DataType::Char(_) => {
                self.read_strings(spans, spec, report)
            }
            exact if has_fast_path && exact.is_numeric() && exact.is_always_int() => {
                let (least, greatest) = exact.value_range().unwrap_or_default();
                let range =
                    least.max(i64::MIN.into()) as i64..=greatest.min(i64::MAX.into()) as i64;
                let scale = if let DataType::Decimal { scale, .. } = exact {
                    usize::from(*scale)
                } else {
                    0
                };
                let fast = |window: &[u8], length| {
                    rescaled(short_in(window, length, mark)?, scale).filter(|v| range.contains(v))
                };
                self.read_fixed(spans, spec, report, fast, int, Column::from)
            }
            DataType::Decimal { scale, .. } if has_fast_path => {
                let fast = |window: &[u8], length| {
                    Some(rescaled(short_in(window, length, mark)?, (*scale).into())?.into())
                };
                self.read_fixed(spans, spec, report, fast, wide, Column::from_wides)
            }
            DataType::Double if has_fast_path => {
                let fast = |window: &[u8], length| {
                    if let Some(value) = short_in(window, length, mark).and_then(as_double) {
                        // `-0` has lost its sign as an integer.
                        return Some(if window[0] == b'-' { -value.abs() } else { value });
                    }
                    let text = &window[..length];
                    if !is_plain(text) {
                        return None;
                    }
                    parse_double(text).filter(|&value| is_faithful(value, 1 << 53, text))
                };
                self.read_fixed(spans, spec, report, fast, float, Column::from)
            }
            DataType::Float if has_fast_path => {
                let fast = |window: &[u8], length| {
                    let text = &window[..length];
                    if !is_plain(text) {
                        return None;
                    }
                    parse_float(text).filter(|&value| is_faithful(value, 1 << 24, text))
                };
                self.read_fixed(spans, spec, report, fast, float, Column::from)
            }
            DataType::Date if has_fast_path => {
                let fast = |window: &[u8], length| iso_date(&window[..length]);
                self.read_fixed(spans, spec, report, fast, int, Column::from)
            }
            DataType::Timestamp if has_fast_path => {
                // Longer text may have digits below the nanosecond, which must not be dropped.
                const MOST_BYTES: usize = "2000-01-01 00:00:00.000000000".len();
                let fast = |window: &[u8], length| {
                    if length <= MOST_BYTES { parse_timestamp(&window[..length]) } else { None }
                };
                self.read_fixed(spans, spec, report, fast, wide, Column::from_wides)
            }
            DataType::Boolean => {
                let fast = |window: &[u8], length| parse_bool(&window[..length]);
                let boolean = |value: Scalar| value.as_bool() == Some(true);
                let finish = |values| BooleanBuffer::from(values).into();
                self.read_fixed(spans, spec, report, fast, boolean, finish)
            }
            _ => {
                let mut builder = ColumnBuilder::new(data_type);
                for row in 0..spans.len() {
                    builder.push(&self.read_slowly(spans, row, spec, report));
                }
                builder.finish()
            }
        }
    }

    fn report_where(
        self,
        is_misfit: impl Fn(&[u8]) -> bool,
        misfit: Misfit,
        spans: &[Span],
        spec: ColumnSpec,
        report: ReportCell,
    ) {
        for (row, &span) in spans.iter().enumerate() {
            let text = self.block[span.range()].trim_ascii();
            if is_misfit(text) && !spec.rules.is_null(self.block, span) {
                report(row, text, spec.data_type, misfit);
            }
        }
    }

    /// Reads values of a fixed size. A cell for which `fast` gives `None` takes the slow path.
    /// `fast` is given the block from the cell's start onwards, and the cell's length.
    #[inline(always)]
    fn read_fixed<T: Copy + Default>(
        self,
        spans: &[Span],
        spec: ColumnSpec,
        report: ReportCell,
        fast: impl Fn(&[u8], usize) -> Option<T>,
        from_scalar: fn(Scalar) -> T,
        finish: fn(Vec<T>) -> Column,
    ) -> Column {
        let block = &self.block[..];
        let mut values = vec![T::default(); spans.len()];
        let mut nulls = Vec::new();
        for (row, (value, span)) in values.iter_mut().zip(spans).enumerate() {
            let range = span.range();
            match fast(&block[range.start..], range.len()) {
                Some(read) => *value = read,
                None if range.is_empty() => nulls.push(row),
                None => match self.read_slowly(spans, row, spec, report) {
                    Scalar::Null => nulls.push(row),
                    read => *value = from_scalar(read),
                },
            }
        }
        with_nulls_at(finish(values), &nulls)
    }

    /// Most strings stay where they are in the block. Those that change are copied to a second
    /// buffer.
    fn read_strings(self, spans: &[Span], spec: ColumnSpec, report: ReportCell) -> Column {
        let block = &self.block[..];
        let rules = spec.rules;
        let mut nulls = Vec::new();
        let mut changed = Vec::new();
        let (most_bytes, is_padded) = match spec.data_type {
            DataType::Varchar(length) => (*length as usize, false),
            DataType::Char(length) => (*length as usize, true),
            _ => (usize::MAX, false),
        };
        // The first byte rules out nearly every cell from being a marker for NULL.
        let mut begins_null = [false; 256];
        for &first in rules.nulls.iter().filter_map(|null| null.first()) {
            begins_null[usize::from(first)] = true;
        }
        let view = |(row, &span): (usize, &Span)| {
            let range = span.range();
            let text = &block[span.range()];
            let is_verbatim = text.first().is_some_and(|&first| !begins_null[usize::from(first)])
                && !(span.is_escaped() || text.len() > most_bytes)
                && !((is_padded || rules.trims) && text.trim_ascii().len() < text.len())
                && (!rules.checks_each_string || is_utf8(text));
            if is_verbatim {
                return StringView::of(block, 0, range.start, range.len());
            }
            let value = if rules.is_null(block, span) {
                Scalar::Null
            } else {
                self.read_slowly(spans, row, spec, report)
            };
            let Some(text) = value.as_bytes() else {
                nulls.push(row);
                return StringView::default();
            };
            changed.extend_from_slice(text);
            StringView::of(&changed, 1, changed.len() - text.len(), text.len())
        };
        let views = spans.iter().enumerate().map(view).collect();
        with_nulls_at(Texts::new(views, [self.block.clone(), changed.into()]).into(), &nulls)
    }

    /// The slow path, which reads any cell of any type.
    #[inline(never)]
    fn read_slowly(
        self,
        spans: &[Span],
        row: usize,
        spec: ColumnSpec,
        report: ReportCell,
    ) -> Scalar {
        let span = spans[row];
        let ColumnSpec { data_type, rules, spelling } = spec;
        if rules.is_null(self.block, span) {
            return Scalar::Null;
        }
        let mut text = self.escapes.text(self.block, span);
        // The block was checked for UTF-8 as a whole, unless the rules say otherwise. But undoing
        // JSON escapes can give bytes that are not.
        let is_json_escaped = span.is_escaped() && matches!(self.escapes, Escapes::Json);
        if (is_json_escaped || rules.checks_each_string && data_type.is_string()) && !is_utf8(&text)
        {
            let raw = &self.block[span.range()];
            let is_escape_at_fault = is_json_escaped && is_utf8(raw);
            report(
                row,
                raw,
                data_type,
                if is_escape_at_fault { Misfit::HalfSurrogate } else { Misfit::Undecodable },
            );
            // Only Hive's rules keep the row, and this is Hive's value.
            text = String::from_utf8_lossy(&text).into_owned().into_bytes().into();
        }
        let value = match data_type {
            DataType::Binary if rules.has_base64 => {
                // Text that is not base 64 is taken as the bytes themselves.
                let decoded = STANDARD.decode(&text).or_else(|_| STANDARD_NO_PAD.decode(&text));
                Ok(Scalar::text(decoded.as_deref().unwrap_or(&text)))
            }
            _ if rules.is_hive && text.is_empty() && !data_type.is_text() => Ok(Scalar::Null),
            DataType::Boolean if rules.has_short_booleans && text.len() == 1 => match text[0] {
                b't' | b'T' | b'1' => Ok(Scalar::Bool(true)),
                b'f' | b'F' | b'0' => Ok(Scalar::Bool(false)),
                _ => Err(Misfit::Malformed),
            },
            DataType::Timestamp
                if rules.is_hive
                    && let Some(nanos) = by_timestamp_formats(&text, &spelling.patterns) =>
            {
                Ok(Scalar::Int(nanos))
            }
            _ if rules.is_hive => {
                let (value, misfit) = declared::read(&text, data_type);
                if let Some(misfit) = misfit {
                    report(row, &text, data_type, misfit);
                }
                Ok(value)
            }
            _ if data_type.is_text() => read_value(
                if rules.trims && !span.is_quoted() { text.trim_ascii() } else { &text },
                data_type,
                spelling,
            ),
            _ => rules
                .trimmed(&text)
                .filter(|text| !spelling.missing.contains(text))
                .map_or(Ok(Scalar::Null), |text| read_value(text, data_type, spelling)),
        };
        value.unwrap_or_else(|misfit| {
            report(row, &text, data_type, misfit);
            Scalar::Null
        })
    }
}

fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok()
}

/// Whether a floating-point value surely stands for its text. From `exact_below` on, a whole number
/// may have been rounded, which the slow path looks into.
#[inline]
fn is_faithful(value: f64, exact_below: u64, text: &[u8]) -> bool {
    !is_underflow(value, text)
        && (value.abs() < exact_below as f64 || value.is_finite() && !is_whole(text))
}

fn with_nulls_at(column: Column, rows: &[usize]) -> Column {
    if rows.is_empty() {
        return column;
    }
    let mut nulls = NullBufferBuilder::new_with_len(column.len());
    for &row in rows {
        nulls.set_bit(row, false);
    }
    column.with_nulls(nulls.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leading_zeros_are_a_misfit_only_in_a_column_guessed_to_hold_numbers() {
        let block = Buffer::from(b"70,0,007,-01".to_vec());
        let spans = [Span::new(0, 2), Span::new(3, 4), Span::new(5, 8), Span::new(9, 12)];
        for (refuses_codes, expected) in
            [(true, vec![(2, Misfit::Code), (3, Misfit::Code)]), (false, vec![])]
        {
            let spelling = &Spelling { refuses_codes, ..Spelling::default() };
            let spec =
                ColumnSpec { data_type: &DataType::BigInt, rules: &Rules::default(), spelling };
            let mut misfits = Vec::new();
            let cells = TextCells { block: &block, escapes: Escapes::Json };
            cells.read(&spans, spec, &mut |row, _, _, misfit| misfits.push((row, misfit)));
            assert_eq!(misfits, expected);
        }
    }
}
