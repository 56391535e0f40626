//! Copies tiles between any strides and dense rows. It knows only the size of an element.
//!
//! Each unsafe function here needs two streams with `dims` elements of one size, of which the
//! second overlaps nothing in use.

use core::mem::MaybeUninit;

use super::kernel::Stream;
use super::simd::{self, Loop};
use crate::element::op::Machine;

/// How many bytes past its last row [`gather`] may write.
pub(super) const SLACK: usize = 64;

type Dims = (usize, usize);
/// Bytes ask for no alignment, and may be those of a destination that has no values yet.
type Bytes<const N: usize> = MaybeUninit<[u8; N]>;

macro_rules! by_size {
    ($size:expr, $function:ident $arguments:tt) => {
        match $size {
            1 => $function::<1>$arguments,
            2 => $function::<2>$arguments,
            4 => $function::<4>$arguments,
            8 => $function::<8>$arguments,
            _ => $function::<16>$arguments,
        }
    };
}

/// Copies into scratch: dense rows, in one piece of memory that has [`SLACK`] spare bytes.
pub(super) unsafe fn gather(from: &Stream, to: &Stream, dims: Dims) {
    // SAFETY: the caller's promise.
    unsafe {
        let rows = if from.row_step == 0 { 1 } else { dims.0 };
        match from.col_step {
            0 => simd::dispatch::<Repeat>()(&(*from, *to, (rows, dims.1))),
            _ => exactly(from, to, (rows, dims.1)),
        }
        // A broadcast row doubles until it fills the tile.
        let (mut done, all) = (rows * to.row_step as usize, dims.0 * to.row_step as usize);
        while done < all {
            to.start.add(done).copy_from_nonoverlapping(to.start, done.min(all - done));
            done *= 2;
        }
    }
}

/// Copies, and touches nothing else.
pub(super) unsafe fn exactly(from: &Stream, to: &Stream, dims: Dims) {
    let size = from.size as isize;
    // SAFETY: the caller's promise.
    unsafe {
        match (from.col_step == size, to.col_step == size) {
            (true, true) if dims.1 * from.size <= 32 => {
                by_size!(
                    1usize << (dims.1 * from.size).min(16).ilog2(),
                    short_rows(*from, *to, dims)
                )
            }
            (true, true) => (0..dims.0).for_each(|row| {
                to.address(row, 0)
                    .copy_from_nonoverlapping(from.address(row, 0), dims.1 * from.size)
            }),
            (false, true) if from.row_step == size => {
                by_size!(from.size, transpose(*from, *to, dims))
            }
            (true, false) if to.row_step == size => {
                by_size!(from.size, transpose(from.transposed(), to.transposed(), (dims.1, dims.0)))
            }
            _ if from.reads_down() || to.reads_down() => {
                by_size!(
                    from.size,
                    one_by_one(from.transposed(), to.transposed(), (dims.1, dims.0))
                )
            }
            _ => by_size!(from.size, one_by_one(*from, *to, dims)),
        }
    }
}

#[inline(always)]
unsafe fn one_by_one<const SIZE: usize>(from: Stream, to: Stream, (rows, cols): Dims) {
    for row in 0..rows {
        for col in 0..cols {
            // SAFETY: the position is inside both streams.
            unsafe { *to.address(row, col).cast::<Bytes<SIZE>>() = *from.address(row, col).cast() };
        }
    }
}

/// Dense rows of `PIECE` to twice as many bytes, each as two pieces that may overlap.
unsafe fn short_rows<const PIECE: usize>(from: Stream, to: Stream, (rows, cols): Dims) {
    let last = cols * from.size - PIECE;
    for row in 0..rows {
        let (from, to) = (from.address(row, 0), to.address(row, 0));
        // SAFETY: both pieces are inside the row.
        unsafe {
            *to.cast::<Bytes<PIECE>>() = *from.cast();
            *to.add(last).cast::<Bytes<PIECE>>() = *from.add(last).cast();
        }
    }
}

/// Fills each row with its first element, in whole vectors. The next row overwrites the excess.
struct Repeat;

impl Loop for Repeat {
    type Args = (Stream, Stream, Dims);

    #[inline(always)]
    unsafe fn run<M: Machine>(&(from, to, dims): &Self::Args) {
        #[inline(always)]
        unsafe fn fill<W: Copy, const LANES: usize>(from: Stream, to: Stream, (rows, cols): Dims) {
            // SAFETY: a source holds values, and a row's last vector ends within the slack.
            let each = |row, vectors: usize| unsafe {
                let vector = [from.address(row, 0).cast::<W>().read_unaligned(); LANES];
                (0..vectors).for_each(|index| {
                    to.address(row, 0).cast::<[W; LANES]>().add(index).write_unaligned(vector)
                });
            };
            match cols.div_ceil(LANES) {
                1 => (0..rows).for_each(|row| each(row, 1)),
                vectors => (0..rows).for_each(|row| each(row, vectors)),
            }
        }
        // SAFETY: the caller keeps the conditions of `gather`.
        unsafe {
            match from.size {
                1 => fill::<u8, 32>(from, to, dims),
                2 => fill::<u16, 16>(from, to, dims),
                4 if dims.1 <= 4 => fill::<u32, 4>(from, to, dims),
                4 => fill::<u32, 8>(from, to, dims),
                8 => fill::<u64, 4>(from, to, dims),
                _ => fill::<[u64; 2], 2>(from, to, dims),
            }
        }
    }
}

/// From dense columns of values to dense rows, in squares of 16 bytes a side.
unsafe fn transpose<const SIZE: usize>(from: Stream, to: Stream, (rows, cols): Dims) {
    let side = 16 / SIZE;
    let (height, width) = (rows / side * side, cols / side * side);
    // SAFETY: each square, and each of the two edges, is inside both streams.
    unsafe {
        for col in (0..width).step_by(side) {
            for row in (0..height).step_by(side) {
                let mut lines = [[0; 16]; 16];
                for (index, line) in lines[..side].iter_mut().enumerate() {
                    *line = *from.address(row, col + index).cast();
                }
                // Interleaving the two halves of the lines, once for each bit of an index,
                // exchanges the indices.
                for _ in 0..side.ilog2() {
                    let old = lines;
                    for index in 0..side / 2 {
                        [lines[2 * index], lines[2 * index + 1]] =
                            interleave::<SIZE>(old[index], old[index + side / 2]);
                    }
                }
                for (index, line) in lines[..side].iter().enumerate() {
                    *to.address(row + index, col).cast() = *line;
                }
            }
        }
        one_by_one::<SIZE>(from.from(height, 0), to.from(height, 0), (rows - height, cols));
        one_by_one::<SIZE>(from.from(0, width), to.from(0, width), (height, cols - width));
    }
}

/// The first element of each, then the second of each, and so on.
#[inline(always)]
fn interleave<const SIZE: usize>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    cfg_if::cfg_if! {
        if #[cfg(target_arch = "x86_64")] {
            use core::arch::x86_64::*;
            // SAFETY: each x86-64 processor has SSE2, and its vectors are any 16 bytes.
            unsafe {
                let [a, b] = core::mem::transmute::<[[u8; 16]; 2], [__m128i; 2]>([a, b]);
                core::mem::transmute::<[__m128i; 2], [[u8; 16]; 2]>(match SIZE {
                    1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
                    2 => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
                    4 => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
                    _ => [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)],
                })
            }
        } else {
            let byte = |at: usize| [a, b][at / SIZE % 2][at / (2 * SIZE) * SIZE + at % SIZE];
            [core::array::from_fn(byte), core::array::from_fn(|at| byte(at + 16))]
        }
    }
}
