//! Replays every script under `tests/sql`, under each of the settings that must never change an
//! answer.

use crate::common::{SKEP, command};

/// Gives what was written to standard error.
fn replay(options: &[&str]) -> String {
    let output = command(SKEP).args(["test", "tests/sql"]).args(options).output().unwrap();
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "skep test tests/sql {}\n{stdout}{stderr}", options.join(" "));
    stderr.into_owned()
}

macro_rules! replays {
    ($($name:ident: $options:expr,)*) => {$(
        #[test]
        fn $name() {
            replay(&$options);
        }
    )*};
}

replays! {
    by_default: [],
    with_shuffle_joins: ["--set", "join_strategy=shuffle"],
    with_map_joins: ["--set", "join_strategy=map"],
    with_bucket_map_joins: ["--set", "join_strategy=bucket_map"],
    with_sort_merge_bucket_joins: ["--set", "join_strategy=sort_merge_bucket"],
    with_skew_joins: ["--set", "join_strategy=skew"],
    with_forced_spilling: ["--set", "force_spill=true"],
    on_one_thread: ["--set", "threads=1"],
    without_the_optimizer: ["--set", "skep.optimizer.disabled=all"],
}

/// The scripts that need state which a reopening would lose. Every other one must be reopened to
/// its end.
const REOPENED_IN_PART: &[&str] = &[
    "tests/sql/files/round_trips.slt",
    "tests/sql/jobs/functions.slt",
    "tests/sql/keys/races.slt",
    "tests/sql/keys/unique.slt",
    "tests/sql/statements/objects.slt",
    "tests/sql/statements/spark.slt",
    "tests/sql/transactions/conflicts.slt",
    "tests/sql/transactions/explicit_locks.slt",
    "tests/sql/transactions/snapshots.slt",
    "tests/sql/views/dimensions.slt",
    "tests/sql/views/maintenance.slt",
    "tests/sql/views/races.slt",
    "tests/sql/views/refusals.slt",
    "tests/sql/views/rewriting.slt",
];

#[test]
fn on_a_file_that_is_reopened() {
    let warnings = replay(&["--reopen"]);
    let stops = warnings.lines().filter(|line| line.contains("--reopen stops here"));
    // A line reads `Warning: FILE:LINE: ...`.
    let files: Vec<_> = stops.map(|line| line.split(':').nth(1).unwrap().trim()).collect();
    let files: Vec<_> = files.into_iter().map(|file| file.replace('\\', "/")).collect();
    assert_eq!(files, REOPENED_IN_PART, "{warnings}");
}
