//! Reads rows of text as a table's SerDe does, whatever kind of file they have come from.

use std::fmt;
use std::ops::Range;

use arrow_buffer::Buffer;

use super::declared::HiveFormat;
use super::open_csv;
use crate::base::error::{Result, bail, error};
use crate::base::settings::keys::SHORT_BOOLEANS;
use crate::catalog::Table;
use crate::expr::JavaRegex;
use crate::files::content::{Opening, RequestedField, ScanRequest};
use crate::files::faults::{BatchFaults, Fault};
use crate::files::formats::delimited::{read_nested, split_fields};
use crate::files::formats::json;
use crate::files::names::shown;
use crate::files::policy::{Event, FaultPolicy};
use crate::files::properties::{has_serde, is_true, property};
use crate::files::values::{
    ColumnSpec, Misfit, Rules, Span, Spelling, TextCells, timestamp_formats,
};
use crate::types::{Batch, Column, DataType};

pub struct TextSerDe {
    pub format: HiveFormat,
    pub rules: Rules,
    /// It has the patterns of `timestamp.formats`.
    pub spelling: Spelling,
    /// The number of columns.
    pub width: usize,
    /// The last field takes the rest of its row, delimiters and all.
    pub last_takes_rest: bool,
    /// That of RegexSerDe, with a group for each column.
    regex: Option<JavaRegex>,
}

impl fmt::Debug for TextSerDe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextSerDe").field("format", &self.format).finish_non_exhaustive()
    }
}

/// The fields of some rows, copied out of them.
struct SplitRows {
    text: Vec<u8>,
    /// For each column, the place of each row's field in `text`.
    columns: Vec<Vec<Span>>,
}

impl TextSerDe {
    /// Rows are said to have a field for each column of the opening's target.
    pub fn new(table: &Table, format: HiveFormat, opening: Opening) -> Result<Self> {
        let property = |key: &str| property(&table.file_format, &table.properties, key);
        let columns = opening.target.unwrap_or_default();
        let regex = has_serde(&table.file_format, &["RegexSerDe"])
            .then(|| declared_regex(table, columns.len()))
            .transpose()?;
        let is_lazy_simple = regex.is_none() && format.separators.is_some();
        // BINARY may be written raw, and a delimiter may be any byte.
        let has_raw_bytes = columns.iter().any(|column| column.data_type == DataType::Binary)
            || format.has_raw_delimiters();
        let rules = Rules {
            nulls: if is_lazy_simple { vec![format.null.clone()] } else { Vec::new() },
            quotes_everything: false,
            trims: false,
            has_base64: true,
            is_hive: true,
            has_short_booleans: is_true(property(SHORT_BOOLEANS.name)),
            checks_each_string: has_raw_bytes || opening.options.policy == FaultPolicy::NullOrCut,
        };
        let patterns = property("timestamp.formats").map(timestamp_formats).transpose()?;
        Ok(Self {
            format,
            rules,
            spelling: Spelling { patterns: patterns.unwrap_or_default(), ..Spelling::default() },
            width: columns.len(),
            last_takes_rest: is_true(property("serialization.last.column.takes.rest")),
            regex,
        })
    }

    /// Whether fields are simply what lies between delimiters.
    pub fn is_delimited(&self) -> bool {
        self.regex.is_none() && self.format.separators.is_some()
    }

    /// The request's fields in some rows of `text`, which have no line ends after them.
    pub fn read_rows(
        &self,
        text: &[u8],
        rows: &[Range<usize>],
        request: &ScanRequest,
        faults: &mut BatchFaults,
    ) -> Result<Batch> {
        let mut split = SplitRows {
            text: Vec::new(),
            columns: vec![vec![Span::ABSENT; rows.len()]; self.width],
        };
        for (index, row) in rows.iter().enumerate() {
            self.split_row(&text[row.clone()], index, &mut split, faults)?;
        }
        let block = Buffer::from(split.text);
        let column = |wanted: &RequestedField| {
            self.read_column(&block, &split.columns[wanted.field], wanted, faults)
        };
        Ok(Batch::new(request.fields.iter().map(column).collect(), rows.len()))
    }

    /// Reads the fields of one column, whose escapes have not been undone.
    pub fn read_column(
        &self,
        block: &Buffer,
        spans: &[Span],
        wanted: &RequestedField,
        faults: &mut BatchFaults,
    ) -> Column {
        let dialect = &self.format.dialect;
        let cells = TextCells { block, escapes: dialect.escapes() };
        let data_type = &wanted.data_type;
        let spec = ColumnSpec { data_type, rules: &self.rules, spelling: &self.spelling };
        let report = &mut |row, text: &[u8], data_type: &DataType, misfit: Misfit| {
            faults.add_misfit(row, &wanted.name, text, data_type, misfit);
        };
        match &self.format.separators {
            Some(separators) => read_nested(cells, spans, spec, separators, dialect.escape, report),
            None if data_type.is_nested() => json::read_cells(cells, spans, spec, report),
            None => cells.read(spans, spec, report),
        }
    }

    fn split_row(
        &self,
        row: &[u8],
        index: usize,
        split: &mut SplitRows,
        faults: &mut BatchFaults,
    ) -> Result<()> {
        let dialect = &self.format.dialect;
        let is_escaped = self.is_delimited() && dialect.escape.is_some();
        let mut count = 0;
        let mut has_spare_field = false;
        let mut add_field = |field: Option<&[u8]>| {
            match (field, split.columns.get_mut(count)) {
                (Some(field), Some(column)) => {
                    let start = split.text.len();
                    split.text.extend_from_slice(field);
                    column[index] = Span::new(start, split.text.len()).escaped_if(is_escaped);
                }
                (Some(field), None) => has_spare_field |= !field.is_empty(),
                (None, _) => {}
            }
            count += 1;
        };
        let mut report = |event, reason: &str| {
            let fault = || format!("{reason}: {}", shown(&String::from_utf8_lossy(row)));
            faults.add(index, event, &|| Fault::of_row(fault(), ""));
        };

        if let Some(regex) = &self.regex {
            let text = String::from_utf8_lossy(row);
            if text.as_bytes() != row {
                report(Event::InvalidText, "the row is not valid text in the file's encoding");
            }
            let Some(groups) = regex.groups(&text)? else {
                report(Event::BadField, "the row does not match input.regex");
                return Ok(());
            };
            for group in 1..=regex.group_count().min(self.width) {
                add_field(groups.get(group).map(str::as_bytes));
            }
        } else if self.is_delimited() {
            let most = if self.last_takes_rest { self.width } else { usize::MAX };
            split_fields(row, dialect, most).for_each(|field| add_field(Some(field)));
        } else if !open_csv::split_row(row, dialect, &mut |field| add_field(Some(field))) {
            report(Event::LostValue, "a quote is never closed");
            return Ok(());
        }
        if count < self.width {
            let fields = if count == 1 { "field" } else { "fields" };
            report(Event::ShortRow, &format!("the row has {count} {fields}, not {}", self.width));
        } else if has_spare_field {
            report(Event::LongRow, &format!("the row has {count} fields, not {}", self.width));
        }
        Ok(())
    }
}

fn declared_regex(table: &Table, width: usize) -> Result<JavaRegex> {
    let property = |key: &str| property(&table.file_format, &table.properties, key);
    let pattern = property("input.regex")
        .ok_or_else(|| error!(Invalid, "RegexSerDe needs the property input.regex"))?;
    // Hive lets a dot match any character.
    let flags = if is_true(property("input.regex.case.insensitive")) { "(?si)" } else { "(?s)" };
    let regex = JavaRegex::whole(&format!("{flags}{pattern}"))
        .map_err(|error| error.context("input.regex"))?;
    // The older SerDe leaves out spare groups, and makes NULL of columns that have none.
    let is_lenient =
        table.file_format.serde.as_ref().is_some_and(|class| class.contains(".contrib."));
    if regex.group_count() != width && !is_lenient {
        let groups = regex.group_count();
        bail!(Invalid, "input.regex has {groups} groups, but the table has {width} columns");
    }
    Ok(regex)
}
