//! The command line's arguments.
//!
//! Invariant: a command line that cannot have meant what it says is an error, never a success that
//! ran nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches};

use super::failure::{Failure, ShellResult};
use super::formats::OutputFormat;
use super::options::{Chatter, ShellOptions, all, file, flag, inputs, pair, path};
use super::{advise, hive};

/// The options that Hive also takes with one dash.
const HIVE_OPTIONS: [&str; 3] = ["hiveconf", "hivevar", "define"];

/// A database's name that has one of these extensions, or begins with one of these words, is likely
/// a misplaced script.
const SCRIPT_EXTENSIONS: [&str; 5] = ["sql", "hql", "hiveql", "q", "slt"];
const STATEMENT_KEYWORDS: &str = "alter analyze begin copy create delete desc describe drop \
    explain export from import insert load merge msck select set show source summarize truncate \
    update use vacuum values with";

pub enum Command {
    Shell(ShellOptions),
    Advise(ArgMatches),
    Check(PathBuf),
    Salvage {
        damaged: PathBuf,
        new: PathBuf,
    },
    #[cfg(feature = "server")]
    Serve(ArgMatches),
    Test(TestOptions),
}

pub struct TestOptions {
    pub paths: Vec<PathBuf>,
    pub fixture: Option<PathBuf>,
    pub settings: Vec<(String, String)>,
    pub reopen: bool,
    pub bless: bool,
    pub allows_scripts: bool,
}

fn subcommands() -> Vec<clap::Command> {
    let check = clap::Command::new("check")
        .about("Verify every checksum and invariant of a database")
        .arg(path("DATABASE", "The database file").required(true));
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
            flag("allow-scripts", "Let TRANSFORM start programs"),
            flag("bless", "Write the actual results into the files").conflicts_with("set"),
        ]);
    vec![
        advise::definition(),
        check,
        hive::definition(),
        salvage,
        #[cfg(feature = "server")]
        super::serve::definition(),
        test,
    ]
}

fn definition() -> clap::Command {
    clap::Command::new("skep")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(
            "With no SQL, statements are read from standard input. On a terminal, .help \
            lists more commands.",
        )
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
        .subcommands(subcommands())
        .args([
            path(
                "DATABASE",
                "The database file, created if missing. Without one, or with :memory:, it is in \
                 memory. A file such as data.csv or data.parquet is opened as a table",
            ),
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
            flag("allow-scripts", "Let TRANSFORM and !command start programs")
                .conflicts_with("no-file-access"),
            Arg::new("format")
                .long("format")
                .value_name("FORMAT")
                .value_parser(PossibleValuesParser::new(OutputFormat::NAMES.map(|(name, _)| name)))
                .help("How to print results: by default table on a terminal, otherwise tsv"),
            flag("continue", "Go on after an error. The exit status is still 1"),
        ])
}

/// Refuses SQL with no statement in it. That is what an unset shell variable leaves: nothing, or
/// the next option, which SQL would take for a comment.
fn statements(text: &str) -> Result<String, &'static str> {
    let mut script = crate::Script::new();
    if script.push(text).is_empty() && script.finish().is_none() {
        return Err("it has no statement");
    }
    Ok(text.to_owned())
}

/// Gives Hive's one-dash options their second dash. Any other long option with one dash would be
/// read as a letter and its value, and is refused.
fn with_two_dashes(arguments: impl Iterator<Item = OsString>) -> ShellResult<Vec<OsString>> {
    let definition = definition();
    let is_long_option = |name: &str| {
        name == "help" || definition.get_arguments().any(|it| it.get_long() == Some(name))
    };
    let mut corrected: Vec<OsString> = Vec::new();
    for argument in arguments {
        // What follows `-e` or `--` is not an option, whatever it looks like.
        let is_value = corrected.last().is_some_and(|last| last == "-e")
            || corrected.iter().any(|it| it == "--");
        let option = match argument.to_str() {
            Some(text) if !is_value => text.strip_prefix('-').unwrap_or_default(),
            _ => "",
        };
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

/// Turns what clap stopped at into a failure. A request for the help or the version is answered
/// only if the command line has nothing else.
fn usage_failure(error: &clap::Error, arguments: &[OsString]) -> Failure {
    if error.use_stderr() {
        return Failure::Usage(
            error.to_string().trim_start_matches("error: ").trim_end().to_owned(),
        );
    }
    let is_request = |argument: &OsString| {
        ["-h", "-H", "--help", "-V", "--version"].iter().any(|it| argument == it)
    };
    let is_alone = match arguments {
        [_, only] => is_request(only),
        [_, command, only] => definition().find_subcommand(command).is_some() && is_request(only),
        _ => false,
    };
    if !is_alone {
        let message = "nothing was run: an argument was read as -h, --help, -V or --version, \
            which must stand alone";
        return Failure::Usage(format!("{message}\n\nFor more information, try 'skep --help'."));
    }
    error.print().map_or_else(Failure::from, |()| Failure::Quit)
}

/// SQL or a script in the database's place would become the name of a new file, and never run.
fn refuse_misplaced_script(database: &Path) -> ShellResult {
    let is_named_as_database = database.extension().is_some_and(|extension| extension == "skep");
    if is_named_as_database || database.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(());
    }
    let text = database.to_string_lossy().to_lowercase();
    let first_word = text.split_whitespace().next().unwrap_or_default();
    let is_sql = text.contains(char::is_whitespace)
        && STATEMENT_KEYWORDS.split(' ').any(|word| word == first_word);
    let is_script =
        text.rsplit_once('.').is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension));
    let (noun, option) = if is_sql || text.trim_end().ends_with(';') || text.contains('\n') {
        ("SQL", "-e")
    } else if is_script {
        ("a script", "-f")
    } else {
        return Ok(());
    };
    let name = database.display();
    Err(Failure::Message(format!(
        "'{name}' is in the database's place, but looks like {noun}; put {option} before it, or \
         name the database NAME.skep"
    )))
}

pub fn parse(command_line: Vec<OsString>) -> ShellResult<Command> {
    if let Some(arguments) = hive::arguments_of(&command_line) {
        let matches = hive::definition().try_get_matches_from(hive::with_two_dashes(arguments));
        let alone = [&command_line[..1], arguments].concat();
        let matches = matches.map_err(|error| usage_failure(&error, &alone))?;
        return Ok(Command::Shell(hive::shell_options(&matches)));
    }
    let arguments = with_two_dashes(command_line.into_iter())?;
    let matches = definition()
        .try_get_matches_from(&arguments)
        .map_err(|error| usage_failure(&error, &arguments))?;
    Ok(match matches.subcommand() {
        Some(("advise", matches)) => Command::Advise(matches.clone()),
        Some(("check", matches)) => Command::Check(all(matches, "DATABASE").remove(0)),
        Some(("salvage", matches)) => Command::Salvage {
            damaged: all(matches, "DAMAGED").remove(0),
            new: all(matches, "NEW").remove(0),
        },
        #[cfg(feature = "server")]
        Some(("serve", matches)) => Command::Serve(matches.clone()),
        Some((_, matches)) => Command::Test(TestOptions {
            paths: all(matches, "FILES"),
            fixture: all(matches, "fixture").pop(),
            settings: all(matches, "set"),
            reopen: matches.get_flag("reopen"),
            bless: matches.get_flag("bless"),
            allows_scripts: matches.get_flag("allow-scripts"),
        }),
        None => {
            let options = shell_options(&matches);
            if let Some(database) = &options.database {
                refuse_misplaced_script(database)?;
            }
            Command::Shell(options)
        }
    })
}

fn shell_options(matches: &ArgMatches) -> ShellOptions {
    let settings = ["hiveconf", "hivevar"].into_iter().flat_map(|namespace| {
        let pairs: Vec<(String, String)> = all(matches, namespace);
        pairs.into_iter().map(move |(key, value)| (format!("{namespace}:{key}"), value))
    });
    ShellOptions {
        database: all(matches, "DATABASE").pop(),
        inputs: inputs(matches, &["SQL", "e"]),
        settings: settings.collect(),
        read_only: matches.get_flag("readonly"),
        file_access: !matches.get_flag("no-file-access"),
        allows_scripts: matches.get_flag("allow-scripts"),
        format: matches.get_one::<String>("format").and_then(|name| OutputFormat::named(name)),
        keep_going: matches.get_flag("continue"),
        chatter: Chatter { warnings: true, statements: false },
    }
}
