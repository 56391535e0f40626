//! Copies a tile from dense columns to dense rows, with vector shuffles.

use super::copy::{Dims, one_by_one};
use super::kernel::RawView;
#[cfg(target_arch = "x86_64")]
use crate::simd::SimdLevel;

/// Rows that are more bytes apart than this are not scratch, and may not be in cache.
pub(super) const NEAR: usize = 1024;

/// Works in squares of one cache line a side, so that each line is used whole while it is in cache.
///
/// # Safety
/// As for [`exactly`](super::copy::exactly); `from` holds values in dense columns, and `to` has
/// dense rows.
pub(super) unsafe fn transpose<const SIZE: usize>(from: RawView, to: RawView, (rows, cols): Dims) {
    let (side, line) = (16 / SIZE, 64 / SIZE);
    let (height, width) = (rows / side * side, cols / side * side);
    // A wide load that straddles two cache lines costs more than the shuffles save.
    #[cfg(target_arch = "x86_64")]
    let is_wide = matches!(SIZE, 4 | 8)
        && from.col_stride % 64 == 0
        && SimdLevel::current() == SimdLevel::Avx512;
    #[cfg(target_arch = "x86_64")]
    let has_avx2 = matches!(SIZE, 4 | 8) && SimdLevel::current() != SimdLevel::Baseline;

    // SAFETY: each square, and each of the two edges, is inside both views.
    unsafe {
        for left in (0..width).step_by(line) {
            for top in (0..height).step_by(line) {
                let (from, to) = (from.from(top, left), to.from(top, left));
                // The columns are too short for the hardware to prefetch the next ones.
                if from.col_stride.unsigned_abs() > NEAR / 4 {
                    (line..2 * line).for_each(|col| prefetch(from.address(0, col)));
                }
                if to.row_stride.unsigned_abs() > NEAR {
                    (0..line).for_each(|row| prefetch(to.address(row, 2 * line)));
                }
                if top + line <= height && left + line <= width {
                    #[cfg(target_arch = "x86_64")]
                    if is_wide {
                        whole_lines::<SIZE>(from, to);
                        continue;
                    } else if has_avx2 {
                        half_lines::<SIZE>(from, to);
                        continue;
                    }
                    squares::<SIZE>(from, to, (4, 4));
                } else {
                    let count = |left_over: usize| (left_over / side).min(4);
                    squares::<SIZE>(from, to, (count(height - top), count(width - left)));
                }
            }
        }
        one_by_one::<SIZE>(from.from(height, 0), to.from(height, 0), (rows - height, cols));
        one_by_one::<SIZE>(from.from(0, width), to.from(0, width), (height, cols - width));
    }
}

/// Transposes a square of 64 bytes a side, as [`squares`] does smaller ones.
///
/// # Safety
/// The square is inside two views that suit [`transpose`], `SIZE` is 4 or 8, and the processor has
/// AVX-512.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
unsafe fn whole_lines<const SIZE: usize>(from: RawView, to: RawView) {
    use core::arch::x86_64::*;
    /// Which words of two vectors interleave their first halves.
    const fn woven(words: usize) -> [u32; 16] {
        let (mut picks, mut word) = ([0; 16], 0);
        while word < 16 {
            picks[word] =
                (word / words % 2 * 16 + word / (2 * words) * words + word % words) as u32;
            word += 1;
        }
        picks
    }
    let (side, mut lines) = (16.min(64 / SIZE), [_mm512_setzero_si512(); 16]);
    // SAFETY: the processor has AVX-512, each line of the square is inside its view, and a vector
    // is any 64 bytes.
    unsafe {
        let low: __m512i = core::mem::transmute(const { woven(SIZE.div_ceil(4)) });
        let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
        for (index, line) in lines[..side].iter_mut().enumerate() {
            *line = _mm512_loadu_si512(from.address(0, index).cast());
        }
        for _ in 0..side.ilog2() {
            let old = lines;
            for index in 0..side / 2 {
                lines[2 * index] =
                    _mm512_permutex2var_epi32(old[index], low, old[index + side / 2]);
                lines[2 * index + 1] =
                    _mm512_permutex2var_epi32(old[index], high, old[index + side / 2]);
            }
        }
        for (index, &line) in lines[..side].iter().enumerate() {
            _mm512_storeu_si512(to.address(index, 0).cast(), line);
        }
    }
}

/// The same with AVX2. Each half of a vector takes one of [`squares`], and the loads join the halves.
///
/// # Safety
/// The square is inside two views that suit [`transpose`], `SIZE` is 4 or 8, and the processor has AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn half_lines<const SIZE: usize>(from: RawView, to: RawView) {
    use core::arch::x86_64::*;
    let side = 4.min(16 / SIZE);
    let (from, to) = (
        RawView { row_stride: SIZE as isize, ..from },
        RawView { col_stride: SIZE as isize, ..to },
    );
    for col in [0, 2 * side] {
        for row in (0..4).map(|square| square * side) {
            let mut lines = [_mm256_setzero_si256(); 4];
            for (index, line) in lines[..side].iter_mut().enumerate() {
                let [low, high] = [0, side].map(|half| from.address(row, col + half + index));
                // SAFETY: both halves are inside the square.
                *line = unsafe { _mm256_loadu2_m128i(high.cast(), low.cast()) };
            }
            for _ in 0..side.ilog2() {
                let old = lines;
                for index in 0..side / 2 {
                    let (a, b) = (old[index], old[index + side / 2]);
                    [lines[2 * index], lines[2 * index + 1]] = match SIZE {
                        4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
                        _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
                    };
                }
            }
            for (index, &line) in lines[..side].iter().enumerate() {
                // SAFETY: this half of a row is inside the square.
                unsafe { _mm256_storeu_si256(to.address(row + index, col).cast(), line) };
            }
        }
    }
}

/// Transposes that many squares of 16 bytes a side.
///
/// # Safety
/// The squares are inside two views that suit [`transpose`].
#[inline(always)]
unsafe fn squares<const SIZE: usize>(from: RawView, to: RawView, (down, across): Dims) {
    let side = 16 / SIZE;
    // Constant strides become part of each instruction's address.
    let (from, to) = (
        RawView { row_stride: SIZE as isize, ..from },
        RawView { col_stride: SIZE as isize, ..to },
    );
    for col in (0..across).map(|square| square * side) {
        for row in (0..down).map(|square| square * side) {
            let mut lines = [[0; 16]; 16];
            for (index, line) in lines[..side].iter_mut().enumerate() {
                // SAFETY: the square is inside both views.
                *line = unsafe { *from.address(row, col + index).cast() };
            }
            // Interleaving the two halves of the lines, once for each bit of an index, exchanges
            // the indices.
            for _ in 0..side.ilog2() {
                let old = lines;
                for index in 0..side / 2 {
                    [lines[2 * index], lines[2 * index + 1]] =
                        interleave::<SIZE>(old[index], old[index + side / 2]);
                }
            }
            for (index, line) in lines[..side].iter().enumerate() {
                // SAFETY: the square is inside both views.
                unsafe { *to.address(row + index, col).cast() = *line };
            }
        }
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

/// Asks for a line to be brought into the second-level cache. Any address will do.
#[inline(always)]
pub(super) fn prefetch(_address: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: each x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use core::arch::x86_64::*;
        _mm_prefetch::<_MM_HINT_T1>(_address.cast())
    }
}

/// [`prefetch`], but into the first-level cache.
#[inline(always)]
pub(super) fn prefetch_near(_address: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: each x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use core::arch::x86_64::*;
        _mm_prefetch::<_MM_HINT_T0>(_address.cast())
    }
}
