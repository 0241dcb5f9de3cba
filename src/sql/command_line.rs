//! The words of a command, as `dfs`, `ADD FILE` and a script's USING take them.

/// Splits a command at white space that is outside quotes. As in Hive, the quotes around a whole
/// word are dropped, and nothing else is special.
pub fn command_words(command: &str) -> Vec<String> {
    let mut open_quote = None;
    let is_gap = |character: char| {
        match open_quote {
            Some(quote) if character == quote => open_quote = None,
            None if matches!(character, '\'' | '"') => open_quote = Some(character),
            _ => {}
        }
        open_quote.is_none() && character.is_whitespace()
    };
    let unquoted = |word: &str| {
        let within = |quote: char| word.strip_prefix(quote)?.strip_suffix(quote);
        within('\'').or(within('"')).unwrap_or(word).to_owned()
    };
    command.split(is_gap).filter(|word| !word.is_empty()).map(unquoted).collect()
}
