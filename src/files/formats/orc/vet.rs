//! Tests the claims of an ORC file that `orc-rust` acts on unchecked. A false one would overflow
//! the stack or fail an allocation, and neither can be caught as a panic can. It also finds the
//! timestamps that the crate would misread.

use std::io::{self, Read};

use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{Footer, PostScript, Type, column_encoding, r#type};
use orc_rust::reader::metadata::read_metadata;
use orc_rust::schema::DataType;
use orc_rust::stripe::Stripe;
use prost::Message;

use super::runs::{self, RleVersion};
use crate::base::error::{Result, bail, error};
use crate::files::binary::guard::damaged;
use crate::files::input::FileReader;
use crate::files::limits::MAX_DEPTH;
use crate::files::names::shown;

/// A block's header has 23 bits for its length.
const MAX_BLOCK_BYTES: u64 = 1 << 23;

/// The densest encoding is a run of 130 bytes of booleans, in two bytes.
const MAX_VALUES_PER_BYTE: u64 = 520;

/// So few values are harmless to make room for, whether they exist or not.
const FEW_VALUES: u64 = 1 << 20;

/// Nanoseconds, with three bits below them that count dropped zeros.
const MAX_STORED_NANOS: u64 = 999_999_999 << 3 | 7;

/// Refuses a footer whose types are not a shallow tree.
pub fn footer(file: &FileReader) -> Result<()> {
    // A file ends with its footer, its postscript, and one byte for the postscript's length. This
    // reads the `len` bytes before `end`, and says where they start.
    let before = |end: u64, len: u64| {
        let start = end.checked_sub(len).ok_or_else(|| damaged("it is too short"))?;
        Result::<_>::Ok((start, file.range(start, len).map_err(damaged)?))
    };
    let (end, last) = before(file.bytes, 1)?;
    let (end, postscript) = before(end, last[0].into())?;
    let postscript = PostScript::decode(&postscript[..]).map_err(damaged)?;
    if postscript.compression_block_size() > MAX_BLOCK_BYTES {
        return Err(damaged("its block size is too large"));
    }
    let stored = before(end, postscript.footer_length())?.1;
    let mut footer = Vec::new();
    Decompressor::new(stored.into(), compression(postscript)?, Vec::new())
        .read_to_end(&mut footer)
        .map_err(damaged)?;
    check_tree(&Footer::decode(&footer[..]).map_err(damaged)?.types)
}

/// The crate makes a `Compression` only by reading a file, so it is given one of no columns with
/// the same postscript.
fn compression(postscript: PostScript) -> Result<Option<Compression>> {
    let root = Type { kind: Some(r#type::Kind::Struct.into()), ..Type::default() };
    let footer = Footer { types: vec![root], ..Footer::default() }.encode_to_vec();
    // In a compressed file each block has a header: twice its length, plus one if it is not
    // compressed after all.
    let stored_as_is = [footer.len() as u8 * 2 + 1, 0, 0];
    let header =
        if postscript.compression() == Default::default() { &[][..] } else { &stored_as_is };
    let footer_length = Some((header.len() + footer.len()) as u64);
    let postscript =
        PostScript { footer_length, metadata_length: Some(0), ..postscript }.encode_to_vec();
    let file = [header, &footer, &postscript, &[postscript.len() as u8]].concat();
    Ok(read_metadata(&mut Bytes::from(file)).map_err(damaged)?.compression())
}

/// Types are listed parents first, and each has one parent.
fn check_tree(types: &[Type]) -> Result<()> {
    let mut depths = vec![0; types.len()];
    for (parent, node) in types.iter().enumerate() {
        for child in node.subtypes.iter().map(|&child| child as usize) {
            // A depth of zero means that no parent has claimed the type yet.
            if child <= parent || depths.get(child) != Some(&0) {
                return Err(damaged("its types do not form a tree"));
            }
            depths[child] = depths[parent] + 1;
            if depths[child] > MAX_DEPTH + 1 {
                bail!(Limit, "its types are nested more than {MAX_DEPTH} deep");
            }
        }
    }
    Ok(())
}

/// Refuses a stripe with a dictionary, list or map that has more items than its streams could hold.
pub fn stripe(stripe: &Stripe) -> Result<()> {
    let streams = stripe.stream_map();
    let mut pending = stripe.columns().to_vec();
    while let Some(column) = pending.pop() {
        let total = |stream: Kind, most: u64| {
            let mut bytes = Vec::new();
            streams.get(&column, stream).read_to_end(&mut bytes).map_err(damaged)?;
            let version = match column.encoding().kind() {
                column_encoding::Kind::Direct | column_encoding::Kind::Dictionary => RleVersion::V1,
                _ => RleVersion::V2,
            };
            runs::total(&bytes, version, most)
        };
        // How many items the column claims, and the columns whose streams must hold them.
        let (claimed, mut holders) = match column.data_type() {
            DataType::List { .. } | DataType::Map { .. } => {
                let items = total(Kind::Length, u32::MAX.into())?;
                (items.ok_or_else(|| damaged("a length is impossible"))?, column.children())
            }
            DataType::Timestamp { .. } | DataType::TimestampWithLocalTimezone { .. }
                if total(Kind::Secondary, MAX_STORED_NANOS)?.is_none() =>
            {
                let name = shown(column.name());
                let error = error!(
                    Unsupported,
                    "the timestamps of {name} have fractions outside the range of a second"
                );
                return Err(
                    error.with_hint("pyarrow writes those before 1970 so; have it write Parquet")
                );
            }
            _ => (column.dictionary_size() as u64, vec![column.clone()]),
        };
        // Streams are decompressed and measured only until they have room enough.
        let mut room = FEW_VALUES;
        while claimed > room {
            let holder = holders
                .pop()
                .ok_or_else(|| damaged("a column has more items than its bytes can hold"))?;
            for kind in [Kind::Present, Kind::Length, Kind::Data] {
                room += MAX_VALUES_PER_BYTE
                    * io::copy(&mut streams.get(&holder, kind), &mut io::sink())?;
            }
            holders.extend(holder.children());
        }
        pending.extend(column.children());
    }
    Ok(())
}
