//! Slides the file's extents towards its start, one window at a time, so that the holes join and
//! can be cut off.
//!
//! Each commit empties a window. Its extents go to the lowest room outside it: into the gap that
//! earlier windows left, or if they do not fit there, further on, where a later window finds them.
//!
//! ```text
//! before          |packed| |a|b| |c|d|  |e|
//! a, b are moved  |packed|a|     |c|d|b |e|         b did not fit in the gap
//! c, d are moved  |packed|a|c|d|     |b |e|
//! b, e are moved  |packed|a|c|d|b|e|
//! ```

use std::ops::Range;

use super::step::{NO_WINDOW, StepOutcome, Survey, Vacuum};
use crate::base::error::Result;
use crate::catalog::{Catalog, Change, describe};
use crate::storage::{DATA_START, Extent};

/// With room to spare, the extents move in about this many windows, and the file grows by at most
/// one of them.
const WINDOWS: u64 = 8;
const MIN_WINDOW_BYTES: u64 = 64 << 20;

/// The front of the file stays as it is if at most one byte in this many is free.
const TOLERATED_HOLES: u64 = 50;

pub fn pack(vacuum: &Vacuum) -> Result<()> {
    let mut survey = vacuum.survey()?;
    let mut ranges = sorted_ranges(&survey);
    // Every extent that starts before this has been dealt with.
    let mut position = packed_end(&ranges);
    let max_window_bytes =
        (total_bytes(starting_from(&ranges, position)) / WINDOWS).max(MIN_WINDOW_BYTES);
    let mut window_bytes = max_window_bytes;
    loop {
        let chosen = first_bytes(starting_from(&ranges, position), window_bytes);
        let (Some(first), Some(last)) = (chosen.first(), chosen.last()) else { break };
        let window = first.start..last.end;
        let chosen_bytes = total_bytes(chosen);
        let write_moves = |catalog: &Catalog| move_out_of(vacuum, &window, &survey, catalog);
        match vacuum.step(window.clone(), write_moves)? {
            StepOutcome::Committed => {
                position = window.end;
                // A window that was halved for lack of room grows back, by a quarter at a time.
                window_bytes =
                    window_bytes.max(chosen_bytes + chosen_bytes / 4).min(max_window_bytes);
                survey = vacuum.survey()?;
                ranges = sorted_ranges(&survey);
            }
            StepOutcome::NoRoom if chosen.len() > 1 => window_bytes = chosen_bytes / 2,
            // An extent that fits nowhere else stays where it is.
            StepOutcome::NoRoom => position = window.end,
        }
    }

    // The free-space log may be the last thing in the file. Its next record lists all that was
    // freed, and the one after that is small enough for any hole.
    for _ in 0..2 {
        vacuum.step(NO_WINDOW, |_| Ok(Vec::new()))?;
    }
    Ok(())
}

/// Copies the extents in `window` elsewhere, and returns the changes that point their runs at the
/// copies.
fn move_out_of(
    vacuum: &Vacuum,
    window: &Range<u64>,
    survey: &Survey,
    catalog: &Catalog,
) -> Result<Vec<Change>> {
    let is_inside = |extent: Extent| extent.len > 0 && window.contains(&extent.offset);
    let mut moves = Vec::new();
    for placed in survey.runs.iter().filter(|placed| placed.extents.iter().copied().any(is_inside))
    {
        vacuum.request.cancel.check()?;
        let moved = placed.run.relocate(is_inside, catalog.reader(), vacuum.writer);
        let moved =
            moved.map_err(|error| error.context(describe(&placed.table, &placed.partition.key)))?;
        moves.push(placed.replace_with(vec![moved]));
    }
    Ok(moves)
}

fn sorted_ranges(survey: &Survey) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> =
        survey.extents().map(Extent::range).filter(|range| !range.is_empty()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}

fn total_bytes(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

fn starting_from(ranges: &[Range<u64>], position: u64) -> &[Range<u64>] {
    &ranges[ranges.partition_point(|range| range.start < position)..]
}

/// The first ranges that together have at most `limit` bytes, but at least one if there are any.
fn first_bytes(ranges: &[Range<u64>], limit: u64) -> &[Range<u64>] {
    let mut bytes = 0;
    let fitting = ranges.iter().take_while(|range| {
        bytes += range.end - range.start;
        bytes <= limit
    });
    &ranges[..fitting.count().max(1).min(ranges.len())]
}

/// The end of the longest front part of the file that has few enough holes to be left alone.
fn packed_end(ranges: &[Range<u64>]) -> u64 {
    let mut bytes = 0;
    let mut packed_end = DATA_START;
    for range in ranges {
        bytes += range.end - range.start;
        if range.end <= DATA_START + bytes + bytes / TOLERATED_HOLES {
            packed_end = range.end;
        }
    }
    packed_end
}
