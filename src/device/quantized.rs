//! How a quantised factor lies in memory, on every device.
//!
//! Its columns are cut into *panels* of [`WIDTH`], and the last panel is padded with zeros. A panel
//! holds one *panel block* after another, down its columns. A panel block interleaves the GGUF blocks
//! of its columns: it has each column's first 32-bit word, then each one's second word, and so on,
//! and then their `f16` scales in the same way. So neighbouring lanes of a vector, or neighbouring
//! work-items, decode neighbouring columns. Where GGUF adds a bias to signed integers, their top bits are
//! flipped, which leaves them in two's complement.
//!
//! The layout of such a factor has a quantised kind, an offset in bytes and strides of 0.

use core::ops::Range;

use crate::element::Quantization;
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
use crate::layout::Layout2d;

/// The columns of a panel.
pub const WIDTH: usize = 16;

/// The bytes of a GGUF block that are `f16` scales. The other bytes are its words.
const fn scale_bytes(of: Quantization) -> Range<usize> {
    match of {
        Quantization::Q4_K => 0..4,
        Quantization::Q6_K => 208..210,
        _ => 0..2,
    }
}

/// The number of 32-bit words in a block, and that of its `f16` scales.
pub const fn words_and_halves(of: Quantization) -> (usize, usize) {
    let Range { start, end } = scale_bytes(of);
    ((of.block_bytes() - (end - start)) / 4, (end - start) / 2)
}

/// The size of one panel of a factor with that many rows.
pub const fn panel_bytes(of: Quantization, rows: usize) -> usize {
    rows / of.block_len() * of.block_bytes() * WIDTH
}

/// The size of a factor.
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub fn bytes(factor: &Layout2d) -> usize {
    factor.cols.div_ceil(WIDTH) * panel_bytes(Quantization::of(factor.kind), factor.rows)
}

/// Some columns of a factor, which start at a multiple of [`WIDTH`].
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
pub fn columns(factor: Layout2d, cols: Range<usize>) -> Layout2d {
    debug_assert!(cols.start.is_multiple_of(WIDTH) && cols.end <= factor.cols);
    let skipped = cols.start / WIDTH * panel_bytes(Quantization::of(factor.kind), factor.rows);
    Layout2d { offset: factor.offset + skipped as isize, cols: cols.len(), ..factor }
}

/// Calls `each` on every word and scale of one column. It gets their place among the column's GGUF
/// blocks, their place in the panel, and their number in the block.
#[inline(always)]
fn for_each_field(
    of: Quantization,
    (column_bytes, lane): (usize, usize),
    mut each: impl FnMut(Range<usize>, usize, usize),
) {
    let ((words, halves), scales) = (words_and_halves(of), scale_bytes(of));
    let first_word = if scales.start == 0 { scales.end } else { 0 };
    for block in (0..column_bytes).step_by(of.block_bytes()) {
        for word in 0..words {
            let at = block + first_word + 4 * word;
            each(at..at + 4, WIDTH * (block + 4 * word) + 4 * lane, word);
        }
        for half in 0..halves {
            let at = block + scales.start + 2 * half;
            each(at..at + 2, WIDTH * (block + 4 * words + 2 * half) + 2 * lane, half);
        }
    }
}

/// The bits of word number `number` that are flipped.
#[inline(always)]
fn top_bits(of: Quantization, number: usize) -> u32 {
    match (of, number) {
        (Quantization::Q4_0, _) => 0x8888_8888,
        (Quantization::Q5_0, 0) => 0xffff_ffff,
        (Quantization::Q6_K, 32..48) => 0xaaaa_aaaa,
        _ => 0,
    }
}

/// Transposes the first word of a Q5_0 block as a matrix of bits with that many columns.
///
/// A Q5_0 block has the fifth bit of weight `4 * quad + byte` at that position. A panel has it at
/// `8 * byte + quad`, so that one shift lines up four of those bits with their four bytes.
#[inline(always)]
fn transposed_bits(of: Quantization, number: usize, word: u32, cols: u32) -> u32 {
    if (of, number) != (Quantization::Q5_0, 0) {
        return word;
    }
    (0..32)
        .fold(0, |moved, bit| moved | (word >> bit & 1) << (bit % cols * (32 / cols) + bit / cols))
}

/// Writes the GGUF blocks of one column into its lane of a panel.
pub fn interleave(of: Quantization, column: &[u8], panel: &mut [u8], lane: usize) {
    for_each_field(of, (column.len(), lane), |from, to, number| match column[from] {
        [a, b, c, d] => {
            let word = u32::from_le_bytes([a, b, c, d]);
            let word = transposed_bits(of, number, word ^ top_bits(of, number), 4);
            panel[to..to + 4].copy_from_slice(&word.to_ne_bytes());
        }
        [a, b] => panel[to..to + 2].copy_from_slice(&u16::from_le_bytes([a, b]).to_ne_bytes()),
        _ => unreachable!("a field is a word or a scale"),
    });
}

/// The reverse of [`interleave`].
pub fn separate(of: Quantization, column: &mut [u8], panel: &[u8], lane: usize) {
    for_each_field(of, (column.len(), lane), |to, from, number| match panel[from..][..to.len()] {
        [a, b, c, d] => {
            let word = u32::from_ne_bytes([a, b, c, d]);
            let word = transposed_bits(of, number, word, 8) ^ top_bits(of, number);
            column[to].copy_from_slice(&word.to_le_bytes());
        }
        [a, b] => column[to].copy_from_slice(&u16::from_ne_bytes([a, b]).to_le_bytes()),
        _ => unreachable!("a field is a word or a scale"),
    });
}
