//! Opens a JSON file, and reads its blocks a batch of objects at a time.

use std::ops::Range;
use std::sync::Arc;

use super::columns::Values;
use super::shape::{Object, Source};
use super::tape::{self, Kind, MISSING, Tape};
use crate::base::error::{Result, bail};
use crate::catalog::TableColumn;
use crate::files::blocks::{Block, Blocks, Framing, TextLayout, after_last_line, after_line};
use crate::files::content::{Batches, Content, Opened, Opening, Piece, Request, batches_from};
use crate::files::faults::{Fault, Faults};
use crate::files::input::{ENCODING_PROPERTY_HINT, Head, Input};
use crate::files::limits::MAX_COLUMNS;
use crate::files::names::{NameIndex, listed, shown};
use crate::files::policy::{Event, ExtraColumns, Policy};
use crate::files::values::{DecimalMark, Misfit, Reading, Rules, Spelling};
use crate::types::{BATCH_ROWS, Batch, DataType};

#[derive(Clone, Debug)]
struct JsonFile {
    layout: TextLayout,
    arrangement: Arrangement,
    /// The fields, and then the columns that the file's path fills.
    names: Vec<String>,
    rules: Rules,
    spelling: Spelling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arrangement {
    /// A fault spoils only its own line.
    Lines,
    Sequence,
    Array,
}

/// Whose rules turn JSON into values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueRules {
    /// A value is read exactly or not at all.
    Exact,
    /// Those of a table's SerDe.
    Hive,
}

pub fn open(input: &Input, head: &Head, opening: Opening, rules: ValueRules) -> Result<Opened> {
    const FIRST_BLOCK_BYTES: usize = 128 << 10;
    const BLOCK_BYTES: usize = 4 << 20;
    let is_hive = rules == ValueRules::Hive;
    let (options, start) = (opening.options, head.text.trim_ascii_start());
    let mut lines = start.split(|&byte| byte == b'\n').take(3).map(<[u8]>::trim_ascii);
    let arrangement = match start.first() {
        Some(b'[') => Arrangement::Array,
        _ if lines.any(|line| line.starts_with(b"{") && line.ends_with(b"}")) => Arrangement::Lines,
        _ => Arrangement::Sequence,
    };
    let mut file = JsonFile {
        layout: TextLayout { skipped_lines: options.skip.unwrap_or(0), ..TextLayout::of(head) },
        arrangement,
        names: Vec::new(),
        rules: Rules {
            nulls: options.nulls.clone(),
            is_hive,
            checks_each_string: options.policy == Policy::NullOrCut,
            ..Rules::default()
        },
        spelling: Spelling::default(),
    };
    let shared = Arc::new(file.clone());
    let survey = |block_bytes, share| -> Result<Object> {
        let look = |block| shared.look_at(block, input, &options.spelling.patterns);
        let blocks = Blocks::new(input, shared.clone(), &shared.layout, block_bytes).survey(
            share,
            opening.threads,
            look,
        )?;
        let mut all = Object::default();
        blocks.into_iter().for_each(|block| all.merge_rows(block));
        Ok(all)
    };
    let shown_by = |rows: &Object| {
        Spelling::agreed(
            rows.dates().iter().map(|dates| dates.spelling()).collect::<Vec<_>>().iter(),
        )
    };
    let mut rows = survey(FIRST_BLOCK_BYTES, 0.0)?;
    let is_unsettled =
        rows.dates().iter().any(|dates| dates.is_unsettled(&options.spelling.or(&shown_by(&rows))));
    // COPY gives a column its default if no row has the key.
    let takes_default = |rows: &Object, column: &TableColumn| {
        let keys = || NameIndex::of(rows.fields.iter().map(|(key, _)| key));
        !is_hive && column.default.is_some() && keys().find(&column.name).is_none()
    };
    let needs_every_key = opening
        .target
        .is_none_or(|columns| columns.iter().any(|column| takes_default(&rows, column)));
    if (needs_every_key || is_unsettled) && head.estimated_bytes >= FIRST_BLOCK_BYTES as u64 {
        rows = survey(BLOCK_BYTES, opening.sample_share)?;
    }
    if rows.overflow.is_some() {
        bail!(Limit, "{} has more than {MAX_COLUMNS} different keys", input.name);
    }
    let spelling = shown_by(&rows);
    file.spelling = Spelling { mark: Some(DecimalMark::Point), ..options.spelling.or(&spelling) };
    let filled: Vec<_> = opening
        .target
        .into_iter()
        .flatten()
        .filter(|column| !takes_default(&rows, column))
        .collect();
    let mut fields = rows.into_fields();
    if let Some(columns) = opening.target {
        let index = NameIndex::of(columns.iter().map(|column| &column.name));
        if !fields.is_empty() && !is_hive && fields.iter().all(|(key, _)| index.find(key).is_none())
        {
            bail!(
                Data,
                "no key in {} names a column; it has {}",
                input.name,
                listed(fields.iter().map(|(key, _)| key))
            );
        }
        fields =
            filled.iter().map(|column| (column.name.clone(), column.data_type.clone())).collect();
    } else if fields.is_empty() {
        file.first_fault(input)?;
    }
    file.names = fields.iter().map(|(name, _)| name).chain(opening.path_columns).cloned().collect();
    Ok(Opened { fields, is_named: true, spelling, warnings: Vec::new(), content: Arc::new(file) })
}

/// A row's text, and its object or what is wrong with it.
type Row = (Range<usize>, std::result::Result<u32, &'static str>);

impl JsonFile {
    fn next_row(&self, text: &[u8], position: &mut usize, tape: &mut Tape) -> Option<Row> {
        let is_between = |byte: &&u8| {
            byte.is_ascii_whitespace()
                || self.arrangement == Arrangement::Array && b"[,]".contains(byte)
        };
        *position += text[*position..].iter().take_while(is_between).count();
        let start = (*position < text.len()).then_some(*position)?;
        let end = if self.arrangement == Arrangement::Lines {
            after_line(text, start)
        } else {
            text.len()
        };
        let object =
            tape.parse(&text[..end], position).and_then(|token| match tape.token(token).kind {
                Kind::Object => Ok(token),
                _ => Err("a row must be an object"),
            });
        if object.is_err() {
            *position = if self.arrangement == Arrangement::Lines {
                end
            } else {
                object_ends(text, start).next().unwrap_or(end)
            };
        }
        Some((start..*position, object))
    }

    fn check_encoding(&self, block: &mut Block, end: usize, input: &Input) -> Result<()> {
        if self.rules.checks_each_string {
            return Ok(());
        }
        let checked = block.check_encoding(end, input, &self.layout);
        checked.map_err(|error| {
            if self.rules.is_hive { error.with_hint(ENCODING_PROPERTY_HINT) } else { error }
        })
    }

    fn look_at(&self, mut block: Block, input: &Input, patterns: &[String]) -> Result<Object> {
        let end = block.text.len();
        self.check_encoding(&mut block, end, input)?;
        let (mut rows, mut tape, mut position) = (Object::default(), Tape::new(), 0);
        while let Some((_, object)) = self.next_row(&block.text, &mut position, &mut tape) {
            rows.observe_row(
                object.unwrap_or(MISSING),
                Source { text: &block.text, tape: &tape, patterns },
            );
            tape.clear();
        }
        Ok(rows)
    }

    /// For a file that gives no columns, and so would never be read.
    fn first_fault(&self, input: &Input) -> Result<()> {
        let Some(mut block) =
            Blocks::new(input, Arc::new(self.clone()), &self.layout, 1 << 16).take(0)?
        else {
            return Ok(());
        };
        match self.next_row(&block.text, &mut 0, &mut Tape::new()) {
            Some((row, Err(fault))) => {
                bail!(
                    Data,
                    "{}, line {}: the JSON is not valid: {fault}",
                    input.name,
                    block.line_at(row.start)
                )
            }
            _ => Ok(()),
        }
    }

    fn read(self: Arc<Self>, request: Arc<Request>, mut block: Block) -> Result<Batches> {
        if self.arrangement == Arrangement::Array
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
        let (text, names, spelling) =
            (block.text.clone(), NameIndex::of(&self.names), self.spelling.or(&request.spelling));
        let (mut tape, mut position) = (Tape::new(), 0);
        Ok(batches_from(move || {
            tape.clear();
            let most_rows = BATCH_ROWS.min((1 << 20) / (self.names.len() + 1));
            let rows: Vec<_> =
                std::iter::from_fn(|| self.next_row(&text, &mut position, &mut tape))
                    .take(most_rows)
                    .collect();
            self.check_encoding(&mut block, position, &request.input)?;
            if rows.is_empty() {
                return Ok(None);
            }
            let mut faults = Faults::new(&request);
            let object = |(row, (_, object)): (usize, &Row)| {
                let fault = |fault| Fault::of_row(format!("the JSON is not valid: {fault}"), "");
                object
                    .inspect_err(|reason| faults.add(row, Event::LostValue, &|| fault(*reason)))
                    .unwrap_or(MISSING)
            };
            let (objects, numbers): (Vec<_>, Vec<_>) =
                (rows.iter().enumerate().map(object).collect(), (0..rows.len()).collect());
            let mut values = Values { text: &text, tape: &tape, spare_keys: Vec::new() };
            let fields = values.by_key(&objects, &numbers, &names, self.names.len());
            let columns = request.fields.iter().map(|wanted| {
                let report = &mut |row, text: &[u8], data_type: &DataType, misfit: Misfit| {
                    faults.add_misfit(row, &wanted.name, text, data_type, misfit);
                };
                let reading = Reading {
                    data_type: &wanted.data_type,
                    rules: &self.rules,
                    spelling: &spelling,
                };
                values.column(&fields[wanted.field], &numbers, reading, report)
            });
            let batch = Batch::new(columns.collect(), rows.len());
            for &(row, key, misfit) in &values.spare_keys {
                if misfit != Misfit::Extra || request.extra_columns == ExtraColumns::Report {
                    faults.add(row, Event::SpareValue, &|| spare_key(&text[key.range()], misfit));
                }
            }
            faults
                .settle(batch, &request, &mut |row| block.place(&text, rows[row].0.clone()))
                .map(Some)
        }))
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
        match self.arrangement {
            _ if is_last => text.len(),
            Arrangement::Lines => after_last_line(text),
            _ => object_ends(text, 0).last().unwrap_or(0),
        }
    }
}

impl Content for JsonFile {
    fn estimated_rows(&self) -> u64 {
        self.layout.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<Request>) -> Vec<Piece> {
        let blocks = Blocks::new(&request.input, self.clone(), &self.layout, request.block_bytes);
        blocks.into_pieces(move |block| self.clone().read(request.clone(), block))
    }
}
