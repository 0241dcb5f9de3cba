//! JSON's strings, arrays and objects, appended to a buffer. [`format`](super::format) fills them
//! with values.

/// In double quotes, with JSON's escapes. Bytes that are not UTF-8 become U+FFFD.
pub fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    let written = match simdutf8::basic::from_utf8(text) {
        Ok(text) => serde_json::to_writer(out, text),
        Err(_) => serde_json::to_writer(out, &*String::from_utf8_lossy(text)),
    };
    written.expect("a string can always be written to a vector");
}

pub fn write_array<T>(
    out: &mut Vec<u8>,
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut Vec<u8>, T),
) {
    out.push(b'[');
    write_with_commas(out, items, write_item);
    out.push(b']');
}

pub fn write_object<T: Copy>(
    out: &mut Vec<u8>,
    entries: impl Iterator<Item = T>,
    write_key: impl Fn(&mut Vec<u8>, T),
    write_value: impl Fn(&mut Vec<u8>, T),
) {
    out.push(b'{');
    write_with_commas(out, entries, |out, entry| {
        write_key(out, entry);
        out.push(b':');
        write_value(out, entry);
    });
    out.push(b'}');
}

fn write_with_commas<T>(
    out: &mut Vec<u8>,
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut Vec<u8>, T),
) {
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(out, item);
    }
}
