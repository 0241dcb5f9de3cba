//! Makes a set of files: opens each, and decides where each of the set's columns comes from in each.

use std::sync::Arc;

use super::content::{Opened, Opening, Unreadable};
use super::convert::unite;
use super::detect;
use super::faults::LOAD_HINT;
use super::format::FormatRef;
use super::formats;
use super::input::Input;
use super::limits::MAX_COLUMNS;
use super::listing::{Listed, list, list_folder, local_path, partition_folder, partition_value};
use super::names::{NameIndex, listed, loose, match_fields, shown};
use super::options::ReadOptions;
use super::policy::{ExtraColumns, Policy};
use super::properties::{is_true, property};
use super::set::{FileSet, Member, Origin, SetColumn};
use super::values::{Evidence, Misfit, Spelling};
use crate::base::dialect::OnLoss;
use crate::base::error::{Error, Result, bail, error};
use crate::base::pool::until_none;
use crate::catalog::{Partition, Table, TableColumn, TableKind};
use crate::sql::FileOptions;
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar, StructField};

/// Up to this size, inference reads every row. Beyond it, the start of each file, this much in all.
const SAMPLE_BYTES: u64 = 512 << 20;

/// A file, with the values that its place gives some columns.
struct Placed {
    input: Input,
    constants: Vec<Option<Scalar>>,
}

impl FileSet {
    /// `FROM 'x.csv'`, `read_parquet(...)`: `format` is named by the function, if any. Columns are inferred.
    pub fn open(patterns: &[String], format: Option<&str>, options: &FileOptions) -> Result<Self> {
        if options.iter().any(|(name, _)| name == "rejects_table") {
            let hint =
                "here, ignore_errors = true gives the good rows and rejects = 'only' the bad";
            return Err(error!(Invalid, "only COPY has the option rejects_table").with_hint(hint));
        }
        let (given, options) = parse_options(options)?;
        let options = &options;
        let format = given.or(format.map(formats::named).transpose()?);
        let files = list_all(patterns, options)?;
        let inputs: Vec<_> = files.iter().map(|file| &file.input).collect();
        let opened = open_each(&inputs, options, &|index, opening| {
            detect::open(inputs[index], format, opening)
        })?;
        let files: Vec<_> = files
            .into_iter()
            .zip(opened)
            .filter_map(|(file, opened)| Some((file, opened?)))
            .collect();

        let mut set = Self::empty(patterns.join(", "), options);
        let (mut index, mut places) = (NameIndex::default(), vec![Vec::new(); files.len()]);
        // A file without a header takes its names from those that have one.
        let (named, unnamed): (Vec<_>, Vec<_>) =
            (0..files.len()).partition(|&file| files[file].1.is_named);
        if !options.by_position {
            set.warnings.extend(check_headerless(&files)?);
        }
        for file in named.into_iter().chain(unnamed) {
            let opened = &files[file].1;
            let names: Vec<_> = opened.fields.iter().map(|(name, _)| name).collect();
            let found = match options.by_position || !opened.is_named {
                true => (0..names.len())
                    .map(|field| (field < set.columns.len()).then_some(field))
                    .collect(),
                false => index.find_all(&names),
            };
            let place = |(found, (name, data_type)): (Option<usize>, &(String, DataType))| {
                let place =
                    found.unwrap_or_else(|| set.add_column(name, &DataType::Null, &mut index));
                set.columns[place].data_type = unite(&set.columns[place].data_type, data_type);
                place
            };
            places[file] = found.into_iter().zip(&opened.fields).map(place).collect();
        }
        if set.columns.is_empty() {
            bail!(Data, "{set} has no rows and no header, so its columns are unknown");
        }
        set.columns.iter_mut().for_each(|column| {
            column.data_type =
                if options.all_text { DataType::String } else { settled(&column.data_type) }
        });
        let stored = set.columns.len();
        for (name, _) in files.iter().flat_map(|(file, _)| &file.partition) {
            if index.find(name).is_none_or(|place| set.columns[place].name != *name) {
                set.add_column(
                    name,
                    &partition_type(name, files.iter().map(|(file, _)| file)),
                    &mut index,
                );
            }
        }
        let filename =
            options.filename.then(|| set.add_column("filename", &DataType::String, &mut index));
        if set.columns.len() > MAX_COLUMNS {
            bail!(Limit, "{set} has more than {MAX_COLUMNS} columns");
        }
        for (name, data_type) in &options.types {
            let unknown = || {
                error!(NotFound, "{set} has no column {name}")
                    .suggesting(name, set.columns.iter().map(|c| &c.name))
            };
            let place = index.find(name).ok_or_else(unknown)?;
            set.columns[place].data_type = data_type.clone();
        }

        for ((file, opened), places) in files.into_iter().zip(places) {
            let constants =
                set.columns.iter().map(|column| path_value(&file, &column.name, &column.data_type));
            let mut origins: Vec<_> = constants
                .map(|value| Ok(value?.map_or(Origin::Missing, Origin::Constant)))
                .collect::<Result<_>>()?;
            for (field, place) in places.into_iter().enumerate() {
                // As in Hive and Spark, a folder's value outranks the file's.
                if matches!(origins[place], Origin::Missing) {
                    origins[place] = Origin::Field(field);
                }
                let (name, exact) = &opened.fields[field];
                if matches!(exact, DataType::Decimal { precision: 16.., scale: 1.. })
                    && set.columns[place].data_type == DataType::Double
                    && options.types.iter().all(|(declared, _)| index.find(declared) != Some(place))
                {
                    let hint = format!(
                        "give its type in the option types, as in '{name} {exact}' or '{name} double'"
                    );
                    let (file, name) = (&file.input.name, shown(name));
                    let error = error!(
                        Data,
                        "{file}: {name} would lose digits as the DOUBLE that it is in other files"
                    );
                    return Err(error.with_hint(hint));
                }
            }
            filename
                .into_iter()
                .for_each(|place| origins[place] = Origin::Constant((*file.input.name).into()));
            set.add_member(file.input, opened, origins);
        }
        set.warn_of_missing(stored);
        Ok(set.finished())
    }

    /// `COPY t FROM`: the columns are `columns`, in their types, but for any with a default that no file has.
    /// A value that does not fit is an error.
    pub fn open_as(
        patterns: &[String],
        options: &FileOptions,
        columns: &[TableColumn],
    ) -> Result<Self> {
        let (format, options) = parse_options(options)?;
        let options = &options;
        if !options.types.is_empty() || options.all_text || options.filename {
            bail!(
                Invalid,
                "COPY takes its columns from the table; to choose others, INSERT from read_csv"
            );
        }
        let files = list_all(patterns, options)?;
        check_folders(&files, columns, options)?;
        let files = placed(files, columns)?;
        let open = |input: &Input, opening: Opening| detect::open(input, format, opening);
        let mut set = Self::for_columns(patterns.join(", "), files, columns, options, &open)?;
        for (place, column) in columns.iter().enumerate().rev() {
            let is_missing = |member: &Member| matches!(member.origins[place], Origin::Missing);
            match set.members.first().filter(|_| set.members.iter().all(is_missing)) {
                Some(_) if column.default.is_some() => {
                    set.columns.remove(place);
                    set.members.iter_mut().for_each(|member| drop(member.origins.remove(place)));
                }
                Some(member) => {
                    let hint = "list the columns to fill, as in COPY t (a, b) FROM, or match by position with by_position";
                    let error = error!(
                        Data,
                        "{} has no column {}; it has {}",
                        member.input.name,
                        column.name,
                        member.names
                    );
                    return Err(error.with_hint(hint));
                }
                None => {
                    let lacking = set.members.iter().find(|member| is_missing(member));
                    if let Some(member) = lacking.filter(|_| column.default.is_some()) {
                        let error = error!(
                            Data,
                            "{} has no column {}, which other files have",
                            member.input.name,
                            column.name
                        );
                        return Err(
                            error.with_hint("COPY the files that lack it by themselves, so that it takes its default")
                        );
                    }
                }
            }
        }
        if set.members.is_empty() {
            set.warnings.push(format!("{set} is empty, so nothing was copied"));
        }
        set.warn_of_missing(set.columns.len());
        Ok(set.finished())
    }

    /// `LOAD DATA`: read by the table's format and Hive's rules. The columns are exactly `columns`.
    pub fn open_for_load(
        pattern: &str,
        table: &Table,
        columns: &[TableColumn],
        on_loss: OnLoss,
    ) -> Result<Self> {
        let options = &declared_options(
            table,
            if on_loss == OnLoss::Fail { Policy::FailLoad } else { Policy::NullOrCut },
        );
        let files = list(pattern, None)?;
        check_folders(&files, columns, options)?;
        let open = |input: &Input, opening: Opening| detect::open_declared(input, table, opening);
        let mut set =
            Self::for_columns(pattern.into(), placed(files, columns)?, columns, options, &open)?;
        set.warn_of_missing(columns.len());
        Ok(set.finished())
    }

    /// An external table. The columns are `table.all_columns()`.
    pub fn open_external(
        table: &Table,
        partitions: &[Arc<Partition>],
        on_loss: OnLoss,
    ) -> Result<Self> {
        let TableKind::External { location } = &table.kind else {
            bail!(Internal, "{} is not external", table.name)
        };
        let mut files = Vec::new();
        let mut missing = Vec::new();
        for partition in partitions {
            let folder = partition_folder(table, partition)?;
            let key = partition.key.iter().cloned().map(Some);
            let constants: Vec<_> = table.columns.iter().map(|_| None).chain(key).collect();
            match list_folder(&folder)? {
                Some(inputs) => files.extend(
                    inputs.into_iter().map(|input| Placed { input, constants: constants.clone() }),
                ),
                None => missing.push(Placed { input: Input::absent(&folder), constants }),
            }
        }
        let columns: Vec<_> = table.all_columns().cloned().collect();
        if partitions.is_empty() {
            let folder = local_path(location)?;
            let place = |input| Placed { input, constants: vec![None; columns.len()] };
            if !table.partition_columns.is_empty() {
                // Its files are no rows until partitions are added, but the folder must be there.
                missing.extend((!folder.exists()).then(|| place(Input::absent(&folder))));
            } else if let Some(inputs) = list_folder(&folder)? {
                files.extend(inputs.into_iter().map(place));
            } else {
                missing.push(place(Input::absent(&folder)));
            }
        }
        let policy =
            if on_loss == OnLoss::Fail { Policy::NullIfMalformed } else { Policy::NullOrCut };
        let open = |input: &Input, opening: Opening| detect::open_declared(input, table, opening);
        let mut set = Self::for_columns(
            location.clone(),
            files,
            &columns,
            &declared_options(table, policy),
            &open,
        )?;
        set.warn_of_missing(columns.len());
        missing.into_iter().for_each(|folder| set.add_missing_folder(folder, table, on_loss));
        Ok(set.finished())
    }

    /// The error waits for a scan, so that a query whose filters leave this partition out still runs.
    fn add_missing_folder(&mut self, folder: Placed, table: &Table, on_loss: OnLoss) {
        let message = format!(
            "the folder {} of the external table {} does not exist",
            folder.input.name, table.name
        );
        if on_loss == OnLoss::Count {
            return self.warnings.push(format!("{message}, and was read as empty"));
        }
        let hint = match folder.constants.iter().any(Option::is_some) {
            true => {
                "create the folder, or drop the partition; MSCK REPAIR TABLE ... SYNC PARTITIONS drops all such"
            }
            false => "create the folder, or name the right one with ALTER TABLE ... SET LOCATION",
        };
        let origin = |(field, value): (usize, Option<Scalar>)| {
            value.map_or(Origin::Field(field), Origin::Constant)
        };
        self.members.push(Member {
            input: folder.input,
            content: Arc::new(Unreadable(error!(Io, "{message}").with_hint(hint))),
            origins: folder.constants.into_iter().enumerate().map(origin).collect(),
            spelling: Spelling::default(),
            names: String::new(),
        });
    }

    fn for_columns(
        description: String,
        files: Vec<Placed>,
        columns: &[TableColumn],
        options: &ReadOptions,
        open: &(dyn Fn(&Input, Opening) -> Result<Option<Opened>> + Sync),
    ) -> Result<Self> {
        let unplaced = |file: &Placed| {
            (0..columns.len()).filter(|&place| file.constants[place].is_none()).collect::<Vec<_>>()
        };
        let opened = open_each(
            &files.iter().map(|file| &file.input).collect::<Vec<_>>(),
            options,
            &|index, opening| {
                let target: Vec<_> = unplaced(&files[index])
                    .into_iter()
                    .map(|place| columns[place].clone())
                    .collect();
                let filled = columns
                    .iter()
                    .zip(&files[index].constants)
                    .filter(|(_, value)| value.is_some());
                let path_columns: Vec<_> = filled.map(|(column, _)| column.name.clone()).collect();
                open(
                    &files[index].input,
                    Opening { target: Some(&target), path_columns: &path_columns, ..opening },
                )
            },
        )?;
        let mut set = Self::empty(description, options);
        let column = |c: &TableColumn| SetColumn {
            name: c.name.clone(),
            data_type: c.data_type.clone(),
            not_null: c.not_null,
        };
        set.columns = columns.iter().map(column).collect();
        for (file, opened) in files.into_iter().zip(opened) {
            let Some(mut opened) = opened else { continue };
            let (places, name) = (unplaced(&file), &file.input.name);
            let names: Vec<_> = opened.fields.iter().map(|(name, _)| name).collect();
            let wanted: Vec<_> = places.iter().map(|&place| &columns[place].name).collect();
            let (mut fields, was_guessed) = match opened.is_named && !options.by_position {
                true => match_fields(&names, &wanted),
                false => (
                    (0..wanted.len()).map(|field| (field < names.len()).then_some(field)).collect(),
                    false,
                ),
            };
            if was_guessed && options.extra_columns == ExtraColumns::Ignore {
                fields = NameIndex::of(&names).find_all(&wanted);
            } else if was_guessed {
                let by_name = NameIndex::of(&wanted);
                let unknown = listed(names.iter().filter(|name| by_name.find(name).is_none()));
                let message = format!("{name}: the table has no column named {unknown}");
                let hint = match options.policy {
                    Policy::NullOrCut => None,
                    Policy::FailLoad | Policy::NullIfMalformed => Some(
                        "name the columns as the files do, or match them by position with TBLPROPERTIES \
                         ('parquet.column.index.access' = 'true') or ('orc.force.positional.evolution' = 'true')",
                    ),
                    _ => Some(
                        "match columns by position with the option by_position, or rename them with names",
                    ),
                };
                if let Some(hint) = hint {
                    return Err(error!(Data, "{message}").with_hint(hint));
                }
                opened.warnings.push(format!("{message}, so columns were matched by position"));
            }
            let in_path = NameIndex::of(
                (0..columns.len())
                    .filter(|&place| file.constants[place].is_some())
                    .map(|place| &columns[place].name),
            );
            let spare: Vec<_> = (0..names.len())
                .filter(|&field| {
                    !fields.contains(&Some(field)) && in_path.find(names[field]).is_none()
                })
                .collect();
            if !spare.is_empty() && options.extra_columns == ExtraColumns::Report {
                let spare = listed(spare.into_iter().map(|field| names[field]));
                let message = format!("{name}: the table has no column for {spare}");
                if !options.policy.allows_spare_values() {
                    return Err(extra_columns_error(message, options));
                }
                opened.warnings.push(format!("{message}, which was left out"));
            }
            let mut origins: Vec<_> = file
                .constants
                .into_iter()
                .map(|value| value.map_or(Origin::Missing, Origin::Constant))
                .collect();
            places.into_iter().zip(fields).for_each(|(place, field)| {
                origins[place] = field.map_or(Origin::Missing, Origin::Field)
            });
            set.add_member(file.input, opened, origins);
        }
        Ok(set)
    }

    fn add_column(&mut self, name: &str, data_type: &DataType, index: &mut NameIndex) -> usize {
        index.insert(name, self.columns.len());
        self.columns.push(SetColumn {
            name: name.into(),
            data_type: data_type.clone(),
            not_null: false,
        });
        self.columns.len() - 1
    }

    fn add_member(&mut self, input: Input, opened: Opened, origins: Vec<Origin>) {
        let Opened { fields, spelling, warnings, content, .. } = opened;
        self.warnings.extend(warnings);
        self.members.push(Member {
            input,
            content,
            origins,
            spelling,
            names: listed(fields.iter().map(|(name, _)| name)),
        });
    }

    /// Warns of those of the first `count` columns that some file lacks.
    fn warn_of_missing(&mut self, count: usize) {
        let lacks =
            |member: &Member, place: usize| matches!(member.origins[place], Origin::Missing);
        let missing =
            (0..count).filter(|&place| self.members.iter().any(|member| lacks(member, place)));
        let mut lacking =
            self.members.iter().filter(|member| (0..count).any(|place| lacks(member, place)));
        if let Some(first) = lacking.next() {
            let others = match lacking.count() {
                0 => String::new(),
                1 => " and 1 other file".into(),
                others => format!(" and {others} other files"),
            };
            let names = listed(missing.map(|place| &self.columns[place].name));
            self.warnings.push(format!(
                "{names}: missing from {}{others}, and read as NULL there",
                first.input.name
            ));
        }
    }

    fn finished(mut self) -> Self {
        const MOST_WARNINGS: usize = 10;
        self.spelling = Spelling::agreed(self.members.iter().map(|member| &member.spelling));
        if self.warnings.len() > MOST_WARNINGS + 1 {
            let left_out = self.warnings.drain(MOST_WARNINGS - 1..self.warnings.len() - 1).count();
            self.warnings.push(format!("{left_out} more warnings about {self} were left out"));
        }
        self
    }
}

/// How to read the files of a table that declares their format.
fn declared_options(table: &Table, policy: Policy) -> ReadOptions {
    let is_set = |key| is_true(property(&table.file_format, &table.properties, key));
    let by_position =
        is_set("parquet.column.index.access") || is_set("orc.force.positional.evolution");
    ReadOptions { policy, by_position, ..ReadOptions::default() }
}

fn extra_columns_error(message: String, options: &ReadOptions) -> Error {
    let hint = if options.policy == Policy::FailLoad { LOAD_HINT } else { Misfit::Extra.hint() };
    error!(Data, "{message}").with_hint(hint)
}

/// Refuses `name=value` folders whose values would be lost for want of a column.
fn check_folders(files: &[Listed], columns: &[TableColumn], options: &ReadOptions) -> Result<()> {
    if options.policy.allows_spare_values() || options.extra_columns == ExtraColumns::Ignore {
        return Ok(());
    }
    for file in files {
        let is_spare = |name: &&String| columns.iter().all(|column| column.name != **name);
        if let Some(spare) = file.partition.iter().map(|(name, _)| name).find(is_spare) {
            let message = format!(
                "{}: the table has no column for its folder's {}",
                file.input.name,
                shown(spare)
            );
            return Err(extra_columns_error(message, options));
        }
    }
    Ok(())
}

/// A file without a header can take its names from the others only if they leave no doubt. Returns a warning.
fn check_headerless(files: &[(Listed, Opened)]) -> Result<Option<String>> {
    let (named, unnamed): (Vec<_>, Vec<_>) = files.iter().partition(|(_, opened)| opened.is_named);
    let (Some((_, model)), Some((first, _))) = (named.first(), unnamed.first()) else {
        return Ok(None);
    };
    let names =
        |opened: &Opened| opened.fields.iter().map(|(name, _)| loose(name)).collect::<Vec<_>>();
    let model_names = names(model);
    let headers_agree = named.iter().all(|(_, opened)| names(opened) == model_names);
    let doubtful = unnamed
        .iter()
        .find(|(_, opened)| !headers_agree || opened.fields.len() != model_names.len());
    if let Some((file, _)) = doubtful {
        let error = error!(
            Data,
            "{} has no header, and the other files do not show what its columns are",
            file.input.name
        );
        return Err(error.with_hint(
            "read it by itself with the option names, or match all files with by_position",
        ));
    }
    Ok(Some(format!(
        "{} has no header, unlike other files, so its columns were matched by position",
        first.input.name
    )))
}

fn list_all(patterns: &[String], options: &ReadOptions) -> Result<Vec<Listed>> {
    let lists: Vec<_> = patterns
        .iter()
        .map(|pattern| list(pattern, options.hive_partitioning))
        .collect::<Result<_>>()?;
    Ok(lists.into_iter().flatten().collect())
}

/// Many files are opened at once; a few in turn, each with all the threads.
fn open_each(
    inputs: &[&Input],
    options: &ReadOptions,
    open: &(dyn Fn(usize, Opening) -> Result<Option<Opened>> + Sync),
) -> Result<Vec<Option<Opened>>> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let (outer, threads) = if inputs.len() >= 4 * threads { (threads, 1) } else { (1, threads) };
    let bytes: u64 = inputs.iter().map(|input| input.bytes).sum();
    let sample_share =
        if options.sample_all { 1.0 } else { (SAMPLE_BYTES as f64 / bytes.max(1) as f64).min(1.0) };
    let opening = Opening { options, target: None, path_columns: &[], sample_share, threads };
    until_none(outer, &|index| (index < inputs.len()).then(|| open(index, opening)).transpose())
}

fn placed(files: Vec<Listed>, columns: &[TableColumn]) -> Result<Vec<Placed>> {
    let place = |file: Listed| {
        let constants = columns
            .iter()
            .map(|column| path_value(&file, &column.name, &column.data_type))
            .collect::<Result<_>>()?;
        Ok(Placed { input: file.input, constants })
    };
    files.into_iter().map(place).collect()
}

/// The value that a folder gives a column. It outranks the file's own, so the names must be the same: a folder
/// `id=1` is no match for `_id`.
fn path_value(file: &Listed, name: &str, data_type: &DataType) -> Result<Option<Scalar>> {
    let Some((_, text)) = file.partition.iter().rfind(|(column, _)| column == name) else {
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

/// BIGINT or DATE if every folder's value is one, written in the usual way; otherwise STRING.
fn partition_type<'a>(name: &str, files: impl Iterator<Item = &'a Listed>) -> DataType {
    let values = files.flat_map(|file| &file.partition).filter(|(column, _)| column == name);
    let (values, mut evidence): (Vec<_>, _) =
        (values.filter_map(|(_, value)| value.as_deref()).collect(), Evidence::default());
    values.iter().for_each(|value| _ = evidence.observe(value.as_bytes(), &[], true));
    let fits = |data_type: &DataType| {
        let is_usual =
            |text: &str, value: Scalar| value.is_null() || scalar_text(&value, data_type) == text;
        values.iter().all(|&text| {
            partition_value(Some(text), data_type).is_ok_and(|value| is_usual(text, value))
        })
    };
    Some(evidence.data_type(&Spelling::default()))
        .filter(|t| matches!(t, DataType::BigInt | DataType::Date) && fits(t))
        .unwrap_or(DataType::String)
}

/// With STRING wherever no value showed a type.
fn settled(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Null => DataType::String,
        DataType::Array(element) => DataType::Array(settled(element).into()),
        DataType::Map(key, value) => DataType::Map(settled(key).into(), settled(value).into()),
        DataType::Struct(fields) => DataType::Struct(
            fields
                .iter()
                .map(|field| StructField {
                    name: field.name.clone(),
                    data_type: settled(&field.data_type),
                })
                .collect(),
        ),
        other => other.clone(),
    }
}

/// The format that the options name, if any, and the rest of them.
fn parse_options(options: &FileOptions) -> Result<(Option<FormatRef>, ReadOptions)> {
    let mut format = None;
    let mut parsed = ReadOptions::default();
    for (name, value) in options {
        if name == "format" {
            format = Some(formats::named(value)?);
        } else {
            parsed.set(name, value)?;
        }
    }
    Ok((format, parsed))
}
