//! Seeded GGUF blocks, and a decoder that takes one weight at a time, as ggml's documents describe it.

use fusemat::prelude::*;

pub const TYPES: [Quantization; 5] = [
    Quantization::Q8_0,
    Quantization::Q4_0,
    Quantization::Q5_0,
    Quantization::Q4_K,
    Quantization::Q6_K,
];

fn half(bytes: &[u8]) -> f32 {
    let bits = i32::from(u16::from_le_bytes([bytes[0], bytes[1]]));
    let (sign, exponent, fraction) =
        (if bits >> 15 == 1 { -1.0 } else { 1.0 }, bits >> 10 & 31, bits & 1023);
    let whole = if exponent == 0 { fraction } else { fraction + 1024 };
    sign * whole as f32 / (1u32 << 24) as f32 * (1u32 << (exponent.max(1) - 1)) as f32
}

fn weight(of: Quantization, block: &[u8], at: usize) -> f32 {
    let nibble = |byte: u8, which: usize| byte >> (4 * which) & 15;
    match of {
        Quantization::Q8_0 => half(block) * f32::from(block[2 + at] as i8),
        Quantization::Q4_0 => half(block) * (f32::from(nibble(block[2 + at % 16], at / 16)) - 8.0),
        Quantization::Q5_0 => {
            let fifth = block[2 + at / 8] >> (at % 8) & 1;
            half(block) * (f32::from(nibble(block[6 + at % 16], at / 16) + 16 * fifth) - 16.0)
        }
        Quantization::Q4_K => {
            let (part, packed) = (at / 32, &block[4..16]);
            let [scale, least] = [0, 1].map(|which| match part {
                0..4 => packed[4 * which + part] & 63,
                _ => nibble(packed[4 + part], which) + 16 * (packed[4 * which + part - 4] >> 6),
            });
            let integer = nibble(block[16 + at / 64 * 32 + at % 32], part % 2);
            half(block) * f32::from(scale) * f32::from(integer)
                - half(&block[2..]) * f32::from(least)
        }
        _ => {
            let low = nibble(block[at / 128 * 64 + at % 64], at % 128 / 64);
            let high = block[128 + at / 128 * 32 + at % 32] >> (at % 128 / 32 * 2) & 3;
            let scale = half(&block[208..]) * f32::from(block[192 + at / 16] as i8);
            scale * (f32::from(low + 16 * high) - 32.0)
        }
    }
}

/// The blocks of a factor, and its weights in row-major order. The scales have both signs, and some
/// are subnormal.
pub fn random_blocks(of: Quantization, (rows, cols): (usize, usize)) -> (Vec<u8>, Vec<f32>) {
    let (len, size, mut random) = (of.block_len(), of.block_bytes(), fastrand::Rng::with_seed(29));
    let mut blocks = Vec::from_iter((0..rows * cols / len * size).map(|_| random.u8(..)));
    let tops: &[usize] = match of {
        Quantization::Q4_K => &[1, 3],
        Quantization::Q6_K => &[209],
        _ => &[1],
    };
    blocks.chunks_mut(size).for_each(|block| tops.iter().for_each(|&top| block[top] &= 0x8f));
    let weights = (0..rows * cols).map(|at| at % cols * rows + at / cols);
    let weights = weights.map(|at| weight(of, &blocks[at / len * size..], at % len)).collect();
    (blocks, weights)
}
