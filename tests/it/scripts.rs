//! Replays every script under `tests/sql`, under each of the settings that must never change an answer.

use std::process::Command;

use crate::common::SKEP;

fn replay(options: &[&str]) {
    let output = Command::new(SKEP).args(["test", "tests/sql"]).args(options).output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "skep test tests/sql {}\n{stdout}{stderr}", options.join(" "));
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
    on_a_file_that_is_reopened: ["--reopen"],
}
