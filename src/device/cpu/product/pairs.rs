//! Products with a right factor of narrow integers, two terms to a lane.
//!
//! x86-64 multiplies pairs of `i16` and adds each pair in one quick instruction. The left factor is cut
//! into a low and a high `i16`. The high halves get a pass of their own, but only where one is not 0.
//! Sums wrap, so the result is exact.

use super::super::kernel::RawView;
use super::microkernels::{Coefficient, Microkernels, Panels, Strip};
use crate::device::panels::PANEL;
use crate::element::op::Machine;
use crate::simd::{self, Compiled, Loop};

const LANES: usize = PANEL / size_of::<i32>();

/// The loops of one SIMD level.
#[derive(Clone, Copy)]
pub(super) struct Pairs {
    microkernels: &'static Microkernels,
    join: Compiled<(*mut [i32; LANES], usize)>,
    split: Compiled<Splitting>,
}

impl Pairs {
    #[inline]
    pub fn at_current_level() -> Option<Self> {
        let (join, split) = (simd::dispatch::<Join>(), simd::dispatch::<Split>());
        Some(Self { microkernels: Microkernels::of_pairs()?, join, split })
    }

    /// Joins each two rows of some panels into one, in place.
    ///
    /// # Safety
    /// There are that many dense panels of that depth, which nothing else uses. They have space for
    /// one more row.
    pub unsafe fn join(&self, panels: Panels, count: usize, depth: usize) {
        // SAFETY: each panel has those rows.
        (0..count)
            .for_each(|index| unsafe { (self.join)(&(panels.skip(index).start.cast(), depth)) });
    }

    /// Computes that many rows of a strip whose panels were [joined](Self::join), and returns the address
    /// that it has prefetched up to. The high halves do not count unless the result `is_wide`.
    ///
    /// # Safety
    /// As for [`Microkernels::run_tiles`], and the strip's rows are dense. `halves` has space for a row of
    /// whole pairs for each, and nothing else uses it.
    pub unsafe fn multiply(
        &self,
        strip: Strip,
        rows: usize,
        halves: RawView,
        is_wide: bool,
    ) -> *mut u8 {
        let from = RawView { start: strip.a.0.cast_mut(), row_stride: strip.a.1, ..halves };
        let mut has_high = false;
        let split = Splitting {
            from,
            to: halves,
            dims: (rows, strip.depth),
            is_high: false,
            has_high: &raw mut has_high,
        };
        let (a, depth) = ((halves.start.cast_const(), halves.row_stride), strip.depth.div_ceil(2));
        let strip = Strip { a, depth, prefetch: (strip.prefetch.0, 2 * strip.prefetch.1), ..strip };
        // SAFETY: `halves` has the strip's rows as pairs, whenever the microkernels read it.
        unsafe {
            (self.split)(&split);
            let prefetched = self.microkernels.run_tiles(strip, rows);
            if has_high && is_wide {
                (self.split)(&Splitting { is_high: true, ..split });
                let (alpha, beta) = (strip.alpha.shifted(16), Some(Coefficient::of(1i32)));
                self.microkernels.run_tiles(Strip { alpha, beta, ..strip }, rows);
            }
            prefetched
        }
    }
}

struct Join;

impl Loop for Join {
    type Args = (*mut [i32; LANES], usize);

    /// # Safety
    /// As for [`Pairs::join`], with one panel.
    #[inline(always)]
    unsafe fn run<M: Machine>(&(rows, depth): &Self::Args) {
        // SAFETY: the panel has these rows, and space for the one that completes the last pair.
        unsafe {
            rows.add(depth).write([0; LANES]);
            for pair in 0..depth.div_ceil(2) {
                let [mut even, odd] = rows.add(2 * pair).cast::<[[i32; LANES]; 2]>().read();
                even.iter_mut().zip(odd).for_each(|(even, odd)| *even = *even & 0xffff | odd << 16);
                rows.add(pair).write(even);
            }
        }
    }
}

struct Splitting {
    from: RawView,
    to: RawView,
    dims: (usize, usize),
    is_high: bool,
    has_high: *mut bool,
}

/// Stores the low halves of rows of `i32`, or else the high ones, and says whether any high one is not 0.
struct Split;

impl Loop for Split {
    type Args = Splitting;

    /// # Safety
    /// The source has dense rows of values. The target has space for each as whole pairs, and nothing else
    /// uses it.
    #[inline(always)]
    unsafe fn run<M: Machine>(
        &Splitting { from, to, dims: (rows, cols), is_high, has_high }: &Splitting,
    ) {
        // The low half is signed, so the high one makes up for its sign.
        let (high, mut any) = (|value: i32| value.wrapping_add(0x8000) >> 16, 0);
        for row in 0..rows {
            // SAFETY: both views have this row, and that of the target has space for its last pair.
            let (values, halves) = unsafe {
                let halves = to.address(row, 0).cast::<core::mem::MaybeUninit<i16>>();
                let values = core::slice::from_raw_parts(from.address(row, 0).cast::<i32>(), cols);
                (values, core::slice::from_raw_parts_mut(halves, cols.next_multiple_of(2)))
            };
            halves[halves.len() - 1].write(0);
            for (half, &value) in halves.iter_mut().zip(values) {
                any |= high(value);
                half.write(if is_high { high(value) } else { value } as i16);
            }
        }
        // SAFETY: it points to the caller's variable.
        unsafe { has_high.write(any != 0) };
    }
}
