//! Excel's workbooks, as people lay them out.

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};

use super::Desk;

/// Writes `x.xlsx`, whose first sheet is hidden.
fn workbook(fill: impl FnOnce(&mut Worksheet)) -> Desk {
    let mut workbook = Workbook::new();
    let notes = workbook.add_worksheet().set_name("Notes").unwrap().set_hidden(true);
    notes.write_column(0, 0, ["note", "hello"]).unwrap();
    fill(workbook.add_worksheet().set_active(true));
    let desk = Desk::new("");
    desk.write("x.xlsx", workbook.save_to_buffer().unwrap());
    desk
}

#[test]
fn a_title_is_skipped_and_merged_headings_are_joined() {
    let plain = Format::new();
    let desk = workbook(|sheet| {
        sheet.merge_range(0, 1, 0, 4, "Sales by region", &plain).unwrap();
        sheet.merge_range(2, 1, 3, 1, "Region", &plain).unwrap();
        sheet.merge_range(2, 2, 3, 2, "Zip\ncode", &plain).unwrap();
        sheet.merge_range(2, 3, 2, 4, "Units", &plain).unwrap();
        sheet.write_row(3, 3, [2023, 2024]).unwrap();
        sheet.merge_range(4, 1, 5, 1, "north", &plain).unwrap();
        sheet.write_column(4, 2, ["00123", "98101"]).unwrap();
        sheet.write_row_matrix(4, 3, [[1.0, 2.5], [3.0, 4.0]]).unwrap();
    });
    desk.run("COPY (SELECT * FROM '@x.xlsx') TO '@x.csv'");
    assert_eq!(
        desk.read("x.csv"),
        "Region,Zip code,Units 2023,Units 2024\nnorth,00123,1,2.5\nnorth,98101,3,4.0\n"
    );
    desk.assert_warned(&["the rows above the header were skipped, from \"Sales by region\""]);

    assert_eq!(
        desk.rows("SELECT * FROM read_xlsx('@x.xlsx', range = 'D5:E5', header = false)"),
        ["1 2.5"]
    );
    assert_eq!(desk.rows("SELECT note FROM read_xlsx('@x.xlsx', sheet = 'notes')"), ["hello"]);
    desk.assert_fails(
        "SELECT * FROM read_xlsx('@x.xlsx', sheet = 3)",
        "only \"Notes\", \"Sheet2\"",
    );
    desk.assert_fails(
        "SELECT * FROM read_xlsx('@x.xlsx', range = 'E5:D5')",
        "the option range must be",
    );
    desk.assert_survives_damage("x.xlsx", "SELECT * FROM '@x.xlsx'");
}

#[test]
fn cells_give_their_columns_types() {
    let date = Format::new().set_num_format("d/m/yy");
    let time = Format::new().set_num_format("h:mm");
    let desk = workbook(|sheet| {
        sheet.write_row(0, 0, ["day", "at", "time", "n", "ratio", "mixed"]).unwrap();
        for (row, days) in [(1, 59.0), (2, 45_000.0)] {
            sheet.write_number_with_format(row, 0, days, &date).unwrap();
            sheet.write_number_with_format(row, 1, days + 0.25, &date).unwrap();
            sheet.write_number_with_format(row, 2, 0.5, &time).unwrap();
        }
        sheet.write(1, 3, 7).unwrap().write(2, 3, "N/A").unwrap();
        sheet.write(1, 4, Formula::new("=1/2").set_result("0.5")).unwrap();
        sheet.write(2, 4, Formula::new("=1/0").set_result("#DIV/0!")).unwrap();
        sheet.write(1, 5, 12).unwrap().write(2, 5, "soon").unwrap();
    });
    let rows = [
        "1900-02-28 1900-02-28 06:00:00 0 12:00:00.000000000 7 0.5 12",
        "2023-03-15 2023-03-15 06:00:00 0 12:00:00.000000000 NULL NULL soon",
    ];
    assert_eq!(desk.rows("SELECT * FROM '@x.xlsx'"), rows);
    desk.assert_warned(&[
        "column ratio has errors",
        "column mixed is STRING, because row 3 has \"soon\"",
    ]);
}

#[test]
fn numbers_that_are_stored_as_text_stay_text_until_asked_for() {
    let desk = workbook(|sheet| {
        sheet.write_row_matrix(0, 0, [["all", "some"], ["1,5", "2,5"], ["10", ""]]).unwrap();
        sheet.write(2, 1, 0.125).unwrap();
    });
    assert_eq!(desk.rows("SELECT * FROM '@x.xlsx'"), ["1,5 2.5", "10 0.125"]);
    desk.assert_warned(&["column all is STRING, because its cells are text"]);
    desk.run("CREATE TABLE t (`some` STRING, `all` DOUBLE); COPY t FROM '@x.xlsx'");
    assert_eq!(desk.rows("SELECT * FROM t"), ["2,5 1.5", "0.125 10.0"]);
}

#[test]
fn cells_far_apart_take_no_memory_between_them() {
    let desk = workbook(|sheet| {
        sheet.write(0, 0, "a").unwrap().write(0, 16_383, "b").unwrap();
        sheet.write(1_048_575, 0, 1).unwrap().write(1_048_575, 16_383, 2).unwrap();
    });
    desk.run("SET memory_limit = '64MB'");
    assert_eq!(desk.rows("SELECT a, b FROM '@x.xlsx'"), ["1 2"]);
}

#[test]
fn a_zip_bomb_stops_at_the_limit_on_memory() {
    let desk = workbook(|sheet| {
        sheet.write_column(0, 0, (0..300).map(|n| format!("{n:032000}"))).unwrap();
    });
    desk.run("SET memory_limit = '64MB'");
    desk.assert_fails("SELECT * FROM '@x.xlsx'", "raise memory_limit");
}

#[test]
fn what_a_sheet_cannot_hold_is_text_or_refused() {
    let values = "SELECT '=1+1' AS a, 1234567890123456789 AS b, DATE '1066-10-14' AS c UNION ALL SELECT '007', 1, DATE '2025-01-02'";
    let desk = Desk::new(&format!("COPY ({values}) TO '@x.xlsx'"));
    assert_eq!(desk.columns("SELECT * FROM '@x.xlsx'"), ["a string", "b bigint", "c date"]);
    assert_eq!(
        desk.rows("SELECT * FROM '@x.xlsx' ORDER BY b"),
        ["007 1 2025-01-02", "=1+1 1234567890123456789 1066-10-14"]
    );
    desk.assert_fails(
        "COPY (SELECT repeat('a', 40000) AS a) TO '@x.xlsx'",
        "longer than the 32767",
    );
    desk.assert_fails("COPY (SELECT 1) TO '@x.xlsx' (sheet 'a/b')", "cannot write x.xlsx");
    assert_eq!(desk.files(""), ["x.xlsx"]);
}
