//! The command line's arguments.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, value_parser};

use super::formats::Format;
use super::{Failure, Outcome};

pub enum Command {
    Shell(Options),
    Check(PathBuf),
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
    let flag = |name: &'static str, help: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    let path = |name: &'static str, help: &'static str| Arg::new(name).value_parser(value_parser!(PathBuf)).help(help);
    let file = |name, letter, help| path(name, help).short(letter).value_name("FILE").action(ArgAction::Append);
    let pair = |name: &'static str, help: &'static str| {
        let split = |text: &str| text.split_once('=').map(|(k, v)| (k.to_owned(), v.to_owned())).ok_or("it has no '='");
        Arg::new(name).long(name).value_name("K=V").value_parser(split).action(ArgAction::Append).help(help)
    };
    let check = clap::Command::new("check").about("Verify every checksum and invariant of a database");
    let test = clap::Command::new("test").about("Run sqllogictest files, each on a database of its own").args([
        path("FILES", "The files, or folders of .slt files").required(true).num_args(1..),
        path("fixture", "Start each file on a private copy of this database").long("fixture").value_name("DATABASE"),
        pair("set", "Run under this setting, and skip the records that show plans"),
        flag("reopen", "Use a database file, reopen it between records, and check it at the end"),
        flag("bless", "Write the actual results into the files").conflicts_with("set"),
    ]);
    clap::Command::new("skep")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help("With no SQL, statements are read from standard input. On a terminal, .help lists more commands.")
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
        .subcommands([check.arg(path("DATABASE", "The database file").required(true)), test])
        .args([
            path("DATABASE", "The database file, created if missing. Without one, or with :memory:, it is in memory"),
            Arg::new("SQL").help("Statements to run"),
            Arg::new("e")
                .short('e')
                .value_name("SQL")
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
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

pub fn parse() -> Outcome<Command> {
    let matches = definition().try_get_matches().map_err(|error| match error.use_stderr() {
        true => Failure::Usage(error.to_string().trim_start_matches("error: ").trim_end().to_owned()),
        false => error.print().map_or_else(Failure::from, |()| Failure::Quit),
    })?;
    Ok(match matches.subcommand() {
        Some(("check", matches)) => Command::Check(all(matches, "DATABASE").remove(0)),
        Some((_, matches)) => Command::Test(TestOptions {
            paths: all(matches, "FILES"),
            fixture: all(matches, "fixture").pop(),
            settings: all(matches, "set"),
            reopen: matches.get_flag("reopen"),
            bless: matches.get_flag("bless"),
        }),
        None => Command::Shell(shell_options(&matches)),
    })
}

fn shell_options(matches: &ArgMatches) -> Options {
    let places = |name| matches.indices_of(name).into_iter().flatten();
    let texts =
        ["SQL", "e"].into_iter().flat_map(|name| places(name).zip(all(matches, name).into_iter().map(Input::Text)));
    let mut scripts: Vec<_> = texts.chain(places("f").zip(all(matches, "f").into_iter().map(Input::File))).collect();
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
