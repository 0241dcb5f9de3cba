//! What the shell is asked to do, and the arguments that its command lines share.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, value_parser};

use super::formats::OutputFormat;

pub struct ShellOptions {
    /// `None` is in memory.
    pub database: Option<PathBuf>,
    /// In the order that they run.
    pub inputs: Vec<ScriptInput>,
    /// What to set on every connection.
    pub settings: Vec<(String, String)>,
    pub read_only: bool,
    pub file_access: bool,
    pub allows_scripts: bool,
    pub format: Option<OutputFormat>,
    pub keep_going: bool,
    pub chatter: Chatter,
}

/// What is printed besides results and errors.
pub struct Chatter {
    pub warnings: bool,
    pub statements: bool,
}

pub enum ScriptInput {
    Text(String),
    File(PathBuf),
    Standard,
}

pub fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

pub fn path(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).value_parser(value_parser!(PathBuf)).help(help)
}

/// An option that takes `K=V`, and may be repeated.
pub fn pair(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .value_name("K=V")
        .value_parser(key_and_value)
        .action(ArgAction::Append)
        .help(help)
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        None => Err("it has no '='"),
        Some((key, _)) if key.trim().is_empty() => Err("it has no name before the '='"),
        Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
    }
}

/// An option that names a script, and may be repeated.
pub fn file(name: &'static str, letter: char, help: &'static str) -> Arg {
    path(name, help).short(letter).value_name("FILE").action(ArgAction::Append)
}

/// What to run: the `-i` files, and then the SQL and the `-f` files in the order that they were
/// given, or standard input if there are none. `with_sql` names the arguments that hold SQL.
pub fn inputs(matches: &ArgMatches, with_sql: &[&str]) -> Vec<ScriptInput> {
    let places = |name| matches.indices_of(name).into_iter().flatten();
    let mut scripts = Vec::new();
    for &name in with_sql {
        scripts.extend(places(name).zip(all(matches, name).into_iter().map(ScriptInput::Text)));
    }
    scripts.extend(places("f").zip(all(matches, "f").into_iter().map(ScriptInput::File)));
    scripts.sort_by_key(|(place, _)| *place);
    if scripts.is_empty() {
        scripts.push((0, ScriptInput::Standard));
    }
    let first = all(matches, "i").into_iter().map(ScriptInput::File);
    first.chain(scripts.into_iter().map(|(_, input)| input)).collect()
}

/// Every value that was given for the argument.
pub fn all<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> Vec<T> {
    matches.get_many(name).into_iter().flatten().cloned().collect()
}
