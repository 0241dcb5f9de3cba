//! `skep hive`: Hive's own command line, so that a scheduler's line runs as it is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches};

use super::options::{Chatter, ScriptInput, ShellOptions, all, file, flag};

/// The options that Hive takes with one dash as well as with two.
const ONE_DASH_OPTIONS: [&str; 8] =
    ["database", "define", "help", "hiveconf", "hivevar", "service", "silent", "verbose"];

/// The arguments for Hive's command line, if that is what was asked for: by `skep hive`, or by a
/// program that is called `hive`.
pub fn arguments_of(command_line: &[OsString]) -> Option<&[OsString]> {
    match command_line {
        [program, rest @ ..] if Path::new(program).file_stem().is_some_and(|it| it == "hive") => {
            Some(rest)
        }
        [_, command, rest @ ..] if command == "hive" => Some(rest),
        _ => None,
    }
}

pub fn definition() -> clap::Command {
    let pair = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name("K=V").action(ArgAction::Append).help(help)
    };
    let statements = Arg::new("e").short('e').value_name("SQL").allow_hyphen_values(true);
    clap::Command::new("hive")
        .about("Take Hive's command line, give Hive's answers, and allow scripts")
        .after_help(
            "The database is $SKEP_DATABASE, or else ./warehouse.skep. $SKEP_EMULATE and \
             $SKEP_FS_ROOT give the settings emulate and fs_root.",
        )
        .no_binary_name(true)
        .disable_help_flag(true)
        .args([
            statements.action(ArgAction::Append).help("Run these statements"),
            file("f", 'f', "Run the statements in this file"),
            file("i", 'i', "Run this file first, in place of .hiverc"),
            pair("hivevar", "Give ${hivevar:K} a value").short('d').visible_alias("define"),
            pair("hiveconf", "Set a setting, or give ${hiveconf:K} a value"),
            Arg::new("database").long("database").value_name("NAME").help("USE this database"),
            flag("silent", "Print no warnings").short('S').overrides_with("silent"),
            flag("verbose", "Print each statement before it runs").short('v'),
            Arg::new("service").long("service").value_parser(["cli"]).hide(true),
            Arg::new("help")
                .long("help")
                .short('H')
                .short_alias('h')
                .action(ArgAction::Help)
                .help("Print help"),
        ])
}

/// Gives the options that were written with one dash their second.
pub fn with_two_dashes(arguments: &[OsString]) -> Vec<OsString> {
    let mut corrected: Vec<OsString> = Vec::new();
    for argument in arguments {
        let is_value = corrected.last().is_some_and(|last| last == "-e");
        let option =
            argument.to_str().and_then(|text| text.strip_prefix('-')).filter(|_| !is_value);
        let is_long = |option: &&str| {
            ONE_DASH_OPTIONS.contains(&option.split('=').next().unwrap_or_default())
        };
        corrected
            .push(option.filter(is_long).map_or(argument.clone(), |it| format!("--{it}").into()));
    }
    corrected
}

pub fn shell_options(matches: &ArgMatches) -> ShellOptions {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut settings = vec![("emulate".into(), variable("SKEP_EMULATE").unwrap_or("hive4".into()))];
    settings.extend(variable("SKEP_FS_ROOT").map(|root| ("fs_root".into(), root)));
    for namespace in ["hiveconf", "hivevar"] {
        for pair in all::<String>(matches, namespace) {
            // As in Hive, a name alone is set to true.
            let (key, value) = pair.split_once('=').unwrap_or((&pair, "true"));
            settings.push((format!("{namespace}:{key}"), value.into()));
        }
    }

    let mut inputs = super::options::inputs(matches, &["e"]);
    if !matches.contains_id("i") {
        inputs.splice(..0, startup_files().map(ScriptInput::File));
    }
    if let Some(name) = matches.get_one::<String>("database") {
        inputs.insert(
            0,
            ScriptInput::Text(format!("USE {}", crate::quote_name(&name.to_lowercase()))),
        );
    }
    let database = std::env::var_os("SKEP_DATABASE").filter(|path| !path.is_empty());
    ShellOptions {
        database: Some(database.map_or("warehouse.skep".into(), PathBuf::from)),
        inputs,
        settings,
        read_only: false,
        file_access: true,
        allows_scripts: true,
        format: None,
        keep_going: false,
        chatter: Chatter {
            warnings: !matches.get_flag("silent"),
            statements: matches.get_flag("verbose"),
        },
    }
}

/// The files called `.hiverc` that Hive would run first.
fn startup_files() -> impl Iterator<Item = PathBuf> {
    let folders = [std::env::var_os("HIVE_CONF_DIR").map(PathBuf::from), std::env::home_dir()];
    folders.into_iter().flatten().map(|folder| folder.join(".hiverc")).filter(|file| file.is_file())
}
