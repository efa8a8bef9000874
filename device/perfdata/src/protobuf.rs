//! The little of protobuf's wire format that simpleperf's FILE2 feature needs.

use crate::Cursor;

/// What one field of a message holds.
pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn varint(c: &mut Cursor<'_>) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = c.u8()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The fields of a message, up to the first that is malformed.
pub fn fields(message: &[u8]) -> impl Iterator<Item = (u64, Value<'_>)> {
    let mut c = Cursor(message);
    std::iter::from_fn(move || {
        let key = varint(&mut c)?;
        let length = match key & 7 {
            0 => return Some((key >> 3, Value::Number(varint(&mut c)?))),
            1 => 8,
            2 => varint(&mut c)?,
            5 => 4,
            _ => return None,
        };
        Some((key >> 3, Value::Bytes(c.take(length)?)))
    })
}

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn put_number(out: &mut Vec<u8>, field: u64, value: u64) {
    put_varint(out, field << 3);
    put_varint(out, value);
}

pub fn put_bytes(out: &mut Vec<u8>, field: u64, bytes: &[u8]) {
    put_varint(out, field << 3 | 2);
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}
