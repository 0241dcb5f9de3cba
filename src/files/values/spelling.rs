//! The choices that a file makes in writing numbers and dates.

/// Whether `3/4/2025` is in April or in March.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Whether one and a half is `1.5` or `1,5`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub fn byte(self) -> u8 {
        if self == Self::Point { b'.' } else { b',' }
    }
}

/// How a column spells numbers and dates. A value that could be read in two ways needs the choice
/// to be made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    /// In `strftime`'s notation. They are tried before the usual spellings.
    pub patterns: Vec<String>,
    /// The column was only guessed to hold numbers, so `007` must not become 7 in silence.
    pub refuses_codes: bool,
    /// The file may well mark thousands with points, so `1.234` needs `mark` to be known.
    pub doubts_points: bool,
    /// The first of the hundred years that years of two digits stand for.
    pub first_year: Option<i32>,
    /// What stands for a missing value, if the column is not text.
    pub missing: MissingMarkers,
}

/// The words that programs write for a missing value. Among text they are values: NA is Namibia.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingMarkers {
    #[default]
    None,
    /// Those of R, pandas and spreadsheets.
    OfPrograms,
    /// Also those that people type. In a column of a declared type, these are bad values.
    OfPeople,
}

impl MissingMarkers {
    #[inline]
    pub fn contains(self, text: &[u8]) -> bool {
        match text {
            b"NA" | b"N/A" | b"#N/A" | b"#NA" | b"<NA>" | b"NaT" => self != Self::None,
            b"n/a" | b"N/a" | b"n.a." | b"N.A." => self == Self::OfPeople,
            _ => false,
        }
    }
}

impl Spelling {
    /// This spelling, with what it leaves open taken from `other`.
    pub fn or(&self, other: &Self) -> Self {
        let patterns =
            if self.patterns.is_empty() { other.patterns.clone() } else { self.patterns.clone() };
        Self {
            mark: self.mark.or(other.mark),
            order: self.order.or(other.order),
            first_year: self.first_year.or(other.first_year),
            patterns,
            ..*self
        }
    }

    /// The choices that some of `spellings` make and none contradicts.
    pub fn agreed<'a>(spellings: impl Iterator<Item = &'a Self> + Clone) -> Self {
        fn only<T: PartialEq>(mut choices: impl Iterator<Item = T>) -> Option<T> {
            choices.next().filter(|first| choices.all(|other| other == *first))
        }
        let mark = only(spellings.clone().filter_map(|spelling| spelling.mark));
        Self {
            mark,
            order: only(spellings.filter_map(|spelling| spelling.order)),
            ..Self::default()
        }
    }
}
