//! Opens files whose columns are those of a table: for COPY, for LOAD DATA, and as an external
//! table.

use std::path::Path;
use std::sync::Arc;

use super::common::{list_all, parse_options};
use super::matching::{TableFile, open_with_columns, with_folder_values};
use crate::base::dialect::{ColumnMatching, Dialect, OnLoss, TableFiles};
use crate::base::error::{Result, bail, error};
use crate::catalog::{Partition, Table, TableColumn, TableKind};
use crate::files::content::{Opening, Unreadable};
use crate::files::detect;
use crate::files::format::Format;
use crate::files::formats::{self, HiveText};
use crate::files::input::InputFile;
use crate::files::listing::{list, list_folder};
use crate::files::options::{OpenLimits, ReadOptions};
use crate::files::partitions::{partition_folder, table_folder};
use crate::files::paths::Paths;
use crate::files::policy::{ExtraColumns, FaultPolicy};
use crate::files::properties::{is_true, property};
use crate::files::set::{FileColumnOrigin, FileSet, MemberFile, SetColumn};
use crate::files::values::Spelling;
use crate::sql::FileOptions;
use crate::types::{DataType, Scalar};

impl FileSet {
    /// `COPY t FROM`: the columns are `columns`, in their types, except any with a default that no
    /// file has. A value that does not fit is an error.
    pub fn open_as(
        patterns: &[String],
        options: &FileOptions,
        columns: &[TableColumn],
        limits: &OpenLimits,
    ) -> Result<Self> {
        let (format, options) = parse_options(options, limits)?;
        if !options.types.is_empty() || options.all_text || options.filename {
            bail!(
                Invalid,
                "COPY takes its columns from the table; to choose others, INSERT from read_csv"
            );
        }
        let files = with_folder_values(list_all(patterns, &options)?, columns, &options)?;
        let open = |input: &InputFile, opening: Opening| detect::open(input, format, opening);
        let mut set = open_with_columns(patterns.join(", "), files, columns, &options, &open)?;
        set.drop_defaulted_columns(columns)?;
        if set.members.is_empty() {
            set.warnings.push(format!("{set} is empty, so nothing was copied"));
        }
        set.warn_of_missing(set.columns.len());
        Ok(set.finished())
    }

    /// Removes the columns that no file has, so that they take their defaults.
    fn drop_defaulted_columns(&mut self, columns: &[TableColumn]) -> Result<()> {
        // Going backwards keeps the positions of the columns that are still to be looked at.
        for (position, column) in columns.iter().enumerate().rev() {
            let Some(lacking) = self.members.iter().find(|member| member.lacks(position)) else {
                continue;
            };
            let file = &lacking.input.name;
            let name = &column.name;
            let is_in_some_file = !self.members.iter().all(|member| member.lacks(position));
            if is_in_some_file {
                // The other files' rows would get NULL, which is right only if there is no default.
                if column.default.is_some() {
                    let error = error!(Data, "{file} has no column {name}, which other files have");
                    let hint =
                        "COPY the files that lack it by themselves, so that it takes its default";
                    return Err(error.with_hint(hint));
                }
            } else if column.default.is_some() {
                self.columns.remove(position);
                for member in &mut self.members {
                    member.origins.remove(position);
                }
            } else {
                let error = error!(Data, "{file} has no column {name}; it has {}", lacking.names);
                let hint = "list the columns to fill, as in COPY t (a, b) FROM, or match by \
                    position with by_position";
                return Err(error.with_hint(hint));
            }
        }
        Ok(())
    }

    /// `LOAD DATA`: read by the table's format and Hive's rules. The columns are exactly `columns`.
    pub fn open_for_load(
        pattern: &str,
        table: &Table,
        columns: &[TableColumn],
        paths: &Paths,
        on_loss: OnLoss,
    ) -> Result<Self> {
        let policy =
            if on_loss == OnLoss::Fail { FaultPolicy::FailLoad } else { FaultPolicy::NullOrCut };
        let options = declared_options(table, policy);
        let listed = list(pattern, None, &|file| paths.confine(file))?;
        let files = with_folder_values(listed, columns, &options)?;
        let open =
            |input: &InputFile, opening: Opening| detect::open_declared(input, table, opening);
        let mut set = open_with_columns(pattern.into(), files, columns, &options, &open)?;
        set.warn_of_missing(columns.len());
        Ok(set.finished())
    }

    /// An external table. The columns are `table.all_columns()`.
    pub fn open_external(
        table: &Table,
        partitions: &[Arc<Partition>],
        paths: &Paths,
        dialect: Dialect,
    ) -> Result<Self> {
        let TableKind::External { location } = &table.kind else {
            bail!(Internal, "{} is not external", table.name)
        };
        let ExternalFiles { files, missing_folders } =
            ExternalFiles::list(table, partitions, paths)?;
        let columns: Vec<_> = table.all_columns().cloned().collect();
        let mut options = declared_options(table, external_policy(dialect.on_loss));
        if is_matched_by_name_alone(table, dialect) {
            options.extra_columns = ExtraColumns::Ignore;
        }
        let open =
            |input: &InputFile, opening: Opening| detect::open_declared(input, table, opening);
        let mut set = open_with_columns(location.clone(), files, &columns, &options, &open)?;
        set.warn_of_missing(columns.len());
        for folder in missing_folders {
            set.add_missing_folder(folder, table, dialect.on_loss);
        }
        Ok(set.finished())
    }

    /// One file of Hive text, which has `table.columns` and is read as an external table's is.
    pub fn open_lines(input: InputFile, table: &Table, on_loss: OnLoss) -> Result<Self> {
        let description = input.name.to_string();
        let file = TableFile { input, constants: vec![None; table.columns.len()] };
        let options = declared_options(table, external_policy(on_loss));
        let open =
            |input: &InputFile, opening: Opening| HiveText.open_declared(input, table, opening);
        Ok(open_with_columns(description, vec![file], &table.columns, &options, &open)?.finished())
    }

    /// Adds a last column, whose value in each file is what `name_of` makes of the file's path.
    pub fn add_file_names(&mut self, column: &str, name_of: impl Fn(&Path) -> String) {
        self.columns.push(SetColumn {
            name: column.into(),
            data_type: DataType::String,
            not_null: true,
        });
        for member in &mut self.members {
            let name = name_of(Path::new(&*member.input.name));
            member.origins.push(FileColumnOrigin::Constant(Scalar::text(name)));
        }
    }

    /// The error waits for a scan, so that a query whose filters leave this partition out still
    /// runs.
    fn add_missing_folder(&mut self, folder: TableFile, table: &Table, on_loss: OnLoss) {
        let message = format!(
            "the folder {} of the external table {} does not exist",
            folder.input.name, table.name
        );
        if on_loss == OnLoss::Count {
            return self.warnings.push(format!("{message}, and was read as empty"));
        }
        let is_partition = folder.constants.iter().any(Option::is_some);
        let hint = if is_partition {
            "create the folder, or drop the partition; MSCK REPAIR TABLE ... SYNC PARTITIONS \
             drops all such"
        } else {
            "create the folder, or name the right one with ALTER TABLE ... SET LOCATION"
        };
        let origin = |(field, value): (usize, Option<Scalar>)| {
            value.map_or(FileColumnOrigin::Field(field), FileColumnOrigin::Constant)
        };
        self.members.push(MemberFile {
            input: folder.input,
            content: Arc::new(Unreadable(error!(Io, "{message}").with_hint(hint))),
            origins: folder.constants.into_iter().enumerate().map(origin).collect(),
            spelling: Spelling::default(),
            names: String::new(),
        });
    }
}

#[derive(Default)]
struct ExternalFiles {
    files: Vec<TableFile>,
    missing_folders: Vec<TableFile>,
}

impl ExternalFiles {
    fn list(table: &Table, partitions: &[Arc<Partition>], paths: &Paths) -> Result<Self> {
        let mut found = Self::default();
        for partition in partitions {
            // The partition columns come last, and its key fills them.
            let mut constants = vec![None; table.columns.len()];
            constants.extend(partition.key.iter().cloned().map(Some));
            found.add_folder(&partition_folder(table, partition, paths)?, paths, constants)?;
        }
        if partitions.is_empty() {
            let folder = table_folder(table, paths)?;
            let constants = vec![None; table.all_columns().count()];
            if table.partition_columns.is_empty() {
                found.add_folder(&folder, paths, constants)?;
            } else if !folder.exists() {
                // Its files are no rows until partitions are added, but the folder must be there.
                found
                    .missing_folders
                    .push(TableFile { input: InputFile::absent(&folder), constants });
            }
        }
        Ok(found)
    }

    fn add_folder(
        &mut self,
        folder: &Path,
        paths: &Paths,
        constants: Vec<Option<Scalar>>,
    ) -> Result<()> {
        match list_folder(folder, &|file| paths.confine(file))? {
            Some(inputs) => {
                for input in inputs {
                    self.files.push(TableFile { input, constants: constants.clone() });
                }
            }
            None => {
                self.missing_folders.push(TableFile { input: InputFile::absent(folder), constants })
            }
        }
        Ok(())
    }
}

/// Whether the imitated engine reads NULL for a column that no field is named for, even if the
/// fields would fit by position.
fn is_matched_by_name_alone(table: &Table, dialect: Dialect) -> bool {
    let by_name = match formats::of_table(&table.file_format).map(|format| format.names()[0]) {
        Some("orc") => dialect.orc_columns == ColumnMatching::ByName,
        format => matches!(format, Some("parquet" | "avro")),
    };
    by_name && dialect.table_files == TableFiles::Imitated
}

fn external_policy(on_loss: OnLoss) -> FaultPolicy {
    match on_loss {
        OnLoss::Fail => FaultPolicy::NullIfMalformed,
        OnLoss::Count => FaultPolicy::NullOrCut,
    }
}

/// How to read the files of a table that declares their format.
fn declared_options(table: &Table, policy: FaultPolicy) -> ReadOptions {
    let is_set = |key| is_true(property(&table.file_format, &table.properties, key));
    let by_position =
        is_set("parquet.column.index.access") || is_set("orc.force.positional.evolution");
    ReadOptions { policy, by_position, ..ReadOptions::default() }
}
