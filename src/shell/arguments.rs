//! The command line's arguments.
//!
//! Invariant: a command line that cannot have meant what it says is an error, never a success that ran nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, value_parser};

use super::failure::{Failure, Outcome};
use super::formats::Format;

/// The options that Hive also takes with one dash.
const HIVE_OPTIONS: [&str; 3] = ["hiveconf", "hivevar", "define"];

/// The endings of scripts' names, and the words that scripts begin with. A new database is not named like that.
const SCRIPT_EXTENSIONS: [&str; 5] = ["sql", "hql", "hiveql", "q", "slt"];
const STATEMENT_KEYWORDS: &str = "alter analyze begin copy create delete desc describe drop explain export from import \
    insert load merge msck select set show source summarize truncate update use vacuum values with";

pub enum Command {
    Shell(Options),
    Check(PathBuf),
    Salvage { damaged: PathBuf, new: PathBuf },
    Test(TestOptions),
}

pub struct Options {
    /// `None` is in memory.
    pub database: Option<PathBuf>,
    /// In the order that they run.
    pub inputs: Vec<Input>,
    /// What to set on every connection.
    pub settings: Vec<(String, String)>,
    pub read_only: bool,
    pub file_access: bool,
    pub format: Option<Format>,
    pub keep_going: bool,
}

pub enum Input {
    Text(String),
    File(PathBuf),
    Standard,
}

pub struct TestOptions {
    pub paths: Vec<PathBuf>,
    pub fixture: Option<PathBuf>,
    pub settings: Vec<(String, String)>,
    pub reopen: bool,
    pub bless: bool,
}

fn definition() -> clap::Command {
    let flag = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
    };
    let path = |name: &'static str, help: &'static str| {
        Arg::new(name).value_parser(value_parser!(PathBuf)).help(help)
    };
    let file = |name, letter, help| {
        path(name, help).short(letter).value_name("FILE").action(ArgAction::Append)
    };
    let pair = |name: &'static str, help: &'static str| {
        Arg::new(name)
            .long(name)
            .value_name("K=V")
            .value_parser(key_and_value)
            .action(ArgAction::Append)
            .help(help)
    };
    let check =
        clap::Command::new("check").about("Verify every checksum and invariant of a database");
    let salvage = clap::Command::new("salvage")
        .about("Copy all that can be read of a damaged database into a new one")
        .args([
            path("DAMAGED", "The damaged file, which is only read").required(true),
            path("NEW", "The file to create").required(true),
        ]);
    let test = clap::Command::new("test")
        .about("Run sqllogictest files, each on a database of its own")
        .args([
            path("FILES", "The files, or folders of .slt files").required(true).num_args(1..),
            path("fixture", "Start each file on a private copy of this database")
                .long("fixture")
                .value_name("DATABASE"),
            pair("set", "Run under this setting, and skip the records that show plans"),
            flag(
                "reopen",
                "Use a database file, reopen it between records, and check it at the end",
            ),
            flag("bless", "Write the actual results into the files").conflicts_with("set"),
        ]);
    clap::Command::new("skep")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help("With no SQL, statements are read from standard input. On a terminal, .help lists more commands.")
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
        .subcommands([check.arg(path("DATABASE", "The database file").required(true)), salvage, test])
        .args([
            path("DATABASE", "The database file, created if missing. Without one, or with :memory:, it is in memory"),
            Arg::new("SQL").value_parser(statements).help("Statements to run"),
            Arg::new("e")
                .short('e')
                .value_name("SQL")
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
                .value_parser(statements)
                .help("Run these statements"),
            file("f", 'f', "Run the statements in this file"),
            file("i", 'i', "Run this file before anything else"),
            pair("hivevar", "Give ${hivevar:K} a value").short('d').alias("define"),
            pair("hiveconf", "Set a setting, or give ${hiveconf:K} a value"),
            flag("readonly", "Never write to the database"),
            flag("no-file-access", "Refuse SQL and dot commands that name files"),
            Arg::new("format")
                .long("format")
                .value_name("FORMAT")
                .value_parser(PossibleValuesParser::new(Format::NAMES.map(|(name, _)| name)))
                .help("How to print results: by default table on a terminal, otherwise tsv"),
            flag("continue", "Go on after an error. The exit status is still 1"),
        ])
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        None => Err("it has no '='"),
        Some((key, _)) if key.trim().is_empty() => Err("it has no name before the '='"),
        Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
    }
}

/// Refuses what an unset variable leaves: nothing, or the next option, which SQL would take for a comment.
fn statements(text: &str) -> Result<String, &'static str> {
    let mut script = skep::Script::new();
    if script.push(text).is_empty() && script.finish().is_none() {
        return Err("it has no statement");
    }
    Ok(text.to_owned())
}

/// Gives Hive's one-dash options their second dash. Any other long option with one dash would be read as a letter and
/// its value, and is refused.
fn with_two_dashes(arguments: impl Iterator<Item = OsString>) -> Outcome<Vec<OsString>> {
    let definition = definition();
    let is_long_option = |name: &str| {
        name == "help" || definition.get_arguments().any(|it| it.get_long() == Some(name))
    };
    let mut corrected: Vec<OsString> = Vec::new();
    for argument in arguments {
        let is_value = corrected.last().is_some_and(|last| last == "-e")
            || corrected.iter().any(|it| it == "--");
        let option = argument
            .to_str()
            .filter(|_| !is_value)
            .and_then(|text| text.strip_prefix('-'))
            .unwrap_or_default();
        let name = option.split_once('=').map_or(option, |(name, _)| name);
        if HIVE_OPTIONS.contains(&name) {
            corrected.push(format!("--{option}").into());
        } else if is_long_option(name) {
            return Err(Failure::Usage(format!("there is no option -{name}; write --{name}")));
        } else {
            corrected.push(argument);
        }
    }
    Ok(corrected)
}

/// Prints the help or the version if the command line asks for that and nothing else.
fn answer(error: &clap::Error, arguments: &[OsString]) -> Failure {
    if error.use_stderr() {
        return Failure::Usage(
            error.to_string().trim_start_matches("error: ").trim_end().to_owned(),
        );
    }
    let is_request =
        |argument: &OsString| ["-h", "--help", "-V", "--version"].iter().any(|it| argument == it);
    let is_alone = match arguments {
        [_, only] => is_request(only),
        [_, command, only] => definition().find_subcommand(command).is_some() && is_request(only),
        _ => false,
    };
    if !is_alone {
        let message = "nothing was run: an argument was read as -h, --help, -V or --version, which must stand alone";
        return Failure::Usage(format!("{message}\n\nFor more information, try 'skep --help'."));
    }
    error.print().map_or_else(Failure::from, |()| Failure::Quit)
}

/// SQL or a script in the database's place would become the name of a new file, and never run.
fn refuse_misplaced_script(database: &Path) -> Outcome {
    let is_named_as_database = database.extension().is_some_and(|extension| extension == "skep");
    if is_named_as_database || database.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(());
    }
    let text = database.to_string_lossy().to_lowercase();
    let first_word = text.split_whitespace().next().unwrap_or_default();
    let is_sql = text.contains(char::is_whitespace)
        && STATEMENT_KEYWORDS.split(' ').any(|word| word == first_word);
    let (noun, option) = if is_sql || text.trim_end().ends_with(';') || text.contains('\n') {
        ("SQL", "-e")
    } else if text
        .rsplit_once('.')
        .is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension))
    {
        ("a script", "-f")
    } else {
        return Ok(());
    };
    let name = database.display();
    Err(Failure::Message(format!(
        "'{name}' is in the database's place, but looks like {noun}; put {option} before it, or name the database NAME.skep"
    )))
}

pub fn parse() -> Outcome<Command> {
    let arguments = with_two_dashes(std::env::args_os())?;
    let matches = definition()
        .try_get_matches_from(&arguments)
        .map_err(|error| answer(&error, &arguments))?;
    Ok(match matches.subcommand() {
        Some(("check", matches)) => Command::Check(all(matches, "DATABASE").remove(0)),
        Some(("salvage", matches)) => Command::Salvage {
            damaged: all(matches, "DAMAGED").remove(0),
            new: all(matches, "NEW").remove(0),
        },
        Some((_, matches)) => Command::Test(TestOptions {
            paths: all(matches, "FILES"),
            fixture: all(matches, "fixture").pop(),
            settings: all(matches, "set"),
            reopen: matches.get_flag("reopen"),
            bless: matches.get_flag("bless"),
        }),
        None => {
            let options = shell_options(&matches);
            options.database.as_deref().map_or(Ok(()), refuse_misplaced_script)?;
            Command::Shell(options)
        }
    })
}

fn shell_options(matches: &ArgMatches) -> Options {
    let places = |name| matches.indices_of(name).into_iter().flatten();
    let texts = ["SQL", "e"]
        .into_iter()
        .flat_map(|name| places(name).zip(all(matches, name).into_iter().map(Input::Text)));
    let mut scripts: Vec<_> =
        texts.chain(places("f").zip(all(matches, "f").into_iter().map(Input::File))).collect();
    scripts.sort_by_key(|(place, _)| *place);
    if scripts.is_empty() {
        scripts.push((0, Input::Standard));
    }
    let first = all(matches, "i").into_iter().map(Input::File);
    let settings = ["hiveconf", "hivevar"].into_iter().flat_map(|namespace| {
        let pairs: Vec<(String, String)> = all(matches, namespace);
        pairs.into_iter().map(move |(key, value)| (format!("{namespace}:{key}"), value))
    });
    Options {
        database: all(matches, "DATABASE").pop(),
        inputs: first.chain(scripts.into_iter().map(|(_, input)| input)).collect(),
        settings: settings.collect(),
        read_only: matches.get_flag("readonly"),
        file_access: !matches.get_flag("no-file-access"),
        format: matches.get_one::<String>("format").and_then(|name| Format::named(name)),
        keep_going: matches.get_flag("continue"),
    }
}

fn all<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> Vec<T> {
    matches.get_many(name).into_iter().flatten().cloned().collect()
}
