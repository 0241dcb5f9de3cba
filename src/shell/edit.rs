//! `.edit`: a statement in the person's own editor.

use std::fs;
use std::path::Path;

use super::failure::{Failure, ShellResult};
use super::system::{DEFAULT_EDITOR, command_line_on};

/// Edits the text. `None` if it was not saved.
pub fn edit_text(text: &str) -> ShellResult<Option<String>> {
    // Many editors replace the file, so it has a folder of its own.
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("statement.sql");
    fs::write(&path, text)?;
    edit_file(&path)
}

/// Opens the file in `VISUAL` or `EDITOR`, and gives its text if it was saved.
pub fn edit_file(path: &Path) -> ShellResult<Option<String>> {
    let named =
        |variable| std::env::var(variable).ok().filter(|program| !program.trim().is_empty());
    let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or(DEFAULT_EDITOR.into());
    let state = || (fs::metadata(path).and_then(|file| file.modified()).ok(), fs::read(path).ok());
    let before = state();
    // An absolute path cannot be taken for an option.
    let status = command_line_on(&editor, &std::path::absolute(path)?).status()?;
    if !status.success() {
        return Err(Failure::Message(format!(
            "the editor {editor} failed ({status}); EDITOR names another"
        )));
    }
    if state() == before {
        return Ok(None);
    }
    fs::read_to_string(path).map(Some).map_err(|error| Failure::in_file(path, error))
}
