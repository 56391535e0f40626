//! What C calls each element type, and the range of an integer.

use crate::element::{Class, Kind};

/// Half floats are their bits, and a quantised factor is its bytes.
pub fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "b8",
        Kind::C32 => "c32",
        Kind::C64 => "c64",
        _ if kind.is_quantized() => "u8",
        _ => kind.name(),
    }
}

/// The least and the greatest value of an integer type or `bool`.
pub fn range(kind: Kind) -> (i128, i128) {
    let bits = if kind.class() == Class::Boolean { 1 } else { 8 * kind.size() };
    match name(kind).starts_with('i') {
        true => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
        false => (0, (1 << bits) - 1),
    }
}
