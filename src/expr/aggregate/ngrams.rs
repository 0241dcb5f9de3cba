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
const LEAST_KEPT: usize = 1000;

type Ngram = Arc<[Scalar]>;

pub struct Ngrams {
    counts: Vec<BTreeMap<Ngram, f64>>,
    ngram_bytes: usize,
    /// The words in a match.
    length: usize,
    /// The words that a match must have, with NULL where any will do and is part of the result.
    context: Option<Ngram>,
    wanted: usize,
    kept: usize,
    data_type: DataType,
}

fn items(value: &Scalar) -> &[Scalar] {
    if let Scalar::List(items) | Scalar::Struct(items) = value { items } else { &[] }
}

/// With its share of the tree that holds it.
fn bytes_of(ngram: &[Scalar]) -> usize {
    64 + ngram
        .iter()
        .map(|word| size_of::<Scalar>() + 16 + word.as_bytes().map_or(0, <[u8]>::len))
        .sum::<usize>()
}

impl Ngrams {
    pub fn new(call: &AggregateCall) -> Self {
        let number = |index| call.parameter(index).as_int().unwrap_or(1) as usize;
        let context =
            if let Scalar::List(words) = call.parameter(1) { Some(words.clone()) } else { None };
        let length = context.as_ref().map_or(number(1), |words| words.len());
        let (wanted, kept) = (number(2), number(2).saturating_mul(number(3)).max(LEAST_KEPT));
        Self {
            counts: Vec::new(),
            ngram_bytes: 0,
            length,
            context,
            wanted,
            kept,
            data_type: call.data_type.clone(),
        }
    }

    fn add_sentence(&mut self, group: usize, words: &[Scalar]) {
        for run in words.windows(self.length).filter(|run| !run.contains(&Scalar::Null)) {
            let ngram = match &self.context {
                None => run.into(),
                Some(context)
                    if context
                        .iter()
                        .zip(run)
                        .all(|(needed, word)| needed.is_null() || needed == word) =>
                {
                    context
                        .iter()
                        .zip(run)
                        .filter(|(needed, _)| needed.is_null())
                        .map(|(_, word)| word.clone())
                        .collect()
                }
                Some(_) => continue,
            };
            self.add(group, ngram, 1.0);
        }
    }

    fn add(&mut self, group: usize, ngram: Ngram, count: f64) {
        *self.counts[group].entry(ngram).or_insert_with_key(|ngram| {
            self.ngram_bytes += bytes_of(ngram);
            0.0
        }) += count;
        if self.counts[group].len() / 2 > self.kept {
            self.take_commonest(group, self.kept)
                .into_iter()
                .for_each(|(ngram, count)| self.add(group, ngram, count));
        }
    }

    /// Empties the group. Equally common n-grams are in the order of their words.
    fn take_commonest(&mut self, group: usize, count: usize) -> Vec<(Ngram, f64)> {
        let mut ngrams: Vec<_> = std::mem::take(&mut self.counts[group]).into_iter().collect();
        self.ngram_bytes -= ngrams.iter().map(|(ngram, _)| bytes_of(ngram)).sum::<usize>();
        ngrams.sort_by(|a, b| b.1.total_cmp(&a.1));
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
            if items(&text).iter().any(|item| matches!(item, Scalar::List(_))) {
                items(&text).iter().for_each(|sentence| self.add_sentence(group, items(sentence)));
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
        Ok(vec![self.read(groups, self.kept)])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        Ok(self.read(groups, self.wanted))
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.counts) + self.ngram_bytes
    }
}
