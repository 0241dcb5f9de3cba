//! Finds the field of each file that fills each column of a table.
//!
//! Invariant: a field or a folder that fills no column is an error or a warning, unless the user
//! has said to ignore such values.

use super::common::{open_each, path_value};
use crate::base::error::{Error, Result, error};
use crate::catalog::TableColumn;
use crate::files::content::{OpenedFile, Opening};
use crate::files::faults::LOAD_HINT;
use crate::files::input::InputFile;
use crate::files::listing::ListedFile;
use crate::files::names::{FieldMatch, NameIndex, listed, match_by_position, match_fields, shown};
use crate::files::options::ReadOptions;
use crate::files::policy::{ExtraColumns, FaultPolicy};
use crate::files::set::{FileColumnOrigin, FileSet, SetColumn};
use crate::files::values::Misfit;
use crate::types::Scalar;

/// A file that is to be read into a table's columns.
pub struct TableFile {
    pub input: InputFile,
    /// For each column, the value that the file's folder gives it, if any.
    pub constants: Vec<Option<Scalar>>,
}

impl TableFile {
    /// The positions of the columns that the file itself must fill.
    fn stored_columns(&self) -> Vec<usize> {
        (0..self.constants.len()).filter(|&column| self.constants[column].is_none()).collect()
    }

    /// The names of the other columns.
    fn path_columns(&self, columns: &[TableColumn]) -> Vec<String> {
        let filled = columns.iter().zip(&self.constants).filter(|(_, value)| value.is_some());
        filled.map(|(column, _)| column.name.clone()).collect()
    }
}

/// Reads the values of `columns` out of the files' `name=value` folders.
pub fn with_folder_values(
    files: Vec<ListedFile>,
    columns: &[TableColumn],
    options: &ReadOptions,
) -> Result<Vec<TableFile>> {
    check_folders(&files, columns, options)?;
    let mut table_files = Vec::with_capacity(files.len());
    for file in files {
        let values =
            columns.iter().map(|column| path_value(&file, &column.name, &column.data_type));
        let constants = values.collect::<Result<_>>()?;
        table_files.push(TableFile { input: file.input, constants });
    }
    Ok(table_files)
}

/// A set with exactly `columns`, which is not yet finished.
pub fn open_with_columns(
    description: String,
    files: Vec<TableFile>,
    columns: &[TableColumn],
    options: &ReadOptions,
    open: &(dyn Fn(&InputFile, Opening) -> Result<Option<OpenedFile>> + Sync),
) -> Result<FileSet> {
    let inputs: Vec<_> = files.iter().map(|file| &file.input).collect();
    let opened = open_each(&inputs, options, &|index, opening| {
        let file = &files[index];
        let target: Vec<_> =
            file.stored_columns().into_iter().map(|column| columns[column].clone()).collect();
        let path_columns = file.path_columns(columns);
        open(&file.input, Opening { target: Some(&target), path_columns: &path_columns, ..opening })
    })?;

    let mut set = FileSet::empty(description, options);
    for column in columns {
        set.columns.push(SetColumn {
            name: column.name.clone(),
            data_type: column.data_type.clone(),
            not_null: column.not_null,
        });
    }
    for (file, opened) in files.into_iter().zip(opened) {
        let Some(mut opened) = opened else { continue };
        let stored = file.stored_columns();
        let wanted: Vec<_> = stored.iter().map(|&column| &columns[column].name).collect();
        let fields = choose_fields(&file, &mut opened, &wanted, options)?;
        check_spare_fields(&file, &mut opened, &fields, columns, options)?;

        let constants = file.constants.into_iter();
        let mut origins: Vec<_> = constants
            .map(|value| value.map_or(FileColumnOrigin::Missing, FileColumnOrigin::Constant))
            .collect();
        for (column, field) in stored.into_iter().zip(fields) {
            origins[column] = field.map_or(FileColumnOrigin::Missing, FileColumnOrigin::Field);
        }
        set.add_member(file.input, opened, origins);
    }
    Ok(set)
}

/// For each of the `wanted` columns, the field that fills it. It may add a warning to `opened`.
fn choose_fields(
    file: &TableFile,
    opened: &mut OpenedFile,
    wanted: &[&String],
    options: &ReadOptions,
) -> Result<Vec<Option<usize>>> {
    let names: Vec<_> = opened.fields.iter().map(|(name, _)| name).collect();
    if !opened.is_named || options.by_position {
        return Ok(match_by_position(wanted.len(), names.len()));
    }
    let FieldMatch { fields, is_guess } = match_fields(&names, wanted);
    if !is_guess {
        return Ok(fields);
    }
    // The user has said what a field with an unknown name is: one to leave out.
    if options.extra_columns == ExtraColumns::Ignore {
        return Ok(NameIndex::of(&names).find_all(wanted));
    }

    // Only Hive's rules let position stand in for a name.
    let by_name = NameIndex::of(wanted);
    let unknown = listed(names.iter().filter(|name| by_name.find(name).is_none()));
    let message = format!("{}: the table has no column named {unknown}", file.input.name);
    let hint = match options.policy {
        FaultPolicy::NullOrCut => {
            opened.warnings.push(format!("{message}, so columns were matched by position"));
            return Ok(fields);
        }
        FaultPolicy::FailLoad | FaultPolicy::NullIfMalformed => {
            "name the columns as the files do, or match them by position with TBLPROPERTIES \
             ('parquet.column.index.access' = 'true') or ('orc.force.positional.evolution' = \
             'true')"
        }
        _ => "match columns by position with the option by_position, or rename them with names",
    };
    Err(error!(Data, "{message}").with_hint(hint))
}

/// Fails, or adds a warning to `opened`, if it has fields that are not among the `chosen`.
fn check_spare_fields(
    file: &TableFile,
    opened: &mut OpenedFile,
    chosen: &[Option<usize>],
    columns: &[TableColumn],
    options: &ReadOptions,
) -> Result<()> {
    // A field that repeats a folder's column is not spare: the folder's value outranks it.
    let in_path = NameIndex::of(file.path_columns(columns));
    let names = opened.fields.iter().map(|(name, _)| name).enumerate();
    let spare: Vec<_> = names
        .filter(|(field, name)| !chosen.contains(&Some(*field)) && in_path.find(name).is_none())
        .map(|(_, name)| name)
        .collect();
    if spare.is_empty() || options.extra_columns == ExtraColumns::Ignore {
        return Ok(());
    }
    let message = format!("{}: the table has no column for {}", file.input.name, listed(spare));
    if !options.policy.allows_spare_values() {
        return Err(extra_columns_error(message, options));
    }
    opened.warnings.push(format!("{message}, which was left out"));
    Ok(())
}

fn extra_columns_error(message: String, options: &ReadOptions) -> Error {
    let hint =
        if options.policy == FaultPolicy::FailLoad { LOAD_HINT } else { Misfit::Extra.hint() };
    error!(Data, "{message}").with_hint(hint)
}

/// Refuses `name=value` folders whose values would be lost for want of a column.
fn check_folders(
    files: &[ListedFile],
    columns: &[TableColumn],
    options: &ReadOptions,
) -> Result<()> {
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
