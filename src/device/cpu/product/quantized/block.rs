//! Decodes a panel block of each type, a vector of columns at a time.
//!
//! A *group* is 32 rows of a block, and a *quad* is four rows of a group. Each product below is exact,
//! so a weight has the same bits with and without FMA.

use core::marker::PhantomData;

use super::super::vector::Vector;
use super::words::Words;
use crate::device::quantized::{WIDTH, words_and_halves};
use crate::element::{Native, Quantization};

/// The rows of a group.
pub const GROUP: usize = 32;

/// A block type, as a type.
pub trait Format {
    const OF: Quantization;
}

macro_rules! formats {
    ($($name:ident $of:ident),*) => {$(
        pub struct $name;

        impl Format for $name {
            const OF: Quantization = Quantization::$of;
        }
    )*};
}
formats!(Q8_0 Q8_0, Q4_0 Q4_0, Q5_0 Q5_0, Q4K Q4_K, Q6K Q6_K);

/// One group of a panel.
///
/// Each unsafe method needs a panel that has this group, and a machine that has `W`'s level. `part`
/// says which of the panel's vectors of columns to decode.
pub struct Group<W, F> {
    block: *const u8,
    /// The group's number within its block.
    number: usize,
    types: PhantomData<(W, F)>,
}

impl<W: Words, F: Format> Group<W, F> {
    /// The vectors in a row of a panel.
    pub const PARTS: usize = WIDTH / W::Floats::LANES;
    /// How many quads share a scale.
    pub const QUADS: usize = if matches!(F::OF, Quantization::Q6_K) { 4 } else { 8 };
    /// Whether each weight is its integer times its scale, with no offset.
    pub const IS_LINEAR: bool = !matches!(F::OF, Quantization::Q4_K);
    /// The bytes of a panel for each group.
    pub const BYTES: usize = F::OF.block_bytes() * WIDTH * GROUP / F::OF.block_len();

    /// The group that starts at that row of a panel.
    #[inline(always)]
    pub fn at(panel: *const u8, row: usize) -> Self {
        let (len, bytes) = const { (F::OF.block_len(), F::OF.block_bytes() * WIDTH) };
        let block = panel.wrapping_add(row / len * bytes);
        Self { block, number: row % len / GROUP, types: PhantomData }
    }

    #[inline(always)]
    unsafe fn word(&self, part: usize, word: usize) -> W {
        // SAFETY: the block has that word for each column.
        unsafe { self.block.add(4 * WIDTH * word).cast::<W>().add(part).read_unaligned() }
    }

    #[inline(always)]
    unsafe fn half(&self, part: usize, half: usize) -> W::Floats {
        let at = WIDTH * (2 * const { words_and_halves(F::OF).0 } + half) + part * W::Floats::LANES;
        // SAFETY: the block has that scale for each column.
        unsafe { W::load_halves(self.block.cast::<u16>().add(at)) }
    }

    /// The integers of a quad, as signed bytes. Those of the linear types fill their bytes from the top.
    #[inline(always)]
    pub unsafe fn quad(&self, part: usize, quad: usize) -> W {
        let group = self.number;
        // SAFETY: each word is inside a block of this type.
        unsafe {
            match const { F::OF } {
                Quantization::Q8_0 => self.word(part, quad),
                Quantization::Q4_0 => self.word(part, quad % 4).shl(4 - quad / 4 * 4).mask(0xf0),
                Quantization::Q5_0 => {
                    let both = self.word(part, 1 + quad % 4);
                    let low = if quad < 4 { both.shl(3) } else { both.shr(1) };
                    let high = self.word(part, 0).shl(7 - quad);
                    low.mask(0x78).or(high.mask(0x80))
                }
                Quantization::Q4_K => {
                    self.word(part, 3 + group / 2 * 8 + quad).shr(group % 2 * 4).mask(0x0f)
                }
                Quantization::Q6_K => {
                    let low = self.word(part, group / 4 * 16 + group % 2 * 8 + quad);
                    let high = self.word(part, 32 + group / 4 * 8 + quad).shl(6 - group % 4 * 2);
                    low.shr(group % 4 / 2 * 4).shl(2).mask(0x3c).or(high.mask(0xc0))
                }
            }
        }
    }

    /// One of the two integers of six bits that a group of Q4_K has: 0 is its scale, and 1 its offset.
    #[inline(always)]
    unsafe fn six_bits(&self, part: usize, which: usize) -> W::Floats {
        let shift = self.number % 4 * 8;
        // SAFETY: the first three words hold these integers.
        unsafe {
            let own = self.word(part, which).shr(shift);
            if self.number < 4 {
                return own.and(W::splat(0x3f)).to_floats();
            }
            let low = self.word(part, 2).shr(shift + 4 * which).and(W::splat(0x0f));
            low.or(own.shr(2).and(W::splat(0x30))).to_floats()
        }
    }

    /// What to multiply each [`byte`](Words::byte) of a quad by, and what to add then.
    #[inline(always)]
    pub unsafe fn scale_and_offset(&self, part: usize, quad: usize) -> [W::Floats; 2] {
        // SAFETY: each word and scale is inside a block of this type.
        unsafe {
            let zero = W::Floats::negative_zero();
            let (scale, unused_bits, offset) = match const { F::OF } {
                Quantization::Q8_0 => (self.half(part, 0), 0, zero),
                Quantization::Q4_0 => (self.half(part, 0), 4, zero),
                Quantization::Q5_0 => (self.half(part, 0), 3, zero),
                Quantization::Q4_K => {
                    let least = self.half(part, 1).mul_add(self.six_bits(part, 1), zero);
                    let scale = self.half(part, 0).mul_add(self.six_bits(part, 0), zero);
                    (scale, 0, least.mul_add(W::Floats::splat(-1.0), zero))
                }
                Quantization::Q6_K => {
                    let number = 2 * self.number + quad / 4;
                    let own = self.word(part, 48 + number / 4).shr(number % 4 * 8).byte(0);
                    (self.half(part, 0).mul_add(own, zero), 2 + 24, zero)
                }
            };
            [scale.mul_add(W::Floats::splat(f32::two_to(-24 - unused_bits)), zero), offset]
        }
    }
}
