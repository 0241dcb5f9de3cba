//! `skep serve`: starts the server, and waits for a signal to stop it.

use std::env::VarError;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgMatches, value_parser};

use super::failure::{self, Failure, ShellResult};
use super::options::{all, flag, pair, path};
use super::{allocator, system};
use crate::server::{DEFAULT_IDLE_TIME, Password, Server, ServerOptions};
use crate::{Database, OpenOptions};

const PASSWORD_VARIABLE: &str = "SKEP_PASSWORD";

pub fn definition() -> clap::Command {
    let option = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    let file = |name: &'static str, help| path(name, help).long(name).value_name("FILE");
    clap::Command::new("serve")
        .about("Serve a database to the clients of HiveServer2")
        .after_help(
            "The password is $SKEP_PASSWORD, for any user name. Without that, one is made at \
             random and shown.",
        )
        .args([
            path("DATABASE", "The database file, created if missing, or :memory:").required(true),
            option("listen", "HOST:PORT", "Where to listen. Port 0 is any free one")
                .default_value("127.0.0.1:10000"),
            option("emulate", "ENGINE", "Whose answers each session starts by giving")
                .value_parser(PossibleValuesParser::new(["off", "hive2", "hive4", "spark"])),
            path("fs-root", "The one folder whose files clients may read and write")
                .long("fs-root")
                .value_name("DIR"),
            pair("hiveconf", "A setting that each session starts with"),
            flag("readonly", "Never write to the database"),
            flag("no-password", "Let anybody on this machine in"),
            file("tls-cert", "The certificate and its chain, in PEM").requires("tls-key"),
            file("tls-key", "The certificate's private key, in PEM").requires("tls-cert"),
            option("idle-timeout", "SECONDS", "Close a session that is silent for this long")
                .value_parser(value_parser!(u32).range(1..)),
        ])
}

pub fn run(matches: &ArgMatches) -> ShellResult {
    // A signal that comes while the server starts is acted on once it has.
    let (sender, signals) = mpsc::channel();
    system::on_signal(move |_| sender.send(()).unwrap_or_default())?;

    let mut settings: Vec<(String, String)> = all(matches, "hiveconf");
    settings.extend(all(matches, "emulate").pop().map(|engine| ("emulate".into(), engine)));
    let root_setting = settings.extract_if(.., |(name, _)| name.eq_ignore_ascii_case("fs_root"));
    let root_setting = root_setting.last().map(|(_, folder)| PathBuf::from(folder));
    let root = all(matches, "fs-root").pop().or(root_setting);

    let wants_password = !matches.get_flag("no-password");
    let given = given_password()?;
    let made = (wants_password && given.is_none()).then(Password::random_text).transpose()?;
    let idle_seconds = all::<u32>(matches, "idle-timeout").pop();
    let options = ServerOptions {
        address: all(matches, "listen").remove(0),
        password: given
            .as_deref()
            .or(made.as_deref())
            .filter(|_| wants_password)
            .map(|text| Password::new(text.as_bytes())),
        tls: all(matches, "tls-cert").pop().zip(all(matches, "tls-key").pop()),
        settings: settings.clone(),
        idle_time: idle_seconds.map_or(DEFAULT_IDLE_TIME, |it| Duration::from_secs(it.into())),
    };
    let server = Server::start(options, || open(matches, root, &settings))?;
    if let Some(password) = made {
        failure::say(&format!("The password is {password}"));
    }
    writeln!(io::stdout(), "listening on {}", server.address)?;

    let _ = signals.recv();
    server.shut_down();
    Ok(())
}

/// An empty password is what an unset variable of the caller's leaves, and is never meant.
fn given_password() -> ShellResult<Option<String>> {
    let refuse = |what| Err(Failure::Message(format!("{PASSWORD_VARIABLE} is {what}")));
    match std::env::var(PASSWORD_VARIABLE) {
        Ok(password) if password.is_empty() => refuse("empty"),
        Ok(password) => Ok(Some(password)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => refuse("not UTF-8"),
    }
}

fn open(
    matches: &ArgMatches,
    root: Option<PathBuf>,
    settings: &[(String, String)],
) -> crate::Result<Database> {
    let mut options = OpenOptions::new();
    options.read_only(matches.get_flag("readonly")).file_access(root.is_some());
    if let Some(root) = root {
        options.confine_to(root);
    }
    let path: PathBuf = all(matches, "DATABASE").remove(0);
    let database = if path == *":memory:" { options.open_in_memory() } else { options.open(path) }?;

    // A mistake in a setting stops the server now, and not each client later.
    let connection = database.connect();
    settings.iter().try_for_each(|(name, value)| connection.set(name, value))?;
    allocator::tune_for_many_threads(connection.memory_limit());
    Ok(database)
}
