//! `skep hive`, and the program under the name `hive`.

use std::path::Path;
use std::process::{Command, Output};

use crate::common::SKEP;

/// Runs in `folder`, which is the home folder too, so that no `.hiverc` of the user's is read.
fn run(program: &Path, folder: &Path, variables: &[(&str, &str)], arguments: &[&str]) -> Output {
    let mut command = Command::new(program);
    for name in ["SKEP_DATABASE", "SKEP_EMULATE", "SKEP_FS_ROOT", "HIVE_CONF_DIR"] {
        command.env_remove(name);
    }
    command.env("HOME", folder).envs(variables.iter().copied());
    command.current_dir(folder).args(arguments).output().unwrap()
}

/// The exit status, standard output and standard error.
fn hive(folder: &Path, variables: &[(&str, &str)], arguments: &[&str]) -> (i32, String, String) {
    let output = run(SKEP.as_ref(), folder, variables, &[&["hive"], arguments].concat());
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn printed(text: &str) -> (i32, String, String) {
    (0, text.into(), String::new())
}

#[test]
fn a_schedulers_line_runs_on_the_warehouse_in_the_current_folder() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("init.hql"), "SET hivevar:b=2").unwrap();
    std::fs::write(
        folder.join("job.hql"),
        "SELECT current_database(), ${a}, ${b}, ${c}, ${hiveconf:Day};",
    )
    .unwrap();
    assert_eq!(hive(folder, &[], &["-e", "CREATE DATABASE sales"]), printed(""));
    assert!(folder.join("warehouse.skep").is_file());
    let line = "-S -hivevar a=1 -i init.hql -d c=3 --hiveconf Day=4 -database Sales -f job.hql";
    assert_eq!(
        hive(folder, &[], &line.split(' ').collect::<Vec<_>>()),
        printed("sales\t1\t2\t3\t4\n")
    );
    assert_eq!(
        hive(folder, &[("SKEP_DATABASE", "other.skep")], &["-e", "SHOW DATABASES"]),
        printed("default\n")
    );
}

#[test]
fn it_starts_as_hive4_with_scripts_and_the_environment_or_hiverc_can_say_more() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let sql = "SET emulate; SELECT TRANSFORM (1) USING 'cat' AS n; !echo done;";
    assert_eq!(hive(folder, &[], &["-e", sql]), printed("emulate=hive4\n1\ndone\n"));
    let variables = [("SKEP_EMULATE", "hive2"), ("SKEP_FS_ROOT", "cluster")];
    assert_eq!(
        hive(folder, &variables, &["-e", "RESET; SET emulate; dfs -mkdir /in"]),
        printed("emulate=hive2\n")
    );
    assert!(folder.join("cluster/in").is_dir());
    std::fs::write(folder.join(".hiverc"), "CREATE TEMPORARY MACRO one() 1;").unwrap();
    assert_eq!(hive(folder, &[], &["-v", "-e", "SELECT one()"]).1.lines().last(), Some("1"));
}

#[test]
fn silence_hides_warnings_but_not_errors() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert!(hive(folder, &[], &["-e", "DROP TABLE gone"]).2.starts_with("Warning: "));
    assert_eq!(hive(folder, &[], &["-S", "-e", "DROP TABLE gone"]), printed(""));
    let (status, output, errors) = hive(folder, &[], &["-S", "-e", "SELECT x; SELECT 1"]);
    assert_eq!((status, &*output, &errors[..7]), (1, "", "Error: "));
    let going_on =
        hive(folder, &[], &["-hiveconf", "hive.cli.errors.ignore", "-e", "SELECT x; SELECT 1"]);
    assert_eq!((going_on.0, &*going_on.1), (1, "1\n"));
}

#[test]
fn a_link_called_hive_needs_no_word_changed() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("hive");
    std::os::unix::fs::symlink(SKEP, &link).unwrap();
    let output = run(&link, folder.path(), &[], &["-v", "-e", "SELECT CAST(300 AS TINYINT)"]);
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "SELECT CAST(300 AS TINYINT)\n44\n");
}
