//! The block types of quantised weights, and how floats are rounded to two of them.

use core::fmt;

use super::Kind;
use super::f16_bits::narrow_f16;

/// A block type of [`Quantized`](crate::Quantized) weights. The names and the bytes are those of
/// GGUF files.
///
/// A block holds small integers, and the scales that turn those into weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(non_camel_case_types, reason = "these are the types' names everywhere else")]
pub enum Quantization {
    /// 32 integers of 8 bits with one scale: 8.5 bits for each weight.
    Q8_0,
    /// 32 integers of 4 bits with one scale: 4.5 bits for each weight.
    Q4_0,
    /// 32 integers of 5 bits with one scale: 5.5 bits for each weight.
    Q5_0,
    /// 256 integers of 4 bits, with a scale and an offset for each 32: 4.5 bits for each weight.
    Q4_K,
    /// 256 integers of 6 bits, with a scale for each 16: 6.5625 bits for each weight.
    Q6_K,
}

impl Quantization {
    /// The number of weights in a block.
    pub const fn block_len(self) -> usize {
        match self {
            Self::Q8_0 | Self::Q4_0 | Self::Q5_0 => 32,
            Self::Q4_K | Self::Q6_K => 256,
        }
    }

    /// The size of a block in bytes.
    pub const fn block_bytes(self) -> usize {
        match self {
            Self::Q8_0 => 34,
            Self::Q4_0 => 18,
            Self::Q5_0 => 22,
            Self::Q4_K => 144,
            Self::Q6_K => 210,
        }
    }

    pub(crate) const fn kind(self) -> Kind {
        match self {
            Self::Q8_0 => Kind::Q8_0,
            Self::Q4_0 => Kind::Q4_0,
            Self::Q5_0 => Kind::Q5_0,
            Self::Q4_K => Kind::Q4K,
            Self::Q6_K => Kind::Q6K,
        }
    }

    /// The block type of a quantised kind.
    pub(crate) fn of(kind: Kind) -> Self {
        let all = [Self::Q8_0, Self::Q4_0, Self::Q5_0, Self::Q4_K, Self::Q6_K];
        all.into_iter().find(|each| each.kind() == kind).expect("the kind is quantised")
    }

    /// How to round weights to this type, if this crate can.
    pub(crate) fn rounding(self) -> Option<Rounding> {
        match self {
            Self::Q8_0 => Some(round_q8_0),
            Self::Q4_0 => Some(round_q4_0),
            _ => None,
        }
    }
}

impl fmt::Display for Quantization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.kind().name())
    }
}

/// Fills a block from its weights, with the roundings of ggml's reference. It returns `false` if a
/// weight is not finite, or the scale is too large for an `f16`.
pub(crate) type Rounding = fn(&[f32; 32], &mut [u8]) -> bool;

/// The greatest magnitude, or a NaN if there is one.
fn greatest(weights: &[f32; 32]) -> f32 {
    f32::from_bits(weights.iter().fold(0, |most, weight| most.max(weight.abs().to_bits())))
}

/// Stores a block's scale, and gives the factor that turns weights into its integers.
fn store_scale(scale: f32, block: &mut [u8]) -> Option<f32> {
    let bits = narrow_f16(scale);
    block[..2].copy_from_slice(&bits.to_le_bytes());
    (bits & 0x7c00 != 0x7c00).then(|| if scale == 0.0 { 0.0 } else { 1.0 / scale })
}

fn round_q8_0(weights: &[f32; 32], block: &mut [u8]) -> bool {
    let Some(factor) = store_scale(greatest(weights) / 127.0, block) else { return false };
    for (byte, weight) in block[2..].iter_mut().zip(weights) {
        // This rounds halves away from zero, as `round` does, but is no call.
        let scaled = weight * factor;
        *byte = (scaled + 0.5f32.next_down().copysign(scaled)) as i8 as u8;
    }
    true
}

fn round_q4_0(weights: &[f32; 32], block: &mut [u8]) -> bool {
    let most = greatest(weights);
    let extreme =
        weights.iter().find(|weight| weight.abs() == most).filter(|_| most > 0.0).unwrap_or(&most);
    let Some(factor) = store_scale(extreme / -8.0, block) else { return false };
    let nibble = |weight: f32| ((weight * factor + 8.5) as u8).min(15);
    for (place, byte) in block[2..18].iter_mut().enumerate() {
        *byte = nibble(weights[place]) | nibble(weights[place + 16]) << 4;
    }
    true
}
