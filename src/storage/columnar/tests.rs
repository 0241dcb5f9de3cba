//! Whole runs: what is shared, what the statistics promise, and what a check finds.

use std::sync::Arc;

use super::*;
use crate::ErrorKind;
use crate::storage::{ExtentReader, ExtentWriter};
use crate::storage::{Store, record};
use crate::types::{Column, ColumnData, DataType, Scalar, Texts};

/// Writes runs into a store in memory.
pub struct Bench {
    pub writer: ExtentWriter,
    pub reader: ExtentReader,
}

impl Bench {
    pub fn new() -> Self {
        let store = Store::in_memory();
        let writer = store.try_writer(|| false).unwrap().unwrap();
        Self { reader: store.reader().unwrap().including(&writer), writer }
    }

    /// A run of one column, whose id is 0, with a row group for each bucket and values given.
    pub fn run(&self, data_type: &DataType, groups: Vec<(u32, Column)>) -> Run {
        let run = RunWriter::new(self.writer.clone(), [(0, data_type.clone())].into_iter(), &[0]);
        let write = |(bucket, column): (u32, Column)| {
            let stretches = vec![(bucket, column.len())];
            run.write_group(vec![run.encode(0, &column, &stretches).unwrap()], stretches).unwrap()
        };
        run.finish(&groups.into_iter().map(write).collect::<Vec<_>>()).unwrap()
    }

    pub fn integers(&self, groups: &[(u32, &[i64])]) -> Run {
        self.run(
            &DataType::BigInt,
            groups.iter().map(|&(bucket, values)| (bucket, values.to_vec().into())).collect(),
        )
    }

    fn statistics(&self, runs: &[&Run], data_type: DataType) -> ColumnStatistics {
        column_statistics(&self.reader, runs, 0, &data_type).unwrap()
    }
}

fn names(numbers: impl Iterator<Item = usize>) -> Column {
    numbers.map(|number| format!("name {number}")).collect::<Texts>().into()
}

#[test]
fn chunks_share_a_dictionary_once_it_has_all_their_values() {
    let bench = Bench::new();
    let domains = [0..100, 10..120, 0..90, 30..120, 500..600];
    let groups: Vec<_> =
        domains.into_iter().map(|domain| (0, names(domain.cycle().take(500)))).collect();
    let run = bench.run(&DataType::String, groups.clone());
    let column =
        RunIndex::of(&run, &bench.reader).unwrap().column(0, &bench.reader).unwrap().unwrap();
    let dictionary = |(group, (_, written)): (usize, &(u32, Column))| {
        let decoded = column.decode(group, &bench.reader).unwrap();
        assert!(decoded.texts().iter().eq(written.texts().iter()));
        let ColumnData::Dictionary { values, .. } = decoded.data() else {
            panic!("group {group} has no dictionary")
        };
        values.clone()
    };
    let dictionaries: Vec<_> = groups.iter().enumerate().map(dictionary).collect();
    let shared: Vec<_> =
        dictionaries.windows(2).map(|pair| Arc::ptr_eq(&pair[0], &pair[1])).collect();
    assert_eq!(shared, [false, true, true, false]);
}

#[test]
fn a_tiny_run_is_one_extent() {
    let bench = Bench::new();
    let run = bench.integers(&[(3, &[7, 900]), (200, &[5])]);
    assert_eq!(run.extents(&bench.reader).unwrap(), [run.index]);
    assert!(run.bytes < 80, "{} bytes", run.bytes);
}

#[test]
fn a_column_is_called_unique_only_when_that_is_certain() {
    let bench = Bench::new();
    let is_unique = |runs: &[&Run]| bench.statistics(runs, DataType::BigInt).unique;
    let (low, high) =
        (bench.integers(&[(0, &[1, 2]), (0, &[3, 9])]), bench.integers(&[(0, &[12, 10])]));
    assert!(is_unique(&[&low, &high]));
    assert!(is_unique(&[&bench.integers(&[(0, &[1, 8]), (1, &[2, 9])])]));
    assert!(!is_unique(&[&low, &bench.integers(&[(0, &[9])])]));
    assert!(!is_unique(&[&bench.integers(&[(0, &[1, 2]), (0, &[2, 3])])]));
    assert!(!is_unique(&[&bench.integers(&[(0, &[1, 1])])]));
}

#[test]
fn statistics_merge_runs_and_distrust_those_of_another_type() {
    let bench = Bench::new();
    let large: Vec<_> = (0..5000).map(|row| row % 50).collect();
    let runs =
        [&bench.integers(&[(0, &large)]), &bench.integers(&[(0, &[-3; 900]), (1, &[49, 1000])])];
    let merged = bench.statistics(&runs, DataType::BigInt);
    assert_eq!((merged.min, merged.max, merged.nulls), (Some((-3).into()), Some(1000.into()), 0));
    assert_eq!((merged.distinct, &merged.heavy_hitters[0]), (52, &(Scalar::Int(-3), 900)));
    let retyped = bench.statistics(&runs, DataType::TinyInt);
    assert_eq!((retyped.min, retyped.nulls, retyped.heavy_hitters.len()), (None, 5902, 0));
}

#[test]
fn deleted_rows_add_up_and_survive_a_copy() {
    let bench = Bench::new();
    let run = bench.integers(&[(0, &Vec::from_iter(0..128)), (0, &[1, 2, 3])]);
    let without = |run: &Run, group, words: &[u64]| {
        run.without([(group, words.to_vec())].into(), &bench.reader, &bench.writer).unwrap()
    };
    let few = without(&run, 0, &[1, 1 << 63]).unwrap();
    let many =
        without(&few, 0, &[u64::MAX, 0]).unwrap().copy(&bench.reader, &bench.writer).unwrap();
    assert_eq!((few.deleted_rows, many.deleted_rows), (2, 65));
    many.check(&bench.reader).unwrap();
    let deletes = Deletes::of(&many, &bench.reader).unwrap().unwrap();
    assert_eq!(deletes.in_group(0, 128).unwrap().unwrap(), [u64::MAX, 1 << 63]);
    assert_eq!(without(&without(&many, 1, &[0b111]).unwrap(), 0, &[0, u64::MAX]), None);
}

#[test]
fn a_check_finds_false_bounds() {
    let bench = Bench::new();
    let index = RunIndex::of(&bench.integers(&[(0, &[1, 5])]), &bench.reader).unwrap();
    let mut column = index.column_at(0, &bench.reader).unwrap().record.clone();
    column.chunks[0].bounds = Some((record::Stored(1.into()), record::Stored(4.into())));
    let run = writer::write_index(
        vec![2],
        vec![(0, 2)],
        vec![(0, DataType::BigInt, column)],
        &bench.writer,
    )
    .unwrap();
    assert!(run.check(&bench.reader).unwrap_err().message().contains("outside its bounds"));
}

#[test]
fn a_check_finds_a_value_that_its_type_cannot_hold() {
    let bench = Bench::new();
    for (data_type, value) in
        [(DataType::TinyInt, 128), (DataType::Int, 1 << 31), (DataType::Date, 1 << 30)]
    {
        let check = |value: i64| {
            let values = vec![0, value].into();
            bench
                .run(&data_type, vec![(0, values)])
                .check(&bench.reader)
                .map_err(|error| error.kind())
        };
        assert_eq!((check(127), check(value)), (Ok(()), Err(ErrorKind::Corrupt)), "{data_type}");
    }
}

#[test]
fn a_check_finds_a_false_claim_of_uniqueness() {
    let bench = Bench::new();
    for (second, is_true) in [([4, 2], true), ([4, 5], false), ([4, 4], false)] {
        let index =
            RunIndex::of(&bench.integers(&[(0, &[1, 5]), (0, &second)]), &bench.reader).unwrap();
        let mut column = index.column_at(0, &bench.reader).unwrap().record.clone();
        column.unique = true;
        let run = writer::write_index(
            vec![2, 2],
            vec![(0, 4)],
            vec![(0, DataType::BigInt, column)],
            &bench.writer,
        );
        assert_eq!(run.unwrap().check(&bench.reader).is_ok(), is_true, "{second:?}");
    }
}

#[test]
fn a_malformed_index_with_a_good_checksum_is_an_error_at_worst() {
    let bench = Bench::new();
    let mut errors = 0;
    let run =
        bench.run(&DataType::String, vec![(0, names([1, 2, 1, 1].into_iter())), (4, names(0..3))]);
    let bytes = bench.reader.read(run.index).unwrap().to_vec();
    for (place, flipped) in
        (0..bytes.len()).flat_map(|place| [1, 2, 0x10, 0x80].map(|bit| (place, bit)))
    {
        let mut damaged = bytes.clone();
        damaged[place] ^= flipped;
        let run = Run { index: bench.writer.write(&[&damaged]).unwrap()[0], ..run.clone() };
        let statistics = column_statistics(&bench.reader, &[&run], 0, &DataType::String);
        if let Err(error) = run.check(&bench.reader).and(statistics) {
            assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
            errors += 1;
        }
    }
    assert!(errors > bytes.len(), "only {errors} were noticed");
}
