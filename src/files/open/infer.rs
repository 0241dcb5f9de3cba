//! Opens files whose columns nobody has declared.
//!
//! The set has every field of every file, in the narrowest type that holds them all, and then the
//! columns that folders name:
//!
//! ```text
//! year=2024/a.csv    id BIGINT, price BIGINT
//! year=2025/b.csv    ID BIGINT, price DOUBLE, note STRING
//! the set            id BIGINT, price DOUBLE, note STRING, year BIGINT    note is NULL in a.csv
//! ```

use super::common::{list_all, open_each, parse_options, path_value};
use crate::base::error::{Result, bail, error};
use crate::files::content::OpenedFile;
use crate::files::convert::unite;
use crate::files::limits::MAX_COLUMNS;
use crate::files::listing::{ListedFile, partition_value};
use crate::files::names::{NameIndex, loose, match_by_position, shown};
use crate::files::options::{OpenLimits, ReadOptions};
use crate::files::set::{FileColumnOrigin, FileSet, SetColumn};
use crate::files::values::{Evidence, Spelling};
use crate::files::{detect, formats};
use crate::sql::FileOptions;
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar, StructField};

struct OpenFile {
    listed: ListedFile,
    opened: OpenedFile,
    /// For each of its fields, the set's column that it fills.
    columns: Vec<usize>,
}

impl FileSet {
    /// `FROM 'x.csv'`, `read_parquet(...)`: `format` is named by the function, if any. Columns are
    /// inferred.
    pub fn open(
        patterns: &[String],
        format: Option<&str>,
        options: &FileOptions,
        limits: &OpenLimits,
    ) -> Result<Self> {
        if options.iter().any(|(name, _)| name == "rejects_table") {
            let hint =
                "here, ignore_errors = true gives the good rows and rejects = 'only' the bad";
            return Err(error!(Invalid, "only COPY has the option rejects_table").with_hint(hint));
        }
        let (given, options) = parse_options(options, limits)?;
        let format = given.or(format.map(formats::named).transpose()?);
        let listed = list_all(patterns, &options)?;
        let inputs: Vec<_> = listed.iter().map(|file| &file.input).collect();
        let opened = open_each(&inputs, &options, &|index, opening| {
            detect::open(inputs[index], format, opening)
        })?;
        // A file with nothing in it is no member of the set.
        let mut files: Vec<_> = listed
            .into_iter()
            .zip(opened)
            .filter_map(|(listed, opened)| {
                Some(OpenFile { listed, opened: opened?, columns: Vec::new() })
            })
            .collect();

        let set = Self::empty(patterns.join(", "), &options);
        let mut builder = SetBuilder { set, by_name: NameIndex::default(), options: &options };
        builder.add_field_columns(&mut files)?;
        let field_columns = builder.set.columns.len();
        builder.add_folder_columns(&files);
        let filename_column =
            options.filename.then(|| builder.add_column("filename", DataType::String));
        if builder.set.columns.len() > MAX_COLUMNS {
            bail!(Limit, "{} has more than {MAX_COLUMNS} columns", builder.set);
        }
        builder.apply_given_types()?;
        for file in files {
            builder.add_file(file, filename_column)?;
        }

        let mut set = builder.set;
        set.warn_of_missing(field_columns);
        Ok(set.finished())
    }
}

struct SetBuilder<'a> {
    set: FileSet,
    /// Finds the set's columns.
    by_name: NameIndex,
    options: &'a ReadOptions,
}

impl SetBuilder<'_> {
    fn add_column(&mut self, name: &str, data_type: DataType) -> usize {
        let position = self.set.columns.len();
        self.by_name.insert(name, position);
        self.set.columns.push(SetColumn { name: name.into(), data_type, not_null: false });
        position
    }

    /// Gives each field of each file a column, whose type is widened to hold it.
    fn add_field_columns(&mut self, files: &mut [OpenFile]) -> Result<()> {
        if !self.options.by_position {
            self.set.warnings.extend(check_headerless(files)?);
        }
        // A file without a header takes its names from those that have one, so they go first.
        let (named, unnamed): (Vec<_>, Vec<_>) =
            files.iter_mut().partition(|file| file.opened.is_named);
        for file in named.into_iter().chain(unnamed) {
            let fields = &file.opened.fields;
            let existing = if self.options.by_position || !file.opened.is_named {
                match_by_position(fields.len(), self.set.columns.len())
            } else {
                let names: Vec<_> = fields.iter().map(|(name, _)| name).collect();
                self.by_name.find_all(&names)
            };
            for (existing, (name, data_type)) in existing.into_iter().zip(fields) {
                let position = existing.unwrap_or_else(|| self.add_column(name, DataType::Null));
                let column = &mut self.set.columns[position];
                column.data_type = unite(&column.data_type, data_type);
                file.columns.push(position);
            }
        }
        if self.set.columns.is_empty() {
            bail!(Data, "{} has no rows and no header, so its columns are unknown", self.set);
        }
        for column in &mut self.set.columns {
            column.data_type = if self.options.all_text {
                DataType::String
            } else {
                unknown_as_string(&column.data_type)
            };
        }
        Ok(())
    }

    /// Adds a column for each `name=value` folder, unless a field has exactly that name.
    fn add_folder_columns(&mut self, files: &[OpenFile]) {
        for (name, _) in files.iter().flat_map(|file| &file.listed.partition) {
            let exists = self
                .by_name
                .find(name)
                .is_some_and(|position| self.set.columns[position].name.to_lowercase() == *name);
            if !exists {
                self.add_column(name, partition_type(name, files));
            }
        }
    }

    /// The option `types` outranks what was inferred.
    fn apply_given_types(&mut self) -> Result<()> {
        for (name, data_type) in &self.options.types {
            let Some(position) = self.by_name.find(name) else {
                let names = self.set.columns.iter().map(|column| &column.name);
                return Err(
                    error!(NotFound, "{} has no column {name}", self.set).suggesting(name, names)
                );
            };
            self.set.columns[position].data_type = data_type.clone();
        }
        Ok(())
    }

    fn add_file(&mut self, file: OpenFile, filename_column: Option<usize>) -> Result<()> {
        let mut origins = Vec::with_capacity(self.set.columns.len());
        for column in &self.set.columns {
            let value = path_value(&file.listed, &column.name, &column.data_type)?;
            origins.push(value.map_or(FileColumnOrigin::Missing, FileColumnOrigin::Constant));
        }
        for (field, &column) in file.columns.iter().enumerate() {
            // As in Hive and Spark, a folder's value outranks the file's.
            if matches!(origins[column], FileColumnOrigin::Missing) {
                origins[column] = FileColumnOrigin::Field(field);
            }
            self.check_digits_are_kept(&file, field, column)?;
        }
        if let Some(column) = filename_column {
            origins[column] = FileColumnOrigin::Constant((*file.listed.input.name).into());
        }
        self.set.add_member(file.listed.input, file.opened, origins);
        Ok(())
    }

    /// Refuses to read a long DECIMAL as a DOUBLE, unless the user has asked for that.
    fn check_digits_are_kept(&self, file: &OpenFile, field: usize, column: usize) -> Result<()> {
        let (name, exact) = &file.opened.fields[field];
        let loses_digits = matches!(exact, DataType::Decimal { precision: 16.., scale: 1.. })
            && self.set.columns[column].data_type == DataType::Double;
        let is_this_column =
            |(given, _): &(String, DataType)| self.by_name.find(given) == Some(column);
        if !loses_digits || self.options.types.iter().any(is_this_column) {
            return Ok(());
        }
        let hint =
            format!("give its type in the option types, as in '{name} {exact}' or '{name} double'");
        let error = error!(
            Data,
            "{}: {} would lose digits as the DOUBLE that it is in other files",
            file.listed.input.name,
            shown(name)
        );
        Err(error.with_hint(hint))
    }
}

/// A file without a header can take its names from the others only if they leave no doubt. Returns
/// a warning.
fn check_headerless(files: &[OpenFile]) -> Result<Option<String>> {
    let (named, unnamed): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.opened.is_named);
    let (Some(model), Some(first_unnamed)) = (named.first(), unnamed.first()) else {
        return Ok(None);
    };
    let header = |file: &OpenFile| -> Vec<_> {
        file.opened.fields.iter().map(|(name, _)| loose(name)).collect()
    };
    let model_header = header(model);
    let headers_agree = named.iter().all(|file| header(file) == model_header);
    let doubtful = unnamed
        .iter()
        .find(|file| !headers_agree || file.opened.fields.len() != model_header.len());
    if let Some(file) = doubtful {
        let name = &file.listed.input.name;
        let error = error!(
            Data,
            "{name} has no header, and the other files do not show what its columns are"
        );
        let hint = "read it by itself with the option names, or match all files with by_position";
        return Err(error.with_hint(hint));
    }
    let name = &first_unnamed.listed.input.name;
    Ok(Some(format!(
        "{name} has no header, unlike other files, so its columns were matched by position"
    )))
}

/// BIGINT or DATE if every folder's value is one, written in the usual way; otherwise STRING.
fn partition_type(name: &str, files: &[OpenFile]) -> DataType {
    let folders = files.iter().flat_map(|file| &file.listed.partition);
    let values: Vec<_> = folders
        .filter(|(column, _)| column == name)
        .filter_map(|(_, value)| value.as_deref())
        .collect();
    let evidence = Evidence::of(values.iter().map(|value| value.as_bytes()));
    let inferred = evidence.data_type(&Spelling::default());
    // A value that would print differently, such as `2025-1-2`, keeps the column as text.
    let round_trips = |text: &&str| {
        let prints_the_same =
            |value: Scalar| value.is_null() || scalar_text(&value, &inferred) == *text;
        partition_value(Some(text), &inferred).is_ok_and(prints_the_same)
    };
    if matches!(inferred, DataType::BigInt | DataType::Date) && values.iter().all(round_trips) {
        inferred
    } else {
        DataType::String
    }
}

/// With STRING wherever no value showed a type.
fn unknown_as_string(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Null => DataType::String,
        DataType::Array(element) => DataType::Array(unknown_as_string(element).into()),
        DataType::Map(key, value) => {
            DataType::Map(unknown_as_string(key).into(), unknown_as_string(value).into())
        }
        DataType::Struct(fields) => DataType::Struct(
            fields
                .iter()
                .map(|field| StructField {
                    name: field.name.clone(),
                    data_type: unknown_as_string(&field.data_type),
                })
                .collect(),
        ),
        other => other.clone(),
    }
}
