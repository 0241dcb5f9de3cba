//! The sort against the standard library's, on random rows. Each row ends with its number, to show
//! stability.

use std::cmp::Ordering;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::*;
use crate::exec::adapters::source_of;
use crate::exec::spill::tests::context;
use crate::types::SortOrder;
use crate::types::{Scalar, arbitrary};

type Rows = Vec<Vec<Scalar>>;

struct SortCase {
    rng: Rng,
    types: Vec<DataType>,
    keys: Vec<KeyColumn>,
    rows: Rows,
}

impl SortCase {
    fn new(seed: u64, rows: usize) -> Self {
        let mut rng = arbitrary::seeded(seed);
        let mut types: Vec<_> =
            (0..rng.usize(1..4)).map(|_| rng.choice(arbitrary::data_types()).unwrap()).collect();
        let key = |position| KeyColumn { position, order: arbitrary::sort_order(&mut rng) };
        let keys = (0..types.len()).rev().map(key).collect();
        let mut rows = arbitrary::rows(&mut rng, &types, rows);
        types.push(DataType::BigInt);
        for (row, number) in rows.iter_mut().zip(0i64..) {
            row.push(number.into());
        }
        Self { rng, types, keys, rows }
    }

    fn compare(&self, a: &[Scalar], b: &[Scalar]) -> Ordering {
        let by_key =
            |key: &KeyColumn| arbitrary::compare(&a[key.position], &b[key.position], key.order);
        self.keys.iter().map(by_key).find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn sorted(&self, rows: &[Vec<Scalar>]) -> Rows {
        let mut rows = rows.to_vec();
        rows.sort_by(|a, b| self.compare(a, b));
        rows
    }

    fn cursor(&mut self, rows: &[Vec<Scalar>]) -> Cursor {
        Box::new(arbitrary::batches(&mut self.rng, &self.types, rows).into_iter().map(Ok))
    }

    fn source(&mut self) -> SourceRef {
        source_of(self.rows.clone().chunks(1500).map(|part| self.cursor(part)).collect(), Ok)
    }

    fn runs(&mut self, context: &OperatorContext) -> SortedRuns {
        let mut sorter = Sorter::new(self.types.clone(), self.keys.clone(), context);
        for batch in self.cursor(&self.rows.clone()) {
            sorter.push(batch.unwrap()).unwrap();
        }
        sorter.finish().unwrap()
    }
}

fn read(cursor: Cursor) -> Rows {
    cursor
        .map(Result::unwrap)
        .inspect(|batch| assert!(batch.rows > 0))
        .flat_map(|batch| arbitrary::rows_of(&batch))
        .collect()
}

fn read_parts(source: &SourceRef) -> Vec<Rows> {
    (0..source.parts()).map(|part| read(source.open(part).unwrap())).collect()
}

#[test]
fn sorting_in_memory_is_stable() {
    for seed in 0..60 {
        let mut case = SortCase::new(seed, [0, 1, 20, 300, 2500][seed as usize % 5]);
        let sorted = read(case.runs(&context(1 << 30, |_| {})).into_cursor().unwrap());
        assert!(sorted == case.sorted(&case.rows));
    }
}

#[test]
fn sorting_on_disk_in_several_passes_is_stable_and_gives_back_its_memory() {
    for seed in 100..108 {
        let mut case = SortCase::new(seed, 6000);
        let context = context(100 << 10, |settings| settings.threads = 2);
        let sorted = read_parts(&case.runs(&context).into_source(0).unwrap()).concat();
        assert!(sorted == case.sorted(&case.rows));
        assert!(context.measurements.spilled_bytes.load(Relaxed) > 0);
        assert_eq!(context.execution.memory.available(), 100 << 10);
    }
}

#[test]
fn parts_are_consecutive_and_keep_equal_first_keys_together() {
    let rows = 200_000;
    for (seed, memory_limit) in [(1, 1 << 30), (2, 4 << 20)] {
        let rng = &mut arbitrary::seeded(seed);
        let context = context(memory_limit, |settings| settings.threads = 2);
        let mut pairs: Vec<_> = (0..rows).map(|_| (rng.i64(0..500), rng.i64(..))).collect();
        let keys = [0, 1].map(|position| KeyColumn { position, order: SortOrder::ASCENDING });
        let mut sorter = Sorter::new(vec![DataType::BigInt; 2], keys.into(), &context);
        let (firsts, seconds): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        sorter.push(Batch::new(vec![firsts.into(), seconds.into()], rows)).unwrap();
        let source = sorter.finish().unwrap().into_source(1).unwrap();
        let mut sorted = Vec::<(i64, i64)>::new();
        assert!(source.parts() > 1);
        for part in 0..source.parts() {
            let border = sorted.len();
            for batch in source.open(part).unwrap().map(Result::unwrap) {
                sorted.extend(
                    batch.columns[0]
                        .ints()
                        .iter()
                        .copied()
                        .zip(batch.columns[1].ints().iter().copied()),
                );
            }
            assert!(
                border == 0
                    || sorted.get(border).is_none_or(|first| first.0 != sorted[border - 1].0)
            );
        }
        pairs.sort_unstable();
        assert!(sorted == pairs);
    }
}

#[test]
fn merging_is_stable_whether_or_not_the_inputs_interleave() {
    for seed in 200..210 {
        let mut case = SortCase::new(seed, 7000);
        let rows = if seed % 2 == 0 { case.rows.clone() } else { case.sorted(&case.rows) };
        let inputs: Vec<_> = [&rows[..3000], &[], &rows[3000..3005], &rows[3005..]]
            .map(|rows| case.sorted(rows))
            .into();
        let inputs = inputs.iter().map(|rows| case.cursor(rows)).collect();
        assert!(read(merge(inputs, case.types.clone(), case.keys.clone())) == case.sorted(&rows));
    }
}

#[test]
fn a_top_n_begins_with_the_least_keys() {
    for seed in 300..324 {
        let mut case = SortCase::new(seed, 5000);
        let limit = [1, 10, 700, 9000][seed as usize % 4];
        let context = context(1 << 30, |settings| settings.force_spill = seed % 5 == 0);
        let top = start(
            case.source(),
            case.types.clone(),
            case.keys.clone(),
            Some(limit as u64),
            &context,
        )
        .unwrap();
        let top = read_parts(&top).concat();
        let expected = case.sorted(&case.rows);
        assert!(top.len() >= limit.min(expected.len()));
        assert!(top.iter().zip(&expected).take(limit).all(|(a, b)| case.compare(a, b).is_eq()));
    }
}

#[test]
fn the_top_of_each_partition_is_kept_with_its_ties() {
    for seed in 400..416 {
        let mut case = SortCase::new(seed, 6000);
        let limit = [1, 4][seed as usize % 2];
        let sort_limit = SortLimit::Ranked { limit, partition_keys: 1 };
        let runs = sort_all(
            &case.source(),
            case.types.clone(),
            case.keys.clone(),
            sort_limit,
            &context(1 << 30, |_| {}),
        );
        let numbers: Vec<_> = read(runs.unwrap().into_cursor().unwrap())
            .iter()
            .map(|row| row[row.len() - 1].clone())
            .collect();
        let numbers = std::collections::BTreeSet::from_iter(numbers);
        let key = case.keys[0].position;
        for partition in case.sorted(&case.rows).chunk_by(|a, b| a[key] == b[key]) {
            let last = &partition[limit.min(partition.len()) - 1];
            let mut sort_limit = partition.iter().take_while(|row| case.compare(row, last).is_le());
            assert!(sort_limit.all(|row| numbers.contains(&row[row.len() - 1])));
        }
    }
}
