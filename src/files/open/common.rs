//! The steps that all ways of opening a set of files share.

use std::path::Path;

use crate::base::error::{Result, error};
use crate::base::pool::until_none;
use crate::files::content::{OpenedFile, Opening};
use crate::files::format::FormatRef;
use crate::files::formats;
use crate::files::input::InputFile;
use crate::files::listing::{ListedFile, list, partition_value};
use crate::files::names::{listed, shown};
use crate::files::options::{OpenLimits, ReadOptions};
use crate::files::set::{FileColumnOrigin, FileSet, MemberFile};
use crate::files::values::{Misfit, Spelling};
use crate::sql::FileOptions;
use crate::types::{DataType, Scalar};

/// Up to this size, inference reads every row. Beyond it, the start of each file, this much in all.
const SAMPLE_BYTES: u64 = 512 << 20;

/// The format that the options name, if any, and the rest of them.
pub fn parse_options(
    options: &FileOptions,
    limits: &OpenLimits,
) -> Result<(Option<FormatRef>, ReadOptions)> {
    let mut format = None;
    let mut parsed = ReadOptions { limits: limits.clone(), ..ReadOptions::default() };
    for (name, value) in options {
        if name == "format" {
            format = Some(formats::named(value)?);
        } else {
            parsed.set(name, value)?;
        }
    }
    Ok((format, parsed))
}

pub fn list_all(patterns: &[String], options: &ReadOptions) -> Result<Vec<ListedFile>> {
    let mut files = Vec::new();
    for pattern in patterns {
        let admit = |file: &Path| options.limits.paths.confine(file);
        files.extend(list(pattern, options.hive_partitioning, &admit)?);
    }
    Ok(files)
}

/// Calls `open` with the index of each input, and returns the results in order.
pub fn open_each(
    inputs: &[&InputFile],
    options: &ReadOptions,
    open: &(dyn Fn(usize, Opening) -> Result<Option<OpenedFile>> + Sync),
) -> Result<Vec<Option<OpenedFile>>> {
    // Many files are opened at once, with a thread each. A few are opened in turn, each with all
    // the threads.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let are_many = inputs.len() >= 4 * cores;
    let files_at_once = if are_many { cores } else { 1 };
    let threads = if are_many { 1 } else { cores };

    let bytes: u64 = inputs.iter().map(|input| input.bytes).sum();
    let sample_share =
        if options.sample_all { 1.0 } else { (SAMPLE_BYTES as f64 / bytes.max(1) as f64).min(1.0) };
    let opening = Opening { options, target: None, path_columns: &[], sample_share, threads };
    until_none(files_at_once, &|index| {
        options.limits.cancel.check()?;
        (index < inputs.len()).then(|| open(index, opening)).transpose()
    })
}

/// The value that a folder gives a column. It outranks the file's own, so the names must be the
/// same: a folder `id=1` is no match for `_id`.
pub fn path_value(file: &ListedFile, name: &str, data_type: &DataType) -> Result<Option<Scalar>> {
    let key = name.to_lowercase();
    let Some((_, text)) = file.partition.iter().rfind(|(column, _)| *column == key) else {
        return Ok(None);
    };
    let bad = |misfit: Misfit| {
        let reason = misfit.reason(data_type);
        error!(
            Data,
            "{}, column {name}: the folder's value {} {reason}",
            file.input.name,
            shown(text.as_deref().unwrap_or_default())
        )
    };
    partition_value(text.as_deref(), data_type).map(Some).map_err(bad)
}

impl FileSet {
    pub(super) fn add_member(
        &mut self,
        input: InputFile,
        opened: OpenedFile,
        origins: Vec<FileColumnOrigin>,
    ) {
        let OpenedFile { fields, spelling, warnings, content, .. } = opened;
        self.warnings.extend(warnings);
        self.members.push(MemberFile {
            input,
            content,
            origins,
            spelling,
            names: listed(fields.iter().map(|(name, _)| name)),
        });
    }

    /// Warns of those of the first `count` columns that some file lacks.
    pub(super) fn warn_of_missing(&mut self, count: usize) {
        let lacks_any = |member: &&MemberFile| (0..count).any(|column| member.lacks(column));
        let mut incomplete = self.members.iter().filter(lacks_any);
        let Some(first) = incomplete.next() else { return };
        let others = match incomplete.count() {
            0 => String::new(),
            1 => " and 1 other file".into(),
            others => format!(" and {others} other files"),
        };
        let missing =
            (0..count).filter(|&column| self.members.iter().any(|member| member.lacks(column)));
        let names = listed(missing.map(|column| &self.columns[column].name));
        let file = &first.input.name;
        self.warnings.push(format!("{names}: missing from {file}{others}, and read as NULL there"));
    }

    /// The last step of opening, once every file is a member.
    pub(super) fn finished(mut self) -> Self {
        const MOST_WARNINGS: usize = 10;
        self.spelling = Spelling::agreed(self.members.iter().map(|member| &member.spelling));
        if self.warnings.len() > MOST_WARNINGS + 1 {
            // The last is kept, since it may be about the set as a whole.
            let left_out = self.warnings.drain(MOST_WARNINGS - 1..self.warnings.len() - 1).count();
            self.warnings.push(format!("{left_out} more warnings about {self} were left out"));
        }
        self
    }
}
