//! Turns stretches of a block of text into a column.
//!
//! Each type has a tight loop for its usual spelling. Any other cell, NULLs included, takes one slow path.

use arrow_buffer::{BooleanBuffer, Buffer, NullBufferBuilder};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::dates::iso_date;
use super::numbers::{as_double, has_doubtful_point, is_underflow, is_whole, rescaled, short_in};
use super::{DecimalMark, Escapes, Misfit, Span, Spelling, declared, read_value};

use crate::types::parse::{parse_bool, parse_double, parse_float, parse_timestamp};
use crate::types::{Column, ColumnBuilder, DataType, Scalar, Texts, View};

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
pub struct Reading<'a> {
    pub data_type: &'a DataType,
    pub rules: &'a Rules,
    pub spelling: &'a Spelling,
}

/// A block of text, from which spans pick cells.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub block: &'a Buffer,
    pub escapes: Escapes,
}

/// Is told of each cell that is not a value: its row, its text, the type that it should have had, and why.
pub type Report<'a> = &'a mut dyn FnMut(usize, &[u8], &DataType, Misfit);

impl Rules {
    /// Whether a cell is NULL whatever its column's type.
    pub fn is_null(&self, block: &[u8], span: Span) -> bool {
        let raw = if self.trims { block[span.range()].trim_ascii() } else { &block[span.range()] };
        span.is_absent()
            || (self.quotes_everything || !span.is_quoted())
                && self.nulls.iter().any(|null| null == raw)
    }

    /// The text of a cell in a column that is not of strings, or `None` if it is NULL there.
    #[inline]
    pub fn trimmed<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let text = match text {
            [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => text,
            _ => str::from_utf8(text).map_or(text, |text| text.trim().as_bytes()),
        };
        let is_null = matches!(text, b"" | b"NULL" | b"null" | b"\\N")
            || self.nulls.iter().any(|null| null == text);
        (!is_null).then_some(text)
    }
}

impl Cells<'_> {
    /// A cell that is not a value is reported, and is NULL or, under Hive's rules, what Hive makes of it.
    pub fn read(self, spans: &[Span], reading: Reading, report: Report) -> Column {
        let mark = reading.spelling.mark.unwrap_or(DecimalMark::Point).byte();
        let (least, greatest) = reading.data_type.value_range().unwrap_or_default();
        let range = least.max(i64::MIN.into()) as i64..=greatest.min(i64::MAX.into()) as i64;
        let int = |value: Scalar| value.as_int().unwrap_or(0) as i64;
        let float = |value: Scalar| value.as_float().unwrap_or(0.0);
        // A marker for NULL such as -999 would pass for a value in the tight loops.
        let is_usual = reading.spelling.patterns.is_empty()
            && !reading.rules.nulls.iter().flatten().any(u8::is_ascii_digit);
        let is_plain = |text: &[u8]| mark == b'.' && text.last().is_some_and(u8::is_ascii_digit);
        // From `exact` on, a whole number may have been rounded, which the slow path looks into.
        let is_safe = |value: f64, exact: u64, text: &[u8]| {
            !is_underflow(value, text)
                && (value.abs() < exact as f64 || value.is_finite() && !is_whole(text))
        };
        if reading.spelling.refuses_codes && reading.data_type.is_numeric() {
            self.report_where(is_code, Misfit::Code, spans, reading, report);
        }
        if reading.spelling.doubts_points
            && reading.spelling.mark.is_none()
            && reading.data_type.is_numeric()
        {
            self.report_where(has_doubtful_point, Misfit::UnsettledPoint, spans, reading, report);
        }
        match reading.data_type {
            DataType::String | DataType::Varchar(_) | DataType::Char(_) => {
                self.strings(spans, reading, report)
            }
            exact if is_usual && exact.is_numeric() && exact.is_always_int() => {
                let scale = if let DataType::Decimal { scale, .. } = exact {
                    usize::from(*scale)
                } else {
                    0
                };
                let usual = |window: &[u8], length| {
                    rescaled(short_in(window, length, mark)?, scale).filter(|v| range.contains(v))
                };
                self.fixed(spans, reading, report, usual, int, Column::from)
            }
            DataType::Decimal { scale, .. } if is_usual => {
                let usual = |window: &[u8], length| {
                    Some(rescaled(short_in(window, length, mark)?, (*scale).into())?.into())
                };
                self.fixed(
                    spans,
                    reading,
                    report,
                    usual,
                    |value| value.as_int().unwrap_or(0),
                    Column::from_wides,
                )
            }
            DataType::Double if is_usual => {
                let usual = |window: &[u8], length| match short_in(window, length, mark)
                    .and_then(as_double)
                {
                    Some(value) => Some(if window[0] == b'-' { -value.abs() } else { value }),
                    None => {
                        let text = &window[..length];
                        is_plain(text)
                            .then(|| parse_double(text))?
                            .filter(|&value| is_safe(value, 1 << 53, text))
                    }
                };
                self.fixed(spans, reading, report, usual, float, Column::from)
            }
            DataType::Float if is_usual => {
                let usual = |window: &[u8], length| {
                    let text = &window[..length];
                    is_plain(text)
                        .then(|| parse_float(text))?
                        .filter(|&value| is_safe(value, 1 << 24, text))
                };
                self.fixed(spans, reading, report, usual, float, Column::from)
            }
            DataType::Date if is_usual => self.fixed(
                spans,
                reading,
                report,
                |window, length| iso_date(&window[..length]),
                int,
                Column::from,
            ),
            DataType::Timestamp if is_usual => {
                const MOST_BYTES: usize = "2000-01-01 00:00:00.000000000".len();
                let usual = |window: &[u8], length| {
                    (length <= MOST_BYTES).then(|| parse_timestamp(&window[..length]))?
                };
                self.fixed(
                    spans,
                    reading,
                    report,
                    usual,
                    |value| value.as_int().unwrap_or(0),
                    Column::from_wides,
                )
            }
            DataType::Boolean => {
                let usual = |window: &[u8], length| parse_bool(&window[..length]);
                let finish = |values| BooleanBuffer::from(values).into();
                self.fixed(
                    spans,
                    reading,
                    report,
                    usual,
                    |value| value.as_bool() == Some(true),
                    finish,
                )
            }
            _ => {
                let mut builder = ColumnBuilder::new(reading.data_type);
                (0..spans.len())
                    .for_each(|row| builder.push(&self.unusual(spans, row, reading, report)));
                builder.finish()
            }
        }
    }

    fn report_where(
        self,
        is_misfit: fn(&[u8]) -> bool,
        misfit: Misfit,
        spans: &[Span],
        reading: Reading,
        report: Report,
    ) {
        for (row, &span) in spans.iter().enumerate() {
            let text = self.block[span.range()].trim_ascii();
            if is_misfit(text) && !reading.rules.is_null(self.block, span) {
                report(row, text, reading.data_type, misfit);
            }
        }
    }

    /// `usual` is given the block from the cell's start onwards, and the cell's length.
    #[inline(always)]
    fn fixed<T: Copy + Default>(
        self,
        spans: &[Span],
        reading: Reading,
        report: Report,
        usual: impl Fn(&[u8], usize) -> Option<T>,
        from_scalar: fn(Scalar) -> T,
        finish: fn(Vec<T>) -> Column,
    ) -> Column {
        let (block, mut values, mut nulls) =
            (&self.block[..], vec![T::default(); spans.len()], Vec::new());
        for (row, (value, span)) in values.iter_mut().zip(spans).enumerate() {
            let range = span.range();
            match usual(&block[range.start..], range.len()) {
                Some(read) => *value = read,
                None if range.is_empty() => nulls.push(row),
                None => match self.unusual(spans, row, reading, report) {
                    Scalar::Null => nulls.push(row),
                    read => *value = from_scalar(read),
                },
            }
        }
        with_nulls_at(finish(values), &nulls)
    }

    fn strings(self, spans: &[Span], reading: Reading, report: Report) -> Column {
        let (block, rules, mut nulls, mut changed) =
            (&self.block[..], reading.rules, Vec::new(), Vec::new());
        let (most_bytes, is_padded) = match reading.data_type {
            DataType::Varchar(length) => (*length as usize, false),
            DataType::Char(length) => (*length as usize, true),
            _ => (usize::MAX, false),
        };
        // The first byte rules out nearly every cell from being a marker for NULL.
        let mut is_suspect = [false; 256];
        rules
            .nulls
            .iter()
            .filter_map(|null| null.first())
            .for_each(|&first| is_suspect[usize::from(first)] = true);
        let view = |(row, &span): (usize, &Span)| {
            let (range, text) = (span.range(), &block[span.range()]);
            let is_usual = text.first().is_some_and(|&first| !is_suspect[usize::from(first)])
                && !(span.is_escaped() || text.len() > most_bytes)
                && !((is_padded || rules.trims) && text.trim_ascii().len() < text.len())
                && (!rules.checks_each_string || is_utf8(text));
            if is_usual {
                return View::of(block, 0, range.start, range.len());
            }
            let value = if rules.is_null(block, span) {
                Scalar::Null
            } else {
                self.unusual(spans, row, reading, report)
            };
            let Some(text) = value.as_bytes() else {
                nulls.push(row);
                return View::default();
            };
            changed.extend_from_slice(text);
            View::of(&changed, 1, changed.len() - text.len(), text.len())
        };
        let views = spans.iter().enumerate().map(view).collect();
        with_nulls_at(Texts::new(views, [self.block.clone(), changed.into()]).into(), &nulls)
    }

    #[inline(never)]
    fn unusual(self, spans: &[Span], row: usize, reading: Reading, report: Report) -> Scalar {
        let (span, Reading { data_type, rules, spelling }) = (spans[row], reading);
        if rules.is_null(self.block, span) {
            return Scalar::Null;
        }
        let mut text = self.escapes.text(self.block, span);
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
                let decoded = STANDARD.decode(&text).or_else(|_| STANDARD_NO_PAD.decode(&text));
                Ok(Scalar::text(decoded.as_deref().unwrap_or(&text)))
            }
            _ if rules.is_hive && text.is_empty() && !data_type.is_text() => Ok(Scalar::Null),
            DataType::Boolean if rules.has_short_booleans && text.len() == 1 => {
                let index = b"fF0tT1".iter().position(|&byte| byte == text[0]);
                index.map(|index| Scalar::Bool(index >= 3)).ok_or(Misfit::Malformed)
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

fn is_code(text: &[u8]) -> bool {
    matches!(text, [b'0', b'0'..=b'9', ..] | [b'-' | b'+', b'0', b'0'..=b'9', ..])
}

fn with_nulls_at(column: Column, rows: &[usize]) -> Column {
    if rows.is_empty() {
        return column;
    }
    let mut nulls = NullBufferBuilder::new_with_len(column.len());
    rows.iter().for_each(|&row| nulls.set_bit(row, false));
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
            let reading =
                Reading { data_type: &DataType::BigInt, rules: &Rules::default(), spelling };
            let mut misfits = Vec::new();
            let cells = Cells { block: &block, escapes: Escapes::Json };
            cells.read(&spans, reading, &mut |row, _, _, misfit| misfits.push((row, misfit)));
            assert_eq!(misfits, expected);
        }
    }
}
