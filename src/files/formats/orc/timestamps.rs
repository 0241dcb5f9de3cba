//! How ORC stores a timestamp: as seconds since the start of 2015 in the writer's zone, and
//! nanoseconds.
//!
//! Java's writer rounds the seconds of an instant before 1970 towards zero if it has a millisecond
//! or more, and every reader undoes that. So no reader can tell the last second of 1969 from the
//! first of 1970.

use crate::files::binary::calendar::Calendar;
use crate::files::binary::zone::{WriterZone, ZoneRules};
use crate::types::parse::NANOS_PER_SECOND;

const START_OF_2015: i64 = 1_420_070_400;
const NANOS_PER_MILLISECOND: i64 = 1_000_000;

/// What gives meaning to the dates and times of one stripe.
#[derive(Clone, Copy)]
pub struct WriterClock {
    zone: WriterZone,
    rules: ZoneRules,
    calendar: Calendar,
    /// The instant from which seconds are counted.
    epoch: i64,
}

impl WriterClock {
    pub fn new(zone: WriterZone, rules: ZoneRules, calendar: Calendar) -> Self {
        let epoch = START_OF_2015 - zone.offset_at(START_OF_2015, rules);
        Self { zone, rules, calendar, epoch }
    }

    /// The wall-clock time that was written. `None` if the fraction is not that of a second.
    pub fn decode(self, seconds: i64, packed_nanos: i64) -> Option<i128> {
        // The low three bits count dropped zeros. pyarrow's fractions before 1970 are negative.
        let zeros = (packed_nanos & 7) as u32;
        let factor = if zeros == 0 { 1 } else { 10i64.pow(zeros + 1) };
        let nanos = (packed_nanos >> 3).checked_mul(factor)?;
        if nanos.unsigned_abs() >= NANOS_PER_SECOND as u64 {
            return None;
        }
        let mut seconds = i128::from(seconds) + i128::from(self.epoch);
        if seconds < 0 && nanos >= NANOS_PER_MILLISECOND {
            seconds -= 1;
        }
        let instant = seconds * i128::from(NANOS_PER_SECOND) + i128::from(nanos);
        Some(self.calendar.read_time(self.zone.wall_clock(instant, self.rules)))
    }

    /// The inverse of [`Self::decode`]. `None` for a time that is in the last second of 1969 in
    /// UTC.
    pub fn encode(self, wall_clock: i128) -> Option<(i64, i64)> {
        let instant = self.zone.instant(self.calendar.stored_time(wall_clock));
        let mut seconds = instant.div_euclid(NANOS_PER_SECOND.into()) as i64;
        let nanos = instant.rem_euclid(NANOS_PER_SECOND.into()) as i64;
        if seconds < 0 && nanos >= NANOS_PER_MILLISECOND {
            seconds += 1;
            if seconds == 0 {
                return None;
            }
        }
        Some((seconds - self.epoch, pack_nanos(nanos)))
    }
}

/// Two or more zeros at the end are dropped, and counted, less one, in the low three bits.
fn pack_nanos(nanos: i64) -> i64 {
    let zeros = (2..=8).rfind(|&zeros| nanos != 0 && nanos % 10i64.pow(zeros) == 0);
    match zeros {
        Some(zeros) => (nanos / 10i64.pow(zeros)) << 3 | i64::from(zeros - 1),
        None => nanos << 3,
    }
}
