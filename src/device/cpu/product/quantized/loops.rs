//! The two loops that read quantised weights.

#![expect(clippy::needless_range_loop, reason = "a constant count is what unrolls")]

use core::marker::PhantomData;
use core::ops::Range;

use super::super::super::transpose::prefetch;
use super::super::vector::Vector;
use super::block::{Format, GROUP, Group};
use super::words::Words;
use crate::device::panels::PANEL;
use crate::device::quantized::WIDTH;
use crate::element::op::Machine;
use crate::simd::Loop;

/// How many bytes ahead to prefetch. The hardware's own prefetcher stops at the end of each page.
const AHEAD: usize = 2048;

#[inline(always)]
fn prefetch_group<W: Words, F: Format>(panel: *const u8, row: usize) {
    let ahead = panel.wrapping_add(row / GROUP * Group::<W, F>::BYTES + AHEAD).cast_mut();
    for line in 0..Group::<W, F>::BYTES.div_ceil(PANEL) {
        prefetch(ahead.wrapping_add(line * PANEL));
    }
}

/// Repeats a block for each quad of a group. The compiler finds such a loop too long to unroll.
macro_rules! each_quad {
    ($quad:ident => $body:block) => { each_quad!($quad => $body; 0 1 2 3 4 5 6 7) };
    ($quad:ident => $body:block; $($number:literal)*) => {$({
        let $quad: usize = $number;
        $body
    })*};
}

/// A panel, some of its rows, and where to store those as dense rows of `f32`.
pub type Widening = (*const u8, Range<usize>, *mut f32);

pub struct Widen<W, F>(PhantomData<(W, F)>);

impl<W: Words, F: Format> Loop for Widen<W, F> {
    type Args = Widening;

    /// # Safety
    /// The rows are whole groups of the panel. The target has space for them, and nothing else uses it.
    #[inline(always)]
    unsafe fn run<M: Machine>(&(panel, ref rows, to): &Widening) {
        let quads = Group::<W, F>::QUADS;
        for row in rows.clone().step_by(GROUP) {
            prefetch_group::<W, F>(panel, row);
            let (group, to) =
                (Group::<W, F>::at(panel, row), to.wrapping_add((row - rows.start) * WIDTH));
            for part in 0..Group::<W, F>::PARTS {
                for first in (0..8 / quads).map(|run| run * quads) {
                    // SAFETY: the panel has this group, and the target has space for it.
                    unsafe {
                        let [scale, offset] = group.scale_and_offset(part, first);
                        for quad in first..first + quads {
                            let bytes = group.quad(part, quad);
                            for byte in 0..4 {
                                let to = to.add((4 * quad + byte) * WIDTH).cast::<W::Floats>();
                                to.add(part)
                                    .write_unaligned(bytes.byte(byte).mul_add(scale, offset));
                            }
                        }
                    }
                }
            }
        }
    }
}

/// A panel, a dense row that is as long as its columns, and where to store their products.
pub type RowProduct = (*const u8, *const [f32], *mut [f32; WIDTH]);

/// Multiplies one row by a panel, which it decodes in registers.
///
/// For a linear type it sums terms times integers, and scales each such sum once. Those sums can
/// overflow although the result would not, so a result that is not finite is suspect.
pub struct Multiply<W, F>(PhantomData<(W, F)>);

impl<W: Words, F: Format> Loop for Multiply<W, F> {
    type Args = RowProduct;

    /// # Safety
    /// The panel has as many rows as `row` has elements, and nothing else uses the target.
    #[inline(always)]
    unsafe fn run<M: Machine>(&(panel, row, to): &RowProduct) {
        let (parts, quads) = (Group::<W, F>::PARTS, Group::<W, F>::QUADS);
        let is_linear = Group::<W, F>::IS_LINEAR;
        // SAFETY: each group is inside both the panel and the row, and the target has a lane for
        // each column.
        unsafe {
            let (zero, one) = (W::Floats::negative_zero(), W::Floats::splat(1.0));
            let mut totals = [zero; 4];
            for start in (0..row.len()).step_by(GROUP) {
                prefetch_group::<W, F>(panel, start);
                let (group, terms) =
                    (Group::<W, F>::at(panel, start), row.cast::<f32>().add(start));
                // With two sums for each vector of columns, few additions wait for the one before.
                let (mut sums, mut scalings) = ([[zero; 2]; 4], [[zero; 2]; 4]);
                each_quad!(quad => {
                    if quad.is_multiple_of(quads) && !is_linear {
                        for part in 0..parts {
                            scalings[part] = group.scale_and_offset(part, quad);
                        }
                    }
                    let mut bytes = [W::splat(0); 4];
                    for part in 0..parts {
                        bytes[part] = group.quad(part, quad);
                    }
                    for byte in 0..4 {
                        let term = W::Floats::splat(*terms.add(4 * quad + byte));
                        for part in 0..parts {
                            let (mut weight, [scale, offset]) = (bytes[part].byte(byte), scalings[part]);
                            if !is_linear {
                                weight = weight.mul_add(scale, offset);
                            }
                            sums[part][byte % 2] = weight.mul_add(term, sums[part][byte % 2]);
                        }
                    }
                    if quad % quads == quads - 1 {
                        for part in 0..parts {
                            let [even, odd] = core::mem::replace(&mut sums[part], [zero; 2]);
                            let scale = if is_linear { group.scale_and_offset(part, quad)[0] } else { one };
                            totals[part] = even.mul_add(one, odd).mul_add(scale, totals[part]);
                        }
                    }
                });
            }
            for part in 0..parts {
                to.cast::<W::Floats>().add(part).write_unaligned(totals[part]);
            }
        }
    }
}
