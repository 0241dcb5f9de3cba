//! Spilled batches come back as they went, or not at all.

use super::*;
use crate::base::memory::MemoryBudget;
use crate::base::settings::Settings;
use crate::exec::Execution;
use crate::transaction::{OpenMode, Transactor, Warehouse};
use crate::types::{Column, Texts, arbitrary};

/// For running an operator outside any database.
pub fn context(memory_limit: usize, adjust: impl FnOnce(&mut Settings)) -> OperatorContext {
    let mut settings = Settings::default();
    adjust(&mut settings);
    let execution = Execution {
        snapshot: Transactor::new(Warehouse::in_memory(), OpenMode::ReadOnly).snapshot().unwrap(),
        settings: settings.into(),
        memory: MemoryBudget::new(memory_limit),
        cancel: Default::default(),
        write: None,
        report: Arc::default(),
    };
    OperatorContext::new(execution.into(), Arc::default())
}

fn new_file() -> SpillFile {
    SpillFile::new(&context(1 << 30, |_| {}))
}

fn one_column(column: impl Into<Column>) -> Batch {
    let column = column.into();
    Batch::new(vec![column.clone()], column.len())
}

#[test]
fn every_type_in_every_form_comes_back() {
    let file = new_file();
    let types = arbitrary::data_types();
    for seed in 0..12 {
        let rng = &mut arbitrary::seeded(seed);
        let rows = arbitrary::rows(rng, &types, 500);
        let batches = arbitrary::batches(rng, &types, &rows);
        let empty = batches[0].slice(0, 0);
        let blocks: Vec<_> =
            batches.iter().chain([&empty]).map(|batch| file.write(batch).unwrap()).collect();
        let read: Vec<_> =
            blocks.iter().flat_map(|block| arbitrary::rows_of(&block.read().unwrap())).collect();
        assert_eq!(read.len(), rows.len());
        assert!(read.iter().flatten().zip(rows.iter().flatten()).all(|(a, b)| a.is_identical(b)));
    }
}

#[test]
fn close_integers_and_repetitive_text_shrink() {
    let integers = one_column((0..1000).map(|n| i64::MAX - n % 200).collect::<Vec<_>>());
    let text = one_column(Texts::from_iter(
        (0..1000).map(|n| format!("https://example.com/a/long/path/{}", n % 7)),
    ));
    for batch in [integers, text] {
        let block = new_file().write(&batch).unwrap();
        assert!(block.bytes < batch.flat_bytes() / 7, "{} bytes", block.bytes);
        assert_eq!(arbitrary::rows_of(&block.read().unwrap()), arbitrary::rows_of(&batch));
    }
}

#[test]
fn a_changed_byte_is_an_error() {
    let block = new_file().write(&one_column(vec![1.5; 100])).unwrap();
    block.extent.disk.file.write_all_at(&[7], 50).unwrap();
    assert!(block.read().unwrap_err().message().contains("changed after it was written"));
}

#[test]
fn the_space_of_dropped_blocks_is_used_again() {
    let file = new_file();
    let batch = one_column(vec![0.5; EXTENT_BYTES / 20]);
    let kept = file.write(&batch).unwrap();
    for _ in 0..5 {
        drop([(); 3].map(|()| file.write(&batch).unwrap()));
    }
    assert!(kept.extent.disk.file.metadata().unwrap().len() <= 3 * EXTENT_BYTES as u64);
    assert_eq!(kept.read().unwrap().columns[0].floats(), batch.columns[0].floats());
}

#[test]
fn the_file_has_no_name_and_a_missing_directory_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let file_in = |path: std::path::PathBuf| {
        SpillFile::new(&context(1 << 30, |settings| settings.temp_directory = path))
    };
    let _block = file_in(directory.path().into()).write(&one_column(vec![1.0])).unwrap();
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    let error =
        file_in(directory.path().join("absent")).write(&one_column(vec![1.0])).err().unwrap();
    assert!(
        error.message().contains("absent") && error.hint().unwrap().contains("temp_directory"),
        "{error}"
    );
}
