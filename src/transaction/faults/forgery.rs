//! Records that contradict each other behind true checksums, as a stranger's file may have.

use std::sync::Arc;

use super::super::{Intent, OpenMode, StatementRequest, Transactor, Warehouse};
use crate::api::Database;
use crate::base::error::{ErrorKind, Result};
use crate::catalog::{Change, Partition, Skew, Snapshot, SortColumn, Table, TableKind};
use crate::sql::TableName;
use crate::types::{DataType, Scalar};

const SETUP: &str = "CREATE TABLE f PARTITIONED BY (p) AS SELECT 1 AS k, 'x' AS note, 2 AS p;
    CREATE TABLE d AS SELECT 1 AS id, 'a' AS name;
    CREATE MATERIALIZED VIEW m TBLPROPERTIES ('layout' = 'indexed') \
        AS SELECT k, name FROM f JOIN d ON k = id";

fn table(snapshot: &Snapshot, name: &str) -> Arc<Table> {
    snapshot.table(&TableName { database: "default".into(), name: name.into() }).unwrap().unwrap()
}

/// Commits a change that no statement would make, and gives the problems that a check then finds.
fn problems_after(forge: impl Fn(&Snapshot) -> Change) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("forged.skep");
    Database::open(&path)?.connect().execute_batch(SETUP)?;
    let request = StatementRequest {
        sql: "".into(),
        settings: Arc::default(),
        cancel: Default::default(),
        report: Arc::default(),
    };
    Transactor::new(Warehouse::open(&path, OpenMode::ReadWrite)?, OpenMode::ReadWrite).run(
        &request,
        crate::transaction::NO_UPKEEP,
        |attempt| {
            attempt.lock(Intent::ChangeTable(&table(attempt.snapshot(), "f").name))?;
            attempt.record(forge(attempt.snapshot()));
            Ok(())
        },
    )?;
    Ok(Database::open(&path)?.check()?.problems.join("; "))
}

#[test]
fn a_definition_that_contradicts_itself_is_never_stored() {
    type Spoil = fn(&mut Table);
    let cases: [(&str, Spoil, &str); 7] = [
        (
            "f",
            |table| (table.columns, table.partition_columns) = Default::default(),
            "it has no columns",
        ),
        ("f", |table| table.columns[1].id = table.columns[0].id, "have one id"),
        (
            "f",
            |table| table.layout.sorted_by.push(SortColumn { column: 99, descending: false }),
            "its layout names",
        ),
        (
            "f",
            |table| {
                table.skew = Some(Skew { columns: vec![0], values: vec![vec![Scalar::text("a")]] })
            },
            "its skewed values",
        ),
        (
            "m",
            |view| view.partition_columns[0].id = view.star().unwrap().members[1].columns[0].0,
            "its star",
        ),
        (
            "m",
            |view| view.columns.iter_mut().for_each(|column| column.data_type = DataType::Date),
            "its star",
        ),
        (
            "m",
            |view| {
                let TableKind::MaterializedView(view) = &mut view.kind else { unreachable!() };
                view.star.as_mut().unwrap().fact_partition = vec![7];
            },
            "its star",
        ),
    ];
    for (name, spoil, expected) in cases {
        let error = problems_after(|snapshot| {
            let mut spoilt = Arc::unwrap_or_clone(table(snapshot, name));
            spoil(&mut spoilt);
            Change::AlterTable(Arc::new(spoilt))
        })
        .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Internal && error.message().contains(expected),
            "{expected}: {error}"
        );
    }
}

#[test]
fn a_check_finds_a_partition_key_of_the_wrong_type() {
    let with_key = |key: Scalar| {
        problems_after(|snapshot| {
            let key = vec![key.clone()];
            let partition = Partition {
                key,
                layout: Default::default(),
                runs: Vec::new(),
                location: None,
                undeclared_columns: Vec::new(),
                picked: Default::default(),
            };
            Change::Append { table: table(snapshot, "f"), partition }
        })
    };
    assert_eq!(with_key(Scalar::Int(3)).unwrap(), "");
    assert!(
        with_key(Scalar::text("three")).unwrap().contains("does not fit the partition columns")
    );
}

#[test]
fn a_check_finds_a_link_past_the_end_of_its_dimension() {
    let problems = problems_after(|snapshot| {
        let (copy, rows) = snapshot.dimension(&table(snapshot, "m"), 1).unwrap().unwrap();
        Change::Overwrite {
            table: copy,
            partition: Partition { runs: Vec::new(), ..Partition::clone(&rows) },
        }
    });
    assert!(problems.unwrap().contains("links to none of its dimension"));
}
