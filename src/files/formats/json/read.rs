//! Opens a JSON file, and reads its blocks a batch of objects at a time.

use std::ops::Range;
use std::sync::Arc;

use super::columns::{SpareKey, TapeReader};
use super::mapping::KeyMapping;
use super::shape::{ObjectShape, ParsedText};
use super::tape::{self, JsonKind, MISSING, Tape};
use crate::base::error::{Result, bail};
use crate::catalog::{Table, TableColumn};
use crate::files::blocks::{
    BlockReader, FIRST_BLOCK_BYTES, Framing, SURVEY_BLOCK_BYTES, TextBlock, TextLayout,
    after_last_line, after_line,
};
use crate::files::content::{Content, OpenedFile, Opening, ScanRequest};
use crate::files::faults::{BatchFaults, Fault};
use crate::files::input::{Head, InputFile};
use crate::files::limits::MAX_COLUMNS;
use crate::files::names::{NameIndex, listed, shown};
use crate::files::piece::{Batches, FilePiece, batches_from};
use crate::files::policy::{Event, ExtraColumns, FaultPolicy};
use crate::files::properties::property;
use crate::files::values::{ColumnSpec, DecimalMark, Misfit, Rules, Spelling, timestamp_formats};
use crate::types::{BATCH_ROWS, Batch, DataType};

#[derive(Clone, Debug)]
struct JsonFile {
    layout: TextLayout,
    framing: RowFraming,
    /// The fields, and then the columns that the file's path fills.
    names: Vec<String>,
    rules: Rules,
    spelling: Spelling,
}

/// How the objects that are rows follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RowFraming {
    /// One on each line. A fault spoils only its own line.
    Lines,
    /// One after another, each over any number of lines.
    Sequence,
    /// As the items of an array.
    Array,
}

impl RowFraming {
    fn of(head: &[u8]) -> Self {
        let text = head.trim_ascii_start();
        let mut first_lines = text.split(|&byte| byte == b'\n').take(3).map(<[u8]>::trim_ascii);
        if text.starts_with(b"[") {
            Self::Array
        } else if first_lines.any(|line| line.starts_with(b"{") && line.ends_with(b"}")) {
            Self::Lines
        } else {
            Self::Sequence
        }
    }
}

/// Whose rules turn JSON into values.
#[derive(Clone, Copy)]
pub enum ValueRules<'a> {
    /// A value is read exactly or not at all.
    Exact,
    /// Those of a table's SerDe.
    Hive(&'a Table),
}

pub fn open(
    input: &InputFile,
    head: &Head,
    opening: Opening,
    rules: ValueRules,
) -> Result<OpenedFile> {
    let is_hive = matches!(rules, ValueRules::Hive(_));
    let options = opening.options;
    let mut file = JsonFile {
        layout: TextLayout { skipped_lines: options.skip.unwrap_or(0), ..TextLayout::of(head) },
        framing: RowFraming::of(&head.text),
        names: Vec::new(),
        rules: Rules {
            nulls: options.nulls.clone(),
            is_hive,
            has_base64: is_hive,
            checks_each_string: options.policy == FaultPolicy::NullOrCut,
            ..Rules::default()
        },
        spelling: Spelling::default(),
    };
    // COPY gives a column its default if no row has the key.
    let takes_default = |rows: &ObjectShape, column: &TableColumn| {
        let keys = || NameIndex::of(rows.fields.iter().map(|(key, _)| key));
        !is_hive && column.default.is_some() && keys().find(&column.name).is_none()
    };

    // The first block is enough unless a later key could matter, or its dates are ambiguous.
    let shared = Arc::new(file.clone());
    let mut rows = shared.survey(input, FIRST_BLOCK_BYTES, 0.0, opening)?;
    let known_spelling = options.spelling.or(&date_spelling(&rows));
    let has_ambiguous_dates = rows.dates().iter().any(|dates| dates.is_ambiguous(&known_spelling));
    let needs_every_key = opening
        .target
        .is_none_or(|columns| columns.iter().any(|column| takes_default(&rows, column)));
    if (needs_every_key || has_ambiguous_dates) && head.estimated_bytes >= FIRST_BLOCK_BYTES as u64
    {
        rows = shared.survey(input, SURVEY_BLOCK_BYTES, opening.sample_share, opening)?;
    }
    if rows.overflow.is_some() {
        bail!(Limit, "{} has more than {MAX_COLUMNS} different keys", input.name);
    }
    let spelling = date_spelling(&rows);
    file.spelling = Spelling { mark: Some(DecimalMark::Point), ..options.spelling.or(&spelling) };

    let fields = if let Some(columns) = opening.target {
        // A key may turn up in any row, so the file is taken to have the table's columns.
        let filled = columns.iter().filter(|column| !takes_default(&rows, column));
        let fields = filled.map(|column| (column.name.clone(), column.data_type.clone())).collect();
        if !is_hive {
            check_some_key_matches(input, &rows.into_fields(), columns)?;
        }
        fields
    } else {
        let fields = rows.into_fields();
        if fields.is_empty() {
            file.check_first_row(input)?;
        }
        fields
    };
    file.names = fields.iter().map(|(name, _)| name).chain(opening.path_columns).cloned().collect();
    if let ValueRules::Hive(table) = rules {
        file.apply_properties(table)?;
    }
    Ok(OpenedFile {
        fields,
        is_named: true,
        spelling,
        warnings: Vec::new(),
        content: Arc::new(file),
    })
}

/// The spelling that all the dates in some rows agree on.
fn date_spelling(rows: &ObjectShape) -> Spelling {
    let spellings: Vec<_> = rows.dates().iter().map(|dates| dates.spelling()).collect();
    Spelling::agreed(spellings.iter())
}

/// Refuses a file that would give nothing but NULLs.
fn check_some_key_matches(
    input: &InputFile,
    keys: &[(String, DataType)],
    columns: &[TableColumn],
) -> Result<()> {
    let by_name = NameIndex::of(columns.iter().map(|column| &column.name));
    if !keys.is_empty() && keys.iter().all(|(key, _)| by_name.find(key).is_none()) {
        let keys = listed(keys.iter().map(|(key, _)| key));
        bail!(Data, "no key in {} names a column; it has {keys}", input.name);
    }
    Ok(())
}

struct ParsedRow {
    /// Where it is in its block.
    range: Range<usize>,
    /// The token of its object, or what is wrong with it.
    object: std::result::Result<u32, &'static str>,
}

impl JsonFile {
    /// Takes from a table the keys of its columns and its formats of timestamps.
    fn apply_properties(&mut self, table: &Table) -> Result<()> {
        let property = |key| property(&table.file_format, &table.properties, key);
        let mapping = KeyMapping::declared(&table.file_format, &table.properties);
        for name in &mut self.names {
            *name = mapping.key_of(name).to_owned();
        }
        if let Some(formats) = property("timestamp.formats") {
            self.spelling.patterns = timestamp_formats(formats)?;
        }
        Ok(())
    }

    /// The keys and values in the first `share` of the file. It reads at least one block.
    fn survey(
        self: &Arc<Self>,
        input: &InputFile,
        block_bytes: usize,
        share: f64,
        opening: Opening,
    ) -> Result<ObjectShape> {
        let look = |block| self.look_at(block, input, &opening.options.spelling.patterns);
        let blocks = BlockReader::new(input, self.clone(), &self.layout, block_bytes);
        let mut rows = ObjectShape::default();
        for block in blocks.survey(share, opening, look)? {
            rows.merge_rows(block);
        }
        Ok(rows)
    }

    /// Parses the row at or after `position` onto the tape, and moves past it.
    fn next_row(&self, text: &[u8], position: &mut usize, tape: &mut Tape) -> Option<ParsedRow> {
        let is_between = |byte: &&u8| {
            byte.is_ascii_whitespace() || self.framing == RowFraming::Array && b"[,]".contains(byte)
        };
        *position += text[*position..].iter().take_while(is_between).count();
        let start = (*position < text.len()).then_some(*position)?;
        let end =
            if self.framing == RowFraming::Lines { after_line(text, start) } else { text.len() };
        let object =
            tape.parse(&text[..end], position).and_then(|token| match tape.token(token).kind {
                JsonKind::Object => Ok(token),
                _ => Err("a row must be an object"),
            });
        // Reading goes on after a bad row: at the next line, or where its braces balance.
        if object.is_err() {
            *position = if self.framing == RowFraming::Lines {
                end
            } else {
                object_ends(text, start).next().unwrap_or(end)
            };
        }
        Some(ParsedRow { range: start..*position, object })
    }

    fn look_at(
        &self,
        mut block: TextBlock,
        input: &InputFile,
        patterns: &[String],
    ) -> Result<ObjectShape> {
        let end = block.text.len();
        block.check_encoding_under(&self.rules, end, input, &self.layout)?;
        let mut rows = ObjectShape::default();
        let mut tape = Tape::new();
        let mut position = 0;
        while let Some(ParsedRow { object, .. }) =
            self.next_row(&block.text, &mut position, &mut tape)
        {
            rows.observe_row(
                object.unwrap_or(MISSING),
                ParsedText { text: &block.text, tape: &tape, patterns },
            );
            tape.clear();
        }
        Ok(rows)
    }

    /// Fails if the first row is not valid. A file that gives no columns is never scanned, so this
    /// is the only chance to say why.
    fn check_first_row(&self, input: &InputFile) -> Result<()> {
        let Some(mut block) =
            BlockReader::new(input, Arc::new(self.clone()), &self.layout, 1 << 16).take(0)?
        else {
            return Ok(());
        };
        match self.next_row(&block.text, &mut 0, &mut Tape::new()) {
            Some(ParsedRow { range, object: Err(fault) }) => {
                bail!(
                    Data,
                    "{}, line {}: the JSON is not valid: {fault}",
                    input.name,
                    block.line_at(range.start)
                )
            }
            _ => Ok(()),
        }
    }

    fn read(self: Arc<Self>, request: Arc<ScanRequest>, mut block: TextBlock) -> Result<Batches> {
        if self.framing == RowFraming::Array
            && block.is_last
            && !block.text.trim_ascii_end().ends_with(b"]")
        {
            bail!(
                Data,
                "{}, line {}: the JSON array is never closed",
                request.input.name,
                block.line_at(block.text.len())
            );
        }
        let text = block.text.clone();
        let names = NameIndex::of(&self.names);
        let spelling = self.spelling.or(&request.spelling);
        let mut tape = Tape::new();
        let mut position = 0;
        Ok(batches_from(move || {
            tape.clear();
            // A batch has at most about a million cells, however wide the file.
            let most_rows = BATCH_ROWS.min((1 << 20) / (self.names.len() + 1));
            let rows: Vec<_> =
                std::iter::from_fn(|| self.next_row(&text, &mut position, &mut tape))
                    .take(most_rows)
                    .collect();
            block.check_encoding_under(&self.rules, position, &request.input, &self.layout)?;
            if rows.is_empty() {
                return Ok(None);
            }
            let mut faults = BatchFaults::new(&request);
            let values = TapeReader { text: &text, tape: &tape, spare_keys: Vec::new() };
            let batch = self.to_batch(&rows, values, &names, &spelling, &request, &mut faults);
            let locate = &mut |row: usize| block.place(&text, rows[row].range.clone());
            faults.apply_policy(batch, &request, locate).map(Some)
        }))
    }

    /// The request's fields in some parsed rows. `names` finds [`Self::names`].
    fn to_batch(
        &self,
        rows: &[ParsedRow],
        mut values: TapeReader,
        names: &NameIndex,
        spelling: &Spelling,
        request: &ScanRequest,
        faults: &mut BatchFaults,
    ) -> Batch {
        // A row that is not valid is all NULLs, until the policy deals with its fault.
        let mut objects = Vec::with_capacity(rows.len());
        for (row, parsed) in rows.iter().enumerate() {
            if let Err(reason) = parsed.object {
                let fault = || Fault::of_row(format!("the JSON is not valid: {reason}"), "");
                faults.add(row, Event::LostValue, &fault);
            }
            objects.push(parsed.object.unwrap_or(MISSING));
        }

        let row_numbers: Vec<_> = (0..rows.len()).collect();
        let tokens_by_field = values.by_key(&objects, &row_numbers, names, self.names.len());
        let columns = request.fields.iter().map(|wanted| {
            let report = &mut |row, text: &[u8], data_type: &DataType, misfit: Misfit| {
                faults.add_misfit(row, &wanted.name, text, data_type, misfit);
            };
            let spec = ColumnSpec { data_type: &wanted.data_type, rules: &self.rules, spelling };
            values.column(&tokens_by_field[wanted.field], &row_numbers, spec, report)
        });
        let batch = Batch::new(columns.collect(), rows.len());

        for &SpareKey { row, key, misfit } in &values.spare_keys {
            if misfit != Misfit::Extra || request.extra_columns == ExtraColumns::ReportCell {
                faults
                    .add(row, Event::SpareValue, &|| spare_key(&values.text[key.range()], misfit));
            }
        }
        batch
    }
}

fn spare_key(key: &[u8], misfit: Misfit) -> Fault {
    let key = shown(&String::from_utf8_lossy(key));
    let reason = if misfit == Misfit::Extra { "has no column" } else { "is repeated" };
    Fault::of_row(format!("the key {key} {reason}"), misfit.hint())
}

/// Where each outermost object ends.
fn object_ends(text: &[u8], mut position: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let mut depth = 0;
        loop {
            position += memchr::memchr3(b'{', b'}', b'"', &text[position..])?;
            match text[position] {
                // A brace within a string does not count.
                b'"' => drop(tape::string(text, &mut position).ok()?),
                brace => {
                    position += 1;
                    depth += if brace == b'{' { 1 } else { -1 };
                    if depth <= 0 {
                        return Some(position);
                    }
                }
            }
        }
    })
}

impl Framing for JsonFile {
    fn cut(&self, text: &[u8], is_last: bool) -> usize {
        match self.framing {
            _ if is_last => text.len(),
            RowFraming::Lines => after_last_line(text),
            _ => object_ends(text, 0).last().unwrap_or(0),
        }
    }
}

impl Content for JsonFile {
    fn estimated_rows(&self) -> u64 {
        self.layout.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let blocks = BlockReader::for_scan(&request, self.clone(), &self.layout);
        blocks.into_pieces(move |block| self.clone().read(request.clone(), block))
    }
}
