//! Rewrites a Java pattern in the syntax that the two engines share.
//!
//! Every character is written as a code, and every flag is applied here. So nothing that is plain
//! to Java can be special to an engine, and an engine's extensions cannot be reached.

use super::classes;
use super::flags::Flags;

/// The deepest nesting of groups and classes.
const MAX_DEPTH: usize = 60;

/// The characters that end a line, as members of a class.
const LINE_ENDS: &str = r"\n\r\x85\x{2028}\x{2029}";

/// The error is a reason, without the pattern.
type Parsed<T> = Result<T, String>;

pub struct Translation {
    pub pattern: String,
    pub needs_backtracking: bool,
    pub anchors: Anchors,
}

/// How `^`, `$` and `\Z` are translated.
#[derive(Clone, Copy, PartialEq)]
pub enum AnchorStyle {
    /// To the engines' own anchors, which are right on most texts.
    Native,
    /// To look-around that is right on every text.
    Exact,
}

/// The anchors of a pattern that depend on line ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anchors {
    None,
    /// At the end of the text, or before the line end that closes it.
    TextEnd,
    /// At the start or the end of any line.
    Lines,
}

impl Anchors {
    /// Whether the [native](AnchorStyle::Native) translation is right for this text.
    #[inline]
    pub fn are_native_on(self, text: &str) -> bool {
        const RARE_LINE_ENDS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];
        let ends_a_line = || text.ends_with(['\n', '\r']) || text.ends_with(RARE_LINE_ENDS);
        match self {
            Self::None => true,
            Self::TextEnd => !ends_a_line(),
            // To Java no line starts at the end of the text, even if the text is empty.
            Self::Lines => !text.is_empty() && !ends_a_line() && !text.contains(RARE_LINE_ENDS),
        }
    }
}

pub fn translate(pattern: &str, style: AnchorStyle) -> Parsed<Translation> {
    let unquoted = without_quotations(pattern);
    let mut translator = Translator {
        rest: &unquoted,
        style,
        flags: Flags::default(),
        group_names: Vec::new(),
        needs_backtracking: false,
        anchors: Anchors::None,
    };
    let pattern = translator.alternatives(0)?;
    if !translator.rest.is_empty() {
        return Err("unopened group".into());
    }
    let Translator { needs_backtracking, anchors, .. } = translator;
    Ok(Translation { pattern, needs_backtracking, anchors })
}

/// A translated pattern without its last part, if that is `.*` or `.*$` and ends every match.
pub fn without_rest_of_line(translated: &str) -> Option<&str> {
    let unanchored = translated.strip_suffix(r"\z").unwrap_or(translated);
    let head = unanchored.strip_suffix(&format!("[^{LINE_ENDS}]*"))?;
    (!has_alternatives(head)).then_some(head)
}

/// The characters with which every match of a translated pattern begins, if there are any.
pub fn literal_start(translated: &str) -> Option<String> {
    let mut start = String::new();
    let mut rest = translated;
    while let Some((code, after)) = rest.strip_prefix(r"\x{").and_then(|it| it.split_once('}'))
        && !after.starts_with(['*', '?', '{'])
    {
        start.push(char::from_u32(u32::from_str_radix(code, 16).ok()?)?);
        rest = after;
    }
    (!start.is_empty() && !has_alternatives(translated)).then_some(start)
}

/// Whether a translated pattern has a `|` outside all groups.
fn has_alternatives(translated: &str) -> bool {
    // Every character is written as a code, so these three are always syntax.
    let mut depth = 0;
    translated.chars().any(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == '|' && depth == 0
    })
}

/// The pattern with each character between `\Q` and `\E` written as its code.
fn without_quotations(pattern: &str) -> String {
    let mut unquoted = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('\\') {
        unquoted += before;
        if let Some(quotation) = after.strip_prefix('Q') {
            let (quoted, following) = quotation.split_once(r"\E").unwrap_or((quotation, ""));
            unquoted.extend(quoted.chars().map(|it| format!(r"\x{{{:x}}}", u32::from(it))));
            rest = following;
        } else {
            let length = after.chars().next().map_or(0, char::len_utf8);
            unquoted.extend(["\\", &after[..length]]);
            rest = &after[length..];
        }
    }
    unquoted + rest
}

struct Translator<'p> {
    rest: &'p str,
    style: AnchorStyle,
    flags: Flags,
    /// An entry for each capturing group that has been opened.
    group_names: Vec<Option<&'p str>>,
    needs_backtracking: bool,
    anchors: Anchors,
}

/// What an escape or a plain character stands for.
enum Member {
    Character(u32),
    /// A bracketed class.
    Class(String),
}

/// Reading the pattern.
impl<'p> Translator<'p> {
    fn take(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text before the next `end`, which is consumed too.
    fn take_until(&mut self, end: char) -> Parsed<&'p str> {
        let (taken, rest) = self.rest.split_once(end).ok_or(format!("a {end} is missing"))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Skips spaces and comments, if the flag `x` allows them.
    fn skip_comments(&mut self) {
        while self.flags.has(Flags::COMMENTS) {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
            if !self.eat("#") {
                return;
            }
            self.rest = self.rest.trim_start_matches(|it| it != '\n' && it != '\r');
        }
    }
}

/// Groups, repetitions and anchors.
impl Translator<'_> {
    /// Translates up to a `)` or the end of the pattern.
    fn alternatives(&mut self, depth: usize) -> Parsed<String> {
        if depth > MAX_DEPTH {
            return Err(format!("groups are nested more than {MAX_DEPTH} deep"));
        }
        let mut translated = String::new();
        loop {
            self.skip_comments();
            if self.rest.is_empty() || self.rest.starts_with(')') {
                return Ok(translated);
            }
            if self.eat("|") {
                translated.push('|');
            } else {
                let atom = self.atom(depth)?;
                translated += &self.repeated(atom)?;
            }
        }
    }

    fn atom(&mut self, depth: usize) -> Parsed<String> {
        // Java lets a counted repetition repeat nothing.
        if self.rest.starts_with('{') {
            return Ok(String::new());
        }
        let member = match self.take().unwrap_or_default() {
            '(' => return self.group(depth + 1),
            '^' if self.flags.has(Flags::MULTILINE) => return Ok(self.line_start()),
            '^' => return Ok(r"\A".into()),
            '$' if self.flags.has(Flags::MULTILINE) => return Ok(self.line_end()),
            '$' => return Ok(self.text_end()),
            '.' if self.flags.has(Flags::DOT_ALL) => return Ok("(?s:.)".into()),
            '.' if self.flags.has(Flags::UNIX_LINES) => return Ok(r"[^\n]".into()),
            '.' => return Ok(format!("[^{LINE_ENDS}]")),
            dangling @ ('*' | '+' | '?') => return Err(format!("{dangling} repeats nothing")),
            '[' => Member::Class(self.class(depth + 1)?),
            '\\' => match self.escape_outside_class()? {
                Some(translated) => return Ok(translated),
                None => self.escape()?,
            },
            plain => Member::Character(plain.into()),
        };
        let class = match member {
            Member::Character(code) if self.is_plain(code) => {
                return Ok(format!(r"\x{{{code:x}}}"));
            }
            Member::Character(code) => format!("[{}]", classes::range(code..=code, self.flags)),
            Member::Class(class) => class,
        };
        let folds_all = self.flags.has(Flags::IGNORE_CASE) && self.flags.has(Flags::UNICODE_CASE);
        Ok(if folds_all { format!("(?i:{class})") } else { class })
    }

    /// Whether the code is a character, and matches only itself.
    fn is_plain(&self, code: u32) -> bool {
        char::from_u32(code).is_some() && !self.flags.has(Flags::IGNORE_CASE)
    }

    /// The atom with the quantifier that follows it, if one does.
    fn repeated(&mut self, atom: String) -> Parsed<String> {
        self.skip_comments();
        let quantifier = match self.rest.chars().next() {
            Some('*' | '+' | '?') if !atom.is_empty() => self.take().into_iter().collect(),
            Some('{') => self.counted_quantifier()?,
            _ => return Ok(atom),
        };
        self.skip_comments();
        let is_lazy = self.eat("?");
        let is_possessive = !is_lazy && self.eat("+");
        // The engines refuse to repeat what has no width. Once is as good as many times.
        let is_assertion = ["(?=", "(?!", "(?<=", "(?<!", r"\A", r"\z", r"\b", r"\B", r"\G"]
            .iter()
            .any(|start| atom.starts_with(start));
        if atom.is_empty() || atom == "(?:)" || is_assertion {
            let is_optional = quantifier.starts_with(['*', '?']) || quantifier.starts_with("{0");
            return Ok(if is_optional { format!("(?:{atom}|)") } else { atom });
        }
        self.needs_backtracking |= is_possessive;
        Ok(match (is_lazy, is_possessive) {
            (true, _) => format!("{atom}{quantifier}?"),
            (_, true) => format!("(?>{atom}{quantifier})"),
            _ => atom + &quantifier,
        })
    }

    /// `{n}`, `{n,}` or `{n,m}`.
    fn counted_quantifier(&mut self) -> Parsed<String> {
        let malformed = || "a { must start a repetition such as {2,5}, or be escaped".to_owned();
        let count = |digits: &str| {
            let is_number = digits.bytes().all(|digit| digit.is_ascii_digit());
            digits.parse::<i32>().ok().filter(|_| is_number).ok_or_else(malformed)
        };
        self.take();
        let counts = self.take_until('}').map_err(|_| malformed())?;
        match counts.split_once(',') {
            None => Ok(format!("{{{}}}", count(counts)?)),
            Some((least, "")) => Ok(format!("{{{},}}", count(least)?)),
            Some((least, most)) if count(least)? <= count(most)? => {
                Ok(format!("{{{},{}}}", count(least)?, count(most)?))
            }
            Some(_) => Err(malformed()),
        }
    }

    /// Translates what follows a `(`.
    fn group(&mut self, depth: usize) -> Parsed<String> {
        let outer_flags = self.flags;
        let special = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.eat(kind));
        let opening = if let Some(kind) = special {
            self.needs_backtracking = true;
            format!("({kind}")
        } else if self.eat("?<") {
            let name = self.take_until('>')?;
            let is_name = name.starts_with(|it: char| it.is_ascii_alphabetic())
                && name.chars().all(|it| it.is_ascii_alphanumeric());
            if !is_name || self.group_names.contains(&Some(name)) {
                return Err(format!("a group cannot be named '{name}'"));
            }
            self.group_names.push(Some(name));
            format!("(?<{name}>")
        } else if self.eat("?") {
            self.read_flags();
            // Flags that stand alone hold until the enclosing group ends.
            if self.eat(")") {
                return Ok(String::new());
            }
            if !self.eat(":") {
                return Err("unknown flag or kind of group".into());
            }
            "(?:".into()
        } else {
            self.group_names.push(None);
            "(".into()
        };
        let body = self.alternatives(depth)?;
        if !self.eat(")") {
            return Err("unclosed group".into());
        }
        self.flags = outer_flags;
        Ok(format!("{opening}{body})"))
    }

    /// Reads flags such as `im-s`.
    fn read_flags(&mut self) {
        let next_flag = |rest: &str| rest.chars().next().and_then(Flags::of_letter);
        while let Some(flag) = next_flag(self.rest) {
            self.flags = self.flags.with(flag);
            self.take();
        }
        if self.eat("-") {
            while let Some(flag) = next_flag(self.rest) {
                self.flags = self.flags.without(flag);
                self.take();
            }
        }
    }

    fn text_end(&mut self) -> String {
        let exact = if self.flags.has(Flags::UNIX_LINES) {
            r"(?=\n?\z)".into()
        } else {
            format!(r"(?=(?:\r\n|[{LINE_ENDS}])?\z)(?!(?<=\r)\n)")
        };
        self.anchor(Anchors::TextEnd, r"\z", exact)
    }

    fn line_end(&mut self) -> String {
        if self.flags.has(Flags::UNIX_LINES) {
            return "(?m:$)".into();
        }
        self.anchor(Anchors::Lines, "(?mR:$)", format!(r"(?=[{LINE_ENDS}]|\z)(?!(?<=\r)\n)"))
    }

    fn line_start(&mut self) -> String {
        if self.flags.has(Flags::UNIX_LINES) {
            return self.anchor(Anchors::Lines, "(?m:^)", r"(?<![^\n])(?!\z)".into());
        }
        self.anchor(Anchors::Lines, "(?mR:^)", format!(r"(?<![^{LINE_ENDS}])(?!(?<=\r)\n|\z)"))
    }

    /// Records an anchor, and picks its translation.
    fn anchor(&mut self, kind: Anchors, native: &str, exact: String) -> String {
        self.anchors = self.anchors.max(kind);
        if self.style == AnchorStyle::Native {
            return native.into();
        }
        self.needs_backtracking = true;
        exact
    }

    /// Translates what follows a backslash, if it is one of the escapes that no class can hold.
    fn escape_outside_class(&mut self) -> Parsed<Option<String>> {
        let before = self.rest;
        Ok(Some(match self.take() {
            Some(letter @ ('A' | 'z' | 'b' | 'B')) => format!("\\{letter}"),
            Some('Z') => self.text_end(),
            Some('G') => {
                self.needs_backtracking = true;
                r"\G".into()
            }
            Some('R') => r"(?:\r\n|[\n-\r\x85\x{2028}\x{2029}])".into(),
            Some('X') => r"(?:\r\n|(?s:.)\p{Grapheme_Extend}*)".into(),
            Some('k') if self.eat("<") => {
                let name = self.take_until('>')?;
                let index = self.group_names.iter().position(|known| *known == Some(name));
                self.back_reference(index.ok_or(format!("no group is named '{name}'"))? + 1)
            }
            Some(digit @ '1'..='9') => {
                // More digits belong to the number for as long as there is such a group.
                let mut group = digit as usize - '0' as usize;
                while let Some(digit) = self.rest.chars().next().and_then(|it| it.to_digit(10))
                    && group * 10 + digit as usize <= self.group_names.len()
                {
                    group = group * 10 + digit as usize;
                    self.take();
                }
                self.back_reference(group)
            }
            _ => {
                self.rest = before;
                return Ok(None);
            }
        }))
    }

    fn back_reference(&mut self, group: usize) -> String {
        self.needs_backtracking = true;
        let flag = if self.flags.has(Flags::IGNORE_CASE) { "i" } else { "" };
        format!(r"(?{flag}:\k<{group}>)")
    }
}

/// Characters and classes.
impl Translator<'_> {
    /// Translates what follows a `[`.
    fn class(&mut self, depth: usize) -> Parsed<String> {
        if depth > MAX_DEPTH {
            return Err(format!("classes are nested more than {MAX_DEPTH} deep"));
        }
        let negation = if self.eat("^") { "^" } else { "" };
        // The operands of `&&`. Each is a union of members.
        let mut operands = Vec::new();
        let mut members = String::new();
        loop {
            self.skip_comments();
            // A `]` that comes first is an ordinary character.
            let is_first = members.is_empty() && operands.is_empty();
            if !is_first && self.eat("]") {
                break;
            }
            if self.eat("&&") {
                operands.push(std::mem::take(&mut members));
            } else if self.eat("[") {
                members += &self.class(depth + 1)?;
            } else {
                members += &self.range()?;
            }
        }
        operands.push(members);
        operands.retain(|operand| !operand.is_empty());
        Ok(format!("[{negation}{}]", operands.join("&&")))
    }

    /// A member of a class, or a range from one character to another.
    fn range(&mut self) -> Parsed<String> {
        let first = match self.member()? {
            Member::Character(code) => code,
            Member::Class(class) => return Ok(class),
        };
        let is_last_member = self.rest.starts_with("-]") || self.rest.starts_with("-[");
        if is_last_member || !self.eat("-") {
            return Ok(classes::range(first..=first, self.flags));
        }
        match self.member()? {
            Member::Character(last) if first <= last => {
                Ok(classes::range(first..=last, self.flags))
            }
            _ => Err("invalid range in a character class".into()),
        }
    }

    fn member(&mut self) -> Parsed<Member> {
        match self.take().ok_or("unclosed character class")? {
            '\\' => self.escape(),
            plain => Ok(Member::Character(plain.into())),
        }
    }

    /// Reads what follows a backslash, as a character or a class.
    fn escape(&mut self) -> Parsed<Member> {
        let letter = self.take().ok_or("it ends in a backslash")?;
        if let Some(class) = classes::predefined(letter, self.flags) {
            return Ok(Member::Class(class));
        }
        let code = match letter {
            'p' | 'P' => return self.property(letter).map(Member::Class),
            't' => Some(0x09),
            'n' => Some(0x0a),
            'f' => Some(0x0c),
            'r' => Some(0x0d),
            'a' => Some(0x07),
            'e' => Some(0x1b),
            'c' => self.take().map(|control| u32::from(control) ^ 64),
            '0' => self.octal(),
            'x' if self.eat("{") => hexadecimal(self.take_until('}')?),
            'x' => self.hexadecimal_digits(2),
            'u' => self.utf16_escape(),
            _ if letter.is_ascii_alphanumeric() => None,
            _ => Some(letter.into()),
        };
        code.map(Member::Character).ok_or(format!("invalid escape \\{letter}"))
    }

    /// The class of `\p` or `\P`, whose name is one letter or is in braces.
    fn property(&mut self, letter: char) -> Parsed<String> {
        let name: String = if self.eat("{") {
            self.take_until('}')?.into()
        } else {
            self.take().into_iter().collect()
        };
        let members =
            classes::property(&name, self.flags).ok_or(format!("unknown property '{name}'"))?;
        let negation = if letter == 'P' { "^" } else { "" };
        Ok(format!("[{negation}{members}]"))
    }

    /// Up to three octal digits, for as long as their value fits a byte.
    fn octal(&mut self) -> Option<u32> {
        let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
        let count = self.rest.chars().take(most).take_while(|digit| digit.is_digit(8)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        u32::from_str_radix(digits, 8).ok()
    }

    fn hexadecimal_digits(&mut self, count: usize) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        hexadecimal(digits)
    }

    /// The digits of a `\u` escape. Two escapes that are a surrogate pair make one character.
    fn utf16_escape(&mut self) -> Option<u32> {
        let unit = self.hexadecimal_digits(4)?;
        let before_second = self.rest;
        if (0xd800..0xdc00).contains(&unit)
            && self.eat(r"\u")
            && let Some(low @ 0xdc00..0xe000) = self.hexadecimal_digits(4)
        {
            return Some(0x1_0000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
        }
        self.rest = before_second;
        Some(unit)
    }
}

/// The code that the digits spell, if Unicode goes that far.
fn hexadecimal(digits: &str) -> Option<u32> {
    let code = u32::from_str_radix(digits, 16).ok()?;
    (!digits.starts_with('+') && code <= char::MAX.into()).then_some(code)
}
