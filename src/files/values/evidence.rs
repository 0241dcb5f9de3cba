//! Works out a column's type and spelling from its values.
//!
//! The values that are observed as *early* settle the kind of a column: numbers, dates, booleans or
//! text. Others only widen it within that kind, and one of another kind is left to be reported when
//! it is read.

use super::dates::{self, by_pattern, iso_date, readings};
use super::numbers::{Number, has_leading_zero, is_underflow, short_in, special};
use super::{DateOrder, DecimalMark, Span, Spelling, read_value};
use crate::files::names::shown;
use crate::types::DataType;
use crate::types::parse::{parse_bool, parse_double, parse_int, parse_timestamp};

/// The ways in which values have been written, as a set of bits.
type Signs = u32;

const TEXT: Signs = 1;
/// `$12.50` or `7%`: text, since the number alone would say less.
const WITH_UNIT: Signs = 1 << 1;
const BOOLEAN: Signs = 1 << 2;

const INTEGER: Signs = 1 << 3;
const BEYOND_BIGINT: Signs = 1 << 4;
/// A number whose digits a DOUBLE would change.
const BEYOND_DOUBLE: Signs = 1 << 5;
/// `00123` or `+4930123456`: a code, which would lose something as a number.
const CODE: Signs = 1 << 6;
const FRACTION: Signs = 1 << 7;
/// An exponent, NaN or an infinity.
const FLOATING: Signs = 1 << 8;
const POINT: Signs = 1 << 9;
const COMMA: Signs = 1 << 10;
/// `1.234`
const EITHER_POINT: Signs = 1 << 11;
/// `1,234`
const EITHER_COMMA: Signs = 1 << 12;
/// `192.168.100.200`, `555 123 456` or `(1)`: a number only in the company of others.
const DOUBTFUL: Signs = 1 << 13;
/// A whole number that a DOUBLE would change.
const WHOLE_BEYOND_DOUBLE: Signs = 1 << 20;
const NUMBERS: Signs = ((1 << 14) - INTEGER) | WHOLE_BEYOND_DOUBLE;

const DATE: Signs = 1 << 14;
const TIME: Signs = 1 << 15;
const DAY_FIRST: Signs = 1 << 16;
const MONTH_FIRST: Signs = 1 << 17;
const EITHER_ORDER: Signs = 1 << 18;
const SHORT_YEAR: Signs = 1 << 19;
const DATES: Signs = (1 << 20) - DATE;

/// What the values of one column have shown so far.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// In the first rows, and in all.
    early: Signs,
    all: Signs,
    /// The most digits before and after the decimal mark. Short numbers all count as 15 before it.
    whole_digits: usize,
    places: usize,
    /// How many values there were, and how many of them were text.
    values: u64,
    texts: u64,
    /// The first value that is text, with its line. It is for the caller to fill in.
    pub first_text: Option<(u64, String)>,
    /// Whether the caller has passed over a word such as `NA`.
    pub has_missing_marker: bool,
}

impl Evidence {
    /// The rows at the start of a file that settle the kind of each column.
    pub const EARLY_ROWS: usize = 20_480;

    /// What a few values show, all taken as early ones, with no patterns for dates.
    pub fn of<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut evidence = Self::default();
        for value in values {
            evidence.observe(value, &[], true);
        }
        evidence
    }

    /// Takes note of a value that is not NULL and has no space around it, and says whether it is
    /// text.
    #[inline]
    pub fn observe(&mut self, text: &[u8], patterns: &[String], is_early: bool) -> bool {
        let usual = usual_signs(text, text.len()).filter(|_| patterns.is_empty());
        let (seen, places) = usual.unwrap_or_else(|| (self.classify(text, patterns), 0));
        self.places = self.places.max(places);
        self.all |= seen;
        self.early |= if is_early { seen } else { 0 };
        let is_text = seen & (TEXT | WITH_UNIT) != 0;
        self.values += 1;
        self.texts += u64::from(is_text);
        is_text
    }

    /// Takes note of all the cells, if each is empty, or a number or a date in its usual spelling.
    /// Otherwise it notes none, and returns false.
    pub fn observe_usual(&mut self, block: &[u8], cells: &[Span], is_early: bool) -> bool {
        let mut seen = 0;
        let mut most_places = self.places;
        let mut values = 0;
        for cell in cells.iter().map(|span| span.range()).filter(|cell| !cell.is_empty()) {
            let Some((signs, places)) = usual_signs(&block[cell.start..], cell.len()) else {
                return false;
            };
            seen |= signs;
            most_places = most_places.max(places);
            values += 1;
        }
        self.all |= seen;
        self.early |= if is_early { seen } else { 0 };
        self.places = most_places;
        self.values += values;
        true
    }

    /// The slow path of [`Self::observe`].
    #[inline(never)]
    fn classify(&mut self, text: &[u8], patterns: &[String]) -> Signs {
        if let Some((_, has_time)) = by_pattern(text, patterns) {
            return if has_time { DATE | TIME } else { DATE };
        }
        if parse_timestamp(text).is_some() {
            // A TIMESTAMP would lose digits below the nanosecond.
            if dates::read(text, &Spelling::default()).is_err() {
                return TEXT;
            }
            return if text.len() > 10 { DATE | TIME } else { DATE };
        }

        match self.number(text).or_else(|| date(text)) {
            Some(seen) => seen,
            None if parse_bool(text).is_some() => BOOLEAN,
            None if has_unit(text) => WITH_UNIT,
            None => TEXT,
        }
    }

    /// `None` if the text is no number with either decimal mark.
    fn number(&mut self, text: &[u8]) -> Option<Signs> {
        let (number, mark) = match (
            Number::parse(text, DecimalMark::Point),
            Number::parse(text, DecimalMark::Comma),
        ) {
            // It has no mark at all, and so shows nothing about marks.
            (Some(point), Some(comma)) if point.plain == comma.plain => (point, 0),
            (Some(_), Some(_)) if text.contains(&b',') => return Some(EITHER_COMMA),
            (Some(_), Some(_)) => return Some(EITHER_POINT),
            (Some(point), None) => (point, POINT),
            (None, Some(comma)) => (comma, COMMA),
            (None, None) => return special(text).map(|_| FLOATING),
        };
        let unsigned = number.plain.strip_prefix(b"-").unwrap_or(&number.plain);
        let whole = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let has_leading_zero = whole > 1 && unsigned[0] == b'0';
        let is_telephone_number = text[0] == b'+' && whole > 6 && whole == unsigned.len();
        if has_leading_zero || is_telephone_number {
            return Some(CODE);
        }
        let kind = match &unsigned[whole..] {
            // `12E345` is more often part of a hash than a number.
            rest if rest.iter().any(u8::is_ascii_alphabetic) => {
                return parse_double(unsigned)
                    .filter(|&value| value.is_finite() && !is_underflow(value, unsigned))
                    .map(|_| FLOATING | mark);
            }
            [] if number.is_doubtful => DOUBTFUL,
            [] if parse_int(&number.plain).is_none() => INTEGER | BEYOND_BIGINT,
            [] => INTEGER,
            fraction => {
                self.places = self.places.max(fraction.len() - 1);
                FRACTION
            }
        };
        self.whole_digits = self.whole_digits.max(whole);
        let mut seen = kind | mark;
        if unsigned.len() > 15 && !is_double(&number, unsigned) {
            seen |= BEYOND_DOUBLE;
            if kind != FRACTION
                && read_value(&number.plain, &DataType::Double, &Spelling::default()).is_err()
            {
                seen |= WHOLE_BEYOND_DOUBLE;
            }
        }
        Some(seen)
    }

    pub fn merge(&mut self, other: &Self) {
        self.early |= other.early;
        self.all |= other.all;
        self.has_missing_marker |= other.has_missing_marker;
        self.values += other.values;
        self.texts += other.texts;
        self.first_text = self.first_text.take().or_else(|| other.first_text.clone());
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.places = self.places.max(other.places);
    }

    /// Whether no further value of the same block can matter: the column is text, or reading it
    /// will fail here.
    #[inline]
    pub fn is_surely_text(&self) -> bool {
        let is_mostly_text = self.texts > 64 && 2 * self.texts > self.values;
        let began_as_text = self.early & (TEXT | WITH_UNIT) != 0 || self.texts == self.values;
        is_mostly_text && began_as_text || self.early & CODE != 0
    }

    /// For a column of type STRING that a person would have taken for numbers or dates, why it is
    /// not.
    pub fn why_text(&self) -> Option<String> {
        let has_both = |a: Signs, b: Signs| self.all & a != 0 && self.all & b != 0;
        let example = || {
            self.first_text.as_ref().map(|(line, text)| format!("line {line} has {}", shown(text)))
        };
        match self.all & (TEXT | WITH_UNIT | CODE) {
            0 if has_both(POINT, COMMA) => {
                Some("it has both decimal points and decimal commas".into())
            }
            0 if has_both(DAY_FIRST, MONTH_FIRST) => {
                Some("some of its dates have the day first, and some the month".into())
            }
            0 if has_both(NUMBERS, DATES) => Some("it has both numbers and dates".into()),
            WITH_UNIT => example(),
            TEXT if 2 * self.texts <= self.values => example().map(|example| {
                example + "; if that stands for a missing value, name it in the option null"
            }),
            _ => None,
        }
    }

    pub fn has_short_years(&self) -> bool {
        self.all & SHORT_YEAR != 0
    }

    /// Whether there are values that can be read in two ways, and `spelling` does not say which.
    pub fn is_ambiguous(&self, spelling: &Spelling) -> bool {
        self.all & EITHER_ORDER != 0 && spelling.order.is_none()
            || self.all & (EITHER_POINT | EITHER_COMMA) != 0 && spelling.mark.is_none()
    }

    /// What the column's own values show. Where they contradict each other, the first rows count.
    pub fn spelling(&self) -> Spelling {
        let mark = self.choose((POINT, DecimalMark::Point), (COMMA, DecimalMark::Comma));
        let order =
            self.choose((DAY_FIRST, DateOrder::DayFirst), (MONTH_FIRST, DateOrder::MonthFirst));
        Spelling { mark, order, ..Spelling::default() }
    }

    /// Of two rival choices, the one whose sign was seen without the other's.
    fn choose<T>(&self, (a_sign, a): (Signs, T), (b_sign, b): (Signs, T)) -> Option<T> {
        for seen in [self.early, self.all] {
            match (seen & a_sign != 0, seen & b_sign != 0) {
                (true, false) => return Some(a),
                (false, true) => return Some(b),
                _ => {}
            }
        }
        None
    }

    /// `Null` if there were no values.
    pub fn data_type(&self, spelling: &Spelling) -> DataType {
        // If the first rows were all NULL, the later ones decide.
        let settling = if self.early == 0 { self.all } else { self.early };
        let has_both = |a: Signs, b: Signs| settling & a != 0 && settling & b != 0;
        match settling {
            0 => DataType::Null,
            BOOLEAN => DataType::Boolean,
            _ if settling & !NUMBERS == 0 && !has_both(POINT, COMMA) => {
                self.number_type(spelling.mark)
            }
            _ if settling & !DATES != 0 || has_both(DAY_FIRST, MONTH_FIRST) => DataType::String,
            _ if self.all & TIME != 0 => DataType::Timestamp,
            _ => DataType::Date,
        }
    }

    fn number_type(&self, mark: Option<DecimalMark>) -> DataType {
        let has = |seen: Signs| self.all & seen != 0;
        let is_fractional = has(FRACTION | FLOATING)
            || has(EITHER_POINT) && mark != Some(DecimalMark::Comma)
            || has(EITHER_COMMA) && mark != Some(DecimalMark::Point);
        let places = if is_fractional {
            self.places.max(if has(EITHER_POINT | EITHER_COMMA) { 3 } else { 0 })
        } else {
            0
        };
        // The digits of short numbers are not counted, so room is left for the most that they can
        // have.
        let whole_digits =
            self.whole_digits.max(if has(INTEGER) { 15 } else { 15 - places.min(15) });
        let exact = (whole_digits + places <= DataType::MAX_PRECISION.into()).then_some(
            DataType::Decimal { precision: DataType::MAX_PRECISION, scale: places as u8 },
        );
        // `1.234.567` shows a decimal comma too, so that sign does not count as company.
        let is_only_doubtful = self.all & NUMBERS & !COMMA == DOUBTFUL;
        if has(CODE) || is_only_doubtful {
            DataType::String
        } else if is_fractional {
            let inexact =
                if has(WHOLE_BEYOND_DOUBLE) { DataType::String } else { DataType::Double };
            exact.filter(|_| has(BEYOND_DOUBLE) && !has(FLOATING)).unwrap_or(inexact)
        } else if has(BEYOND_BIGINT) {
            exact.unwrap_or(DataType::String)
        } else {
            DataType::BigInt
        }
    }
}

/// What the `length` bytes at the start of `window` show, and their decimal places, if they are a
/// short number or an ISO date.
#[inline(always)]
fn usual_signs(window: &[u8], length: usize) -> Option<(Signs, usize)> {
    let text = &window[..length];
    if iso_date(text).is_some() {
        return Some((DATE, 0));
    }
    let (digits, places) = short_in(window, length, b'.')?;
    // A DOUBLE may not hold more than 15 digits.
    if length > 15 || has_leading_zero(text) {
        return None;
    }
    let signs = match places {
        0 => INTEGER,
        // `1.234` could also be a thousand and more.
        3 if (1000..1_000_000).contains(&digits.abs()) => EITHER_POINT,
        _ => FRACTION | POINT,
    };
    Some((signs, places))
}

/// Whether a number is how some DOUBLE is printed: in the fewest digits, or as by `%.17g`.
fn is_double(number: &Number, unsigned: &[u8]) -> bool {
    let Some(value) = parse_double(unsigned) else { return false };
    let places = unsigned.iter().rev().position(|&byte| byte == b'.');
    number.is_spelt_by(value)
        || places.is_some_and(|places| format!("{value:.places$}").as_bytes() == unsigned)
}

fn has_unit(text: &[u8]) -> bool {
    let bare = str::from_utf8(text)
        .unwrap_or_default()
        .trim_matches(|c: char| "$€£¥₹%-".contains(c) || c.is_whitespace());
    let is_number = |mark| Number::parse(bare.as_bytes(), mark).is_some();
    bare.len() < text.len() && (is_number(DecimalMark::Point) || is_number(DecimalMark::Comma))
}

fn date(text: &[u8]) -> Option<Signs> {
    let found = readings(text)?;
    let order = match (found.day_first, found.month_first) {
        _ if !found.needs_order => 0,
        (Some(_), Some(_)) => EITHER_ORDER,
        (Some(_), None) => DAY_FIRST,
        (None, _) => MONTH_FIRST,
    };
    let time = if found.has_time { TIME } else { 0 };
    let short_year = if found.has_short_year { SHORT_YEAR } else { 0 };
    Some(DATE | order | time | short_year)
}
