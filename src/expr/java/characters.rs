//! The tests of `java.lang.Character`, which differ from Rust's at the edges.

use std::sync::LazyLock;

use regex::Regex;

/// A space that does not break a line is no white space to Java, and four separators of ASCII are.
pub fn is_whitespace(character: char) -> bool {
    match character {
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        '\x1c'..='\x1f' => true,
        other => other.is_whitespace(),
    }
}

pub fn is_digit(character: char) -> bool {
    static DIGIT: LazyLock<Regex> = LazyLock::new(|| category("Nd"));
    character.is_numeric() && DIGIT.is_match(character.encode_utf8(&mut [0; 4]))
}

pub fn is_letter(character: char) -> bool {
    static LETTER: LazyLock<Regex> = LazyLock::new(|| category("L"));
    character.is_alphabetic() && LETTER.is_match(character.encode_utf8(&mut [0; 4]))
}

fn category(name: &str) -> Regex {
    Regex::new(&format!(r"\p{{{name}}}")).expect("Unicode has this category")
}
