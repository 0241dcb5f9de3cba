//! `ngrams` and `context_ngrams`.
//!
//! Each group counts its n-grams, and forgets the rarest when it has twice as many as the precision
//! asks for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::groups::{capacity_bytes, grow};
use super::{Accumulator, AggregateCall, Groups};
use crate::base::error::Result;
use crate::types::{Column, DataType, Scalar};

/// As in Hive, at least this many n-grams are kept whatever the precision.
const MIN_TRACKED: usize = 1000;

type Ngram = Arc<[Scalar]>;

pub struct Ngrams {
    counts: Vec<BTreeMap<Ngram, f64>>,
    ngram_bytes: usize,
    /// The number of words in a match.
    length: usize,
    /// The words that a match must have, with NULL where any will do and is part of the result.
    context: Option<Ngram>,
    /// How many n-grams a result has.
    returned: usize,
    /// How many n-grams a group keeps when it forgets the rarest.
    tracked: usize,
    data_type: DataType,
}

fn items(value: &Scalar) -> &[Scalar] {
    if let Scalar::List(items) | Scalar::Struct(items) = value { items } else { &[] }
}

/// About how much memory an n-gram takes, with its share of the tree that holds it.
fn bytes_of(ngram: &[Scalar]) -> usize {
    64 + ngram
        .iter()
        .map(|word| size_of::<Scalar>() + 16 + word.as_bytes().map_or(0, <[u8]>::len))
        .sum::<usize>()
}

/// The words of `run` that stand where `context` has NULLs, if all its other words match.
fn fill_blanks(context: &[Scalar], run: &[Scalar]) -> Option<Ngram> {
    let pairs = || context.iter().zip(run);
    if !pairs().all(|(needed, word)| needed.is_null() || needed == word) {
        return None;
    }
    Some(pairs().filter(|(needed, _)| needed.is_null()).map(|(_, word)| word.clone()).collect())
}

impl Ngrams {
    pub fn new(call: &AggregateCall) -> Self {
        let number = |index| call.parameter(index).as_int().unwrap_or(1) as usize;
        let context =
            if let Scalar::List(words) = call.parameter(1) { Some(words.clone()) } else { None };
        let length = context.as_ref().map_or(number(1), |words| words.len());
        let returned = number(2);
        let precision = number(3);
        let tracked = returned.saturating_mul(precision).max(MIN_TRACKED);
        Self {
            counts: Vec::new(),
            ngram_bytes: 0,
            length,
            context,
            returned,
            tracked,
            data_type: call.data_type.clone(),
        }
    }

    fn add_sentence(&mut self, group: usize, words: &[Scalar]) {
        for run in words.windows(self.length).filter(|run| !run.contains(&Scalar::Null)) {
            let ngram = match &self.context {
                None => Some(run.into()),
                Some(context) => fill_blanks(context, run),
            };
            if let Some(ngram) = ngram {
                self.add(group, ngram, 1.0);
            }
        }
    }

    fn add(&mut self, group: usize, ngram: Ngram, count: f64) {
        let total = self.counts[group].entry(ngram).or_insert_with_key(|ngram| {
            self.ngram_bytes += bytes_of(ngram);
            0.0
        });
        *total += count;
        if self.counts[group].len() / 2 > self.tracked {
            for (ngram, count) in self.take_commonest(group, self.tracked) {
                self.add(group, ngram, count);
            }
        }
    }

    /// Empties the group, and gives its `count` commonest n-grams. Equally common ones are in the
    /// order of their words.
    fn take_commonest(&mut self, group: usize, count: usize) -> Vec<(Ngram, f64)> {
        let mut ngrams: Vec<_> = std::mem::take(&mut self.counts[group]).into_iter().collect();
        self.ngram_bytes -= ngrams.iter().map(|(ngram, _)| bytes_of(ngram)).sum::<usize>();
        ngrams.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        ngrams.truncate(count);
        ngrams
    }

    fn read(&mut self, groups: Range<usize>, count: usize) -> Column {
        let entry =
            |(ngram, count)| Scalar::Struct([Scalar::List(ngram), Scalar::Float(count)].into());
        let list = |ngrams: Vec<_>| {
            if ngrams.is_empty() {
                Scalar::Null
            } else {
                Scalar::List(ngrams.into_iter().map(entry).collect())
            }
        };
        let results: Vec<_> = groups.map(|group| list(self.take_commonest(group, count))).collect();
        Column::from_scalars(&self.data_type, &results)
    }
}

impl Accumulator for Ngrams {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.counts, groups, BTreeMap::new());
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        groups.for_each(args[0].nulls(), |group, row| {
            let text = args[0].scalar(row);
            // The argument is an array of sentences, or the words of one.
            if items(&text).iter().any(|item| matches!(item, Scalar::List(_))) {
                for sentence in items(&text) {
                    self.add_sentence(group, items(sentence));
                }
            } else {
                self.add_sentence(group, items(&text));
            }
        });
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        groups.for_each(states[0].nulls(), |group, row| {
            for entry in items(&states[0].scalar(row)) {
                if let [Scalar::List(ngram), Scalar::Float(count)] = items(entry) {
                    self.add(group, ngram.clone(), *count);
                }
            }
        });
        Ok(())
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.data_type.clone()]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![self.read(groups, self.tracked)])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        Ok(self.read(groups, self.returned))
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.counts) + self.ngram_bytes
    }
}
