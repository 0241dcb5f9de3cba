//! Rules for English text: how a word sounds, and where words and sentences end.

use crate::types::Scalar;

/// Writes the American Soundex code, a letter and three digits: `Robert` is `R163`.
pub fn soundex(text: &str, out: &mut Vec<u8>) -> Option<()> {
    // The digit for each letter from A to Z. A vowel's is 0.
    const CODES: &[u8; 26] = b"0123012-02245501262301-202";
    let mut previous = 0;
    for letter in
        text.chars().filter(|character| character.is_alphabetic()).flat_map(char::to_uppercase)
    {
        let letter = u8::try_from(letter).ok().filter(u8::is_ascii)?;
        let code = CODES[usize::from(letter - b'A')];
        match code {
            _ if out.is_empty() => out.push(letter),
            // H and W do not separate two letters that sound alike, as a vowel does.
            b'-' => continue,
            b'1'.. if code != previous => out.push(code),
            _ => {}
        }
        previous = code;
    }
    out.resize(if out.is_empty() { 0 } else { 4 }, b'0');
    Some(())
}

/// An array of sentences, each an array of its words.
pub fn sentences(text: &str) -> Scalar {
    let mut sentences = Vec::new();
    let mut words = Vec::new();
    let mut tokens = text.split_whitespace().peekable();
    while let Some(token) = tokens.next() {
        let is_joiner = |character: char| "'-_.".contains(character);
        let pieces =
            token.split(|character: char| !character.is_alphanumeric() && !is_joiner(character));
        words.extend(
            pieces
                .map(|piece| piece.trim_matches(is_joiner))
                .filter(|word| !word.is_empty())
                .map(Scalar::text),
        );
        // A full stop before a small letter is taken for that of an abbreviation.
        let ends = match (token.trim_end_matches(['"', '\'', ')']).chars().last(), tokens.peek()) {
            (_, None) | (Some('!' | '?'), _) => true,
            (last, Some(next)) => last == Some('.') && !next.starts_with(char::is_lowercase),
        };
        if ends && !words.is_empty() {
            sentences.push(Scalar::List(std::mem::take(&mut words).into()));
        }
    }
    Scalar::List(sentences.into())
}
