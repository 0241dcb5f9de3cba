//! Sets a program up as Hive does: its arguments, its folder and its environment.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use crate::base::error::{Error, Result, bail};
use crate::base::os;
use crate::base::settings::Settings;
use crate::plan::ScriptProgram;
use crate::sql::command_words;

/// The command, and the folder that it runs in if that is not the current one. No shell is
/// involved, so a value or a variable in the text cannot start anything else.
pub fn prepare(program: &ScriptProgram, settings: &Settings) -> Result<(Command, Option<TempDir>)> {
    let words = command_words(&program.command);
    let Some((name, arguments)) = words.split_first() else {
        bail!(Invalid, "the command of a script is empty");
    };
    let folder = (!program.files.is_empty()).then(|| folder_of_files(program, settings));
    let folder = folder.transpose()?;

    // An added file comes before a program of the same name on the PATH.
    let added = folder.as_ref().map(|folder| folder.path().join(name)).filter(|it| it.is_file());
    let mut command = Command::new(added.map_or(OsString::from(name), OsString::from));
    command.args(arguments);
    if let Some(folder) = &folder {
        command.current_dir(folder);
    }
    // `my.key` is passed as `my_key`. A setting never replaces a variable such as PATH.
    for (key, value) in settings.texts() {
        let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if std::env::var_os(&name).is_none() && !value.contains('\0') {
            command.env(name, value);
        }
    }
    Ok((command, folder))
}

/// A new folder with the files of ADD FILE, each of which may be run.
fn folder_of_files(program: &ScriptProgram, settings: &Settings) -> Result<TempDir> {
    let folder =
        tempfile::Builder::new().prefix("skep-script-").tempdir_in(&settings.temp_directory)?;
    for file in &program.files {
        let Some(name) = file.file_name() else { continue };
        place(file, &folder.path().join(name)).map_err(|error| {
            Error::from(error).context(format_args!("cannot add the file {}", file.display()))
        })?;
    }
    Ok(folder)
}

fn place(file: &Path, copy: &Path) -> io::Result<()> {
    // Of two files with one name, the first stays. One that is missing may be for another script,
    // and this one will say so if it needs it.
    if copy.exists() || !file.exists() {
        return Ok(());
    }
    if file.is_dir() {
        return os::link_folder(file, copy);
    }
    fs::copy(file, copy)?;
    os::make_executable(copy)
}
