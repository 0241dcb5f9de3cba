//! Java's character classes, as bracketed classes that both engines read.

use std::ops::RangeInclusive;

use super::flags::Flags;

/// A class that no character is in.
const NOTHING: &str = r"[^\x{0}-\x{10ffff}]";

const UNICODE_WORD: &str = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}";
const UNICODE_GRAPH: &str = r"[^\p{White_Space}\p{Cc}\p{Cn}]";

/// The POSIX classes: a name, its ASCII members, and its members under the flag `U`.
const POSIX: [(&str, &str, &str); 13] = [
    ("Lower", "a-z", r"\p{Lowercase}"),
    ("Upper", "A-Z", r"\p{Uppercase}"),
    ("ASCII", r"\x00-\x7f", r"\x00-\x7f"),
    ("Alpha", "a-zA-Z", r"\p{Alphabetic}"),
    ("Digit", "0-9", r"\p{Nd}"),
    ("Alnum", "a-zA-Z0-9", r"\p{Alphabetic}\p{Nd}"),
    ("Punct", r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e", r"\p{P}"),
    ("Graph", r"\x21-\x7e", UNICODE_GRAPH),
    ("Print", r"\x20-\x7e", r"[^\p{Zl}\p{Zp}\p{Cc}\p{Cn}]"),
    ("Blank", r"\x20\t", r"\p{Zs}\t"),
    ("Cntrl", r"\x00-\x1f\x7f", r"\p{Cc}"),
    ("XDigit", "0-9a-fA-F", r"\p{Nd}\p{Hex_Digit}"),
    ("Space", r"\x20\t-\r", r"\p{White_Space}"),
];

/// The classes that only Java has a name for.
const JAVA: [(&str, &str); 19] = [
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaTitleCase", r"\p{Lt}"),
    ("javaAlphabetic", r"\p{Alphabetic}"),
    ("javaIdeographic", r"\p{Ideographic}"),
    ("javaDigit", r"\p{Nd}"),
    ("javaDefined", r"\P{Cn}"),
    ("javaLetter", r"\p{L}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}"),
    ("javaSpaceChar", r"\p{Z}"),
    ("javaWhitespace", r"[\p{Z}&&[^\xa0\x{2007}\x{202f}]]\t-\r\x1c-\x1f"),
    ("javaISOControl", r"\p{Cc}"),
    ("javaMirrored", r"\p{Bidi_Mirrored}"),
    ("javaJavaIdentifierStart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}"),
    ("javaJavaIdentifierPart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}\p{Nd}\p{Mc}\p{Mn}\p{Cf}"),
    ("LD", r"\p{L}\p{Nd}"),
    ("L1", r"\x00-\xff"),
    ("all", r"\x00-\x{10ffff}"),
    // A text in UTF-8 holds no surrogate.
    ("Cs", NOTHING),
];

/// The class of `\d`, `\w`, `\s`, `\h` or `\v`. A capital letter negates it.
pub fn predefined(letter: char, flags: Flags) -> Option<String> {
    let is_unicode = flags.has(Flags::UNICODE_CLASSES);
    let members = match letter.to_ascii_lowercase() {
        'd' if is_unicode => r"\p{Nd}",
        'd' => "0-9",
        'w' if is_unicode => UNICODE_WORD,
        'w' => "0-9A-Za-z_",
        's' if is_unicode => r"\p{White_Space}",
        's' => r"\x20\t-\r",
        'h' => r"\t\p{Zs}\x{180e}",
        'v' => r"\n-\r\x85\x{2028}\x{2029}",
        _ => return None,
    };
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    Some(format!("[{negation}{members}]"))
}

/// The members of `\p{name}`, to be put between brackets. The engines reject an unknown category or
/// script.
pub fn property(name: &str, flags: Flags) -> Option<String> {
    if let Some(block) = ["In", "blk=", "block="].iter().find_map(|it| name.strip_prefix(it)) {
        return unicode_block(block).map(|codes| range(codes, Flags::default()));
    }
    // `Is` asks for the Unicode meaning of a name.
    let is_unicode = name.starts_with("Is") || flags.has(Flags::UNICODE_CLASSES);
    let name = name.strip_prefix("Is").unwrap_or(name);
    if flags.has(Flags::IGNORE_CASE) {
        match name {
            "Lower" | "Upper" if !is_unicode => return Some("a-zA-Z".into()),
            "Lu" | "Ll" | "Lt" => return Some(r"\p{LC}".into()),
            "Lower" | "Upper" | "Lowercase" | "Uppercase" | "javaLowerCase" | "javaUpperCase" => {
                return Some(r"\p{Cased}".into());
            }
            _ => {}
        }
    }
    if let Some((_, ascii, unicode)) = POSIX.into_iter().find(|(known, ..)| *known == name) {
        return Some(if is_unicode { unicode } else { ascii }.into());
    }
    if let Some((_, members)) = JAVA.into_iter().find(|(known, _)| *known == name) {
        return Some(members.into());
    }
    let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || "_= ".contains(it));
    is_name.then(|| format!(r"\p{{{name}}}"))
}

/// The codes of the Unicode block of this name, in which case and separators do not matter.
fn unicode_block(name: &str) -> Option<RangeInclusive<u32>> {
    let letters = |name: &str| name.replace([' ', '_', '-'], "").to_ascii_lowercase();
    let wanted = match letters(name).as_str() {
        "greek" => "greekandcoptic".into(),
        other => other.to_owned(),
    };
    if wanted.ends_with("surrogates") {
        return Some(0xd800..=0xdfff);
    }
    // Every block starts at a multiple of 16.
    let mut code = 0;
    while code <= u32::from(char::MAX) {
        match char::from_u32(code).and_then(unicode_blocks::find_unicode_block) {
            Some(block) if letters(block.name()) == wanted => {
                return Some(block.start()..=block.end());
            }
            Some(block) => code = block.end() + 1,
            None => code += 16,
        }
    }
    None
}

/// The members of a range, to be put between brackets. If case is ignored, each ASCII letter brings
/// its other case.
pub fn range(codes: RangeInclusive<u32>, flags: Flags) -> String {
    let mut members = String::new();
    let mut add_part = |within: RangeInclusive<u32>, convert: fn(u32) -> u32| {
        let first = *codes.start().max(within.start());
        let last = *codes.end().min(within.end());
        if first <= last {
            members += &format!(r"\x{{{:x}}}-\x{{{:x}}}", convert(first), convert(last));
        }
    };
    // The engines refuse the surrogates, which lie between these two parts.
    add_part(0..=0xd7ff, |code| code);
    add_part(0xe000..=0x10_ffff, |code| code);
    if flags.has(Flags::IGNORE_CASE) {
        add_part('a'.into()..='z'.into(), |code| code - 32);
        add_part('A'.into()..='Z'.into(), |code| code + 32);
    }
    if members.is_empty() { NOTHING.into() } else { members }
}
