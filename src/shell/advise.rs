//! `skep advise`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Arg, ArgMatches};

use super::failure::{self, Failure, ShellResult};
use super::options::{all, pair, path};
use crate::{OpenOptions, Script};

pub fn definition() -> clap::Command {
    clap::Command::new("advise")
        .about("Print SQL that lays the tables out for a workload, and change nothing")
        .args([
            path("DATABASE", "The database file, which is only read").required(true),
            path("WORKLOAD", "A script of typical queries").required(true),
            Arg::new("budget").long("budget").value_name("SIZE").help(
                "The most space to add, such as 2GB. By default, half of what the tables take",
            ),
            pair("hivevar", "Give ${hivevar:K} a value").short('d').alias("define"),
        ])
}

pub fn run(arguments: &ArgMatches) -> ShellResult {
    let path = |name| all::<PathBuf>(arguments, name).remove(0);
    let connection = OpenOptions::new().read_only(true).open(path("DATABASE"))?.connect();
    if let Some(budget) = arguments.get_one::<String>("budget") {
        connection.set("skep.advise.budget", budget)?;
    }
    for (name, value) in all::<(String, String)>(arguments, "hivevar") {
        connection.set(&format!("hivevar:{name}"), &value)?;
    }
    let file = path("WORKLOAD");
    let script = std::fs::read_to_string(&file).map_err(|error| Failure::in_file(&file, error))?;
    let advice = connection.advise(&without_dot_commands(&script));
    for warning in connection.take_warnings() {
        failure::warn(&warning);
    }
    Ok(io::stdout().write_all(advice?.as_bytes())?)
}

/// The script, with an empty line in place of each dot command.
fn without_dot_commands(script: &str) -> String {
    let mut statements = Script::new();
    let sql = |line| {
        let text = str::trim_start(str::trim_start_matches(line, '\u{feff}'));
        let is_command = statements.is_between_statements() && text.starts_with('.');
        let line = if is_command { "\n" } else { line };
        statements.push(line);
        line
    };
    script.split_inclusive('\n').map(sql).collect()
}
