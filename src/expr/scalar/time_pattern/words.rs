//! The names in a written time: of months, days and zones.

use crate::expr::scalar::zone::Zone;

/// The zones that Java knows by an abbreviation in a written time, with their minutes east of
/// Greenwich and their long names. An abbreviation says which half of the year is meant.
const ZONE_NAMES: [(&str, i64, &str); 20] = [
    ("UTC", 0, "Coordinated Universal Time"),
    ("GMT", 0, "Greenwich Mean Time"),
    ("EDT", -240, "Eastern Daylight Time"),
    ("EST", -300, "Eastern Standard Time"),
    ("CDT", -300, "Central Daylight Time"),
    ("CST", -360, "Central Standard Time"),
    ("MDT", -360, "Mountain Daylight Time"),
    ("MST", -420, "Mountain Standard Time"),
    ("PDT", -420, "Pacific Daylight Time"),
    ("PST", -480, "Pacific Standard Time"),
    ("WET", 0, "Western European Standard Time"),
    ("WEST", 60, "Western European Summer Time"),
    ("BST", 60, "British Summer Time"),
    ("CET", 60, "Central European Standard Time"),
    ("CEST", 120, "Central European Summer Time"),
    ("EET", 120, "Eastern European Standard Time"),
    ("EEST", 180, "Eastern European Summer Time"),
    ("HKT", 480, "Hong Kong Standard Time"),
    ("JST", 540, "Japan Standard Time"),
    ("KST", 540, "Korean Standard Time"),
];

/// Takes one of the names, whole or as its first three letters, and gives its position.
pub fn take_name(text: &mut &[u8], names: &[&str]) -> Option<i64> {
    let mut spellings = (0..)
        .zip(names)
        .flat_map(|(position, name)| [(position, *name), (position, &name[..name.len().min(3)])]);
    let (position, name) = spellings.find(|(_, name)| starts_with_word(text, name))?;
    *text = &text[name.len()..];
    Some(position)
}

fn starts_with_word(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

/// Takes a zone's abbreviation or its long name.
pub(super) fn take_zone_name(text: &mut &[u8]) -> Option<Zone> {
    let mut spellings =
        ZONE_NAMES.iter().flat_map(|&(short, east, long)| [(long, east), (short, east)]);
    let (name, minutes_east) = spellings.find(|(name, _)| starts_with_word(text, name))?;
    *text = &text[name.len()..];
    Some(Zone::Fixed(60 * minutes_east))
}

/// Takes an abbreviation, an offset or an identifier such as `Europe/Paris`.
pub(super) fn take_any_zone(text: &mut &[u8]) -> Option<Zone> {
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-:/_".contains(byte);
    let (word, after_word) = text.split_at(text.iter().take_while(is_in_word).count());
    let mut after_name = *text;
    if let Some(zone) = take_zone_name(&mut after_name)
        && after_name.len() <= after_word.len()
    {
        *text = after_name;
        return Some(zone);
    }
    *text = after_word;
    Zone::parse(std::str::from_utf8(word).ok()?).ok()
}

/// The long name of a zone that has this abbreviation and offset, or else the abbreviation.
pub(super) fn long_zone_name(abbreviation: String, seconds_east: i64) -> String {
    let is_it =
        |(short, east, _): &&(&str, i64, &str)| *short == abbreviation && 60 * east == seconds_east;
    ZONE_NAMES.iter().find(is_it).map_or(abbreviation.clone(), |(.., long)| (*long).into())
}
