//! The binary encoding of everything that is stored, and the only user of bincode.
//!
//! It is not self-describing. So a stored type never gains, loses or reorders a field, and an enum only gains variants
//! at its end.

use bincode::config::{self, Configuration, Limit, LittleEndian, Varint};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The largest record, and the largest checkpoint.
pub(crate) const RECORD_BYTES: usize = 256 << 20;

/// Without a limit, a damaged length would make decoding allocate until the process aborts. The limit counts decoded
/// bytes, of which a small integer takes eight.
const CONFIG: Configuration<LittleEndian, Varint, Limit<{ RECORD_BYTES * 8 }>> = config::standard().with_limit();

/// Appends the encoding of `value` to `bytes`.
///
/// # Panics
/// If the type can't be encoded at all, such as a sequence of unknown length.
pub fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, bytes, CONFIG).expect("stored types can be encoded");
}

/// Decodes one value from the front of `bytes`, and moves past it.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, String> {
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, CONFIG).map_err(|error| error.to_string())?;
    *bytes = &bytes[length..];
    Ok(value)
}

/// Appends a checksum of `bytes` to them.
pub(crate) fn seal(bytes: &mut Vec<u8>) {
    let sum = crc32fast::hash(bytes);
    bytes.extend(sum.to_le_bytes());
}

/// The bytes before the checksum, if it is right.
pub(crate) fn unseal(bytes: &[u8]) -> Result<&[u8], String> {
    let sealed = bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body) == u32::from_le_bytes(**sum));
    sealed.map(|(body, _)| body).ok_or_else(|| "a checksum does not match".into())
}

pub(crate) fn compress(bytes: &[u8]) -> Bytes {
    // A copy has no spare room.
    Bytes::copy_from_slice(&lz4_flex::compress_prepend_size(bytes))
}

/// Undoes [`compress`]. Damaged input gives no bytes, which then fail their checksum as any other damage does.
pub(crate) fn expand(bytes: &[u8]) -> Bytes {
    // LZ4 can't shrink anything further than this, so a damaged length makes nothing large.
    let sized = lz4_flex::block::uncompressed_size(bytes).ok().filter(|(size, rest)| *size <= 255 * rest.len());
    sized.and_then(|(size, rest)| lz4_flex::decompress(rest, size).ok()).unwrap_or_default().into()
}
