//! Sorts words that hold a key above a row number.

/// A pass writes to this many bits' worth of places at once, and they must all stay in the
/// first-level cache.
const DIGIT_BITS: u32 = 10;

/// For fewer words than this, clearing and summing the counts costs more than comparing.
const FEW_WORDS: usize = 192;

/// Sorts `words`, which agree from bit `high` up, and are in order already on the bits below `low`.
///
/// Counting passes sort on just enough of the top bits to tell most words apart. The few stretches
/// that are still out of order are then sorted on the rest.
pub fn sort(words: &mut [u64], scratch: &mut Vec<u64>, low: u32, high: u32) {
    if words.len() < FEW_WORDS {
        return words.sort_unstable();
    }
    let passes = (high - low).min(words.len().ilog2() + 2).div_ceil(DIGIT_BITS);
    if passes == 0 {
        return;
    }
    let digit_bits = (high - low).div_ceil(passes).min(DIGIT_BITS).min(words.len().ilog2() + 1);
    let sorted_from = high.saturating_sub(passes * digit_bits).max(low);
    if scratch.len() < words.len() {
        *scratch = vec![0; words.len()];
    }
    let length = words.len();
    let mut from = &mut *words;
    let mut to = &mut scratch[..length];
    for pass in 0..passes {
        distribute(from, to, sorted_from + pass * digit_bits, digit_bits);
        std::mem::swap(&mut from, &mut to);
    }
    // After an odd number of passes, the result is in the scratch space.
    if passes % 2 == 1 {
        to.copy_from_slice(from);
    }
    if sorted_from > low {
        finish_stretches(words, scratch, low, sorted_from);
    }
}

/// One stable counting pass.
fn distribute(from: &[u64], to: &mut [u64], shift: u32, bits: u32) {
    let mask = (1 << bits) - 1;
    // The `%` changes nothing, but spares a bounds check.
    let digit = |word: u64| (word >> shift & mask) as usize % (1 << DIGIT_BITS);
    let mut places = [0u32; 1 << DIGIT_BITS];
    for &word in from {
        places[digit(word)] += 1;
    }
    // Each digit's count becomes the place of its first word.
    let mut start = 0;
    for place in &mut places[..1 << bits] {
        start += std::mem::replace(place, start);
    }
    for &word in from {
        let place = &mut places[digit(word)];
        to[*place as usize] = word;
        *place += 1;
    }
}

/// Sorts each stretch that agrees from bit `high` up and is out of order.
fn finish_stretches(words: &mut [u64], scratch: &mut Vec<u64>, low: u32, high: u32) {
    let mut done = 0;
    while let Some(step) = words[done..].windows(2).position(|pair| pair[0] > pair[1]) {
        let (before, after) = words.split_at(done + step);
        let agrees = |word: &&u64| **word >> high == after[0] >> high;
        let start = before.len() - before.iter().rev().take_while(agrees).count();
        done = before.len() + after.iter().take_while(agrees).count();
        match &mut words[start..done] {
            pair @ [_, _] => pair.swap(0, 1),
            stretch => sort(stretch, scratch, low, high),
        }
    }
}
