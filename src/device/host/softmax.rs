//! Softmax along the rows of a region.
//!
//! Its logarithm keeps one greatest element out of the sum, and takes `ln_1p` of the rest, which
//! beside that element's 1 would lose its digits.

use core::slice;

use super::line::Line;
use crate::device::plain::Cascade;
use crate::element::op::Machine;
use crate::element::{Element, Float, Native, Repr, cast, combine, math, ops};
use crate::node::Fold;
use crate::node::fold::{Monoid, Sum, Summed};
use crate::region::Region;

/// How many elements are added up before they join the [`Cascade`].
const BLOCK: usize = 256;

/// Rows up to this length are too short for vectors, so several are taken abreast.
const SHORT: usize = 16;

/// Whether the exponentials can wait in the destination, where they must lose nothing.
pub const fn keeps<T: Repr, const LOG: bool>() -> bool {
    !LOG && !T::KIND.is_half()
}

/// The term of an element less the greatest, for rows that go abreast. `awaited` starts as 0.
#[inline(always)]
pub fn term<F: Native, M: Machine, const LOG: bool>(shifted: F, awaited: &mut F) -> F {
    let (power, left_out) = (math::exp::<F, M>(shifted), LOG && shifted == *awaited);
    *awaited = if left_out { F::nan() } else { *awaited };
    if left_out { F::NIL } else { power }
}

/// # Safety
/// As for `Primitives::softmax`, on a host.
#[inline(always)]
pub unsafe fn each_line<T: Float, M: Machine, const LOG: bool>(source: Region, lines: Region) {
    let mut block = [Repr::NIL; BLOCK];
    // SAFETY: the caller's promise covers each row.
    unsafe {
        if lines.cols <= SHORT {
            return short_lines::<T, T::Compute, M, LOG>(source, lines, &mut block);
        }
        for row in 0..lines.rows {
            let (from, to) = (Line::of(source, row), Line::of(lines, row));
            one_line::<T, T::Compute, M, LOG>(from, to, lines.cols, &mut block);
        }
    }
}

/// # Safety
/// Both lines have `len` elements, of which the first's are values. Nothing else uses the second.
#[inline(always)]
unsafe fn one_line<T: Repr, F: Native + Element, M: Machine, const LOG: bool>(
    from: Line<T>,
    to: Line<T>,
    len: usize,
    block: &mut [F; BLOCK],
) {
    let (greatest, sum) =
        (Monoid::<ops::Maximum, F>::new(f32::NEG_INFINITY), Sum::<F>::new(Summed::Terms));
    let (keep, long) = (keeps::<T, LOG>(), len > BLOCK);
    // SAFETY: each piece is inside the lines. A float that has the size of `F` is `F`.
    unsafe {
        let mut max = F::neg_infinity();
        for first in (0..len).step_by(BLOCK) {
            let values = &mut block[..BLOCK.min(len - first)];
            let values = match from.dense() {
                Some(from) if const { size_of::<T>() == size_of::<F>() } => {
                    slice::from_raw_parts(from.at(first).cast(), values.len())
                }
                _ => {
                    from.read::<F, M>(first, values);
                    values
                }
            };
            max = combine::<ops::Maximum, F>(max, greatest.run(values, 0));
        }
        let (mut blocks, mut ties) = (Cascade::new(), 0u64);
        for first in (0..len).step_by(BLOCK) {
            let (values, mut equal) = (&mut block[..BLOCK.min(len - first)], 0u32);
            from.read_as::<F, M>(
                first,
                values,
                #[inline(always)]
                |value| {
                    let (power, left_out) =
                        (math::exp::<F, M>(value - max), LOG && value - max == F::NIL);
                    equal += u32::from(left_out);
                    if left_out { F::NIL } else { power }
                },
            );
            // A line of one block stays there for the last pass.
            if keep && long {
                to.write(first, values);
            }
            blocks.push(sum.run(values, 0));
            ties += u64::from(equal);
        }
        let total = blocks.total(&sum);
        let total =
            if LOG { math::ln_1p::<F, M>(total + (F::of_int(ties) - F::one())) } else { total };
        for first in (0..len).step_by(BLOCK) {
            let values = &mut block[..BLOCK.min(len - first)];
            if long || !keep {
                (if keep { to } else { from }).read::<F, M>(first, values);
            }
            to.write_as(
                first,
                values,
                #[inline(always)]
                |value| share::<T, F, M, LOG>(value, max, total),
            );
        }
    }
}

/// The result, from the element or from its exponential if the destination [`keeps`] that.
/// With `LOG`, `total` is the logarithm of the sum.
#[inline(always)]
pub fn share<T: Repr, F: Native, M: Machine, const LOG: bool>(value: F, max: F, total: F) -> F {
    if const { keeps::<T, LOG>() } {
        value / total
    } else if LOG {
        value - max - total
    } else {
        math::exp::<F, M>(value - max) / total
    }
}

/// # Safety
/// As for [`each_line`], and the rows are [`SHORT`].
#[inline(always)]
unsafe fn short_lines<T: Repr, F: Native, M: Machine, const LOG: bool>(
    source: Region,
    lines: Region,
    block: &mut [F; BLOCK],
) {
    const ABREAST: usize = BLOCK / SHORT;
    let columns = &mut block.as_chunks_mut::<ABREAST>().0[..lines.cols];
    for first in (0..lines.rows).step_by(ABREAST) {
        let lanes = ABREAST.min(lines.rows - first);
        let (mut max, mut total) = ([F::neg_infinity(); ABREAST], [F::NIL; ABREAST]);
        for (col, values) in columns.iter_mut().enumerate() {
            for (lane, value) in values[..lanes].iter_mut().enumerate() {
                // SAFETY: the row and the column exist.
                *value = cast(unsafe { *source.element::<T>(first + lane, col) });
            }
            for (max, &value) in max[..lanes].iter_mut().zip(&*values) {
                *max = combine::<ops::Maximum, F>(*max, value);
            }
        }
        let mut awaited = [F::NIL; ABREAST];
        for values in columns.iter_mut() {
            let lanes = values[..lanes].iter_mut().zip(&mut total).zip(&max).zip(&mut awaited);
            for (((value, total), &max), awaited) in lanes {
                let power = term::<F, M, LOG>(*value - max, awaited);
                (*value, *total) = (if LOG { *value - max } else { power }, *total + power);
            }
        }
        if LOG {
            for total in &mut total[..lanes] {
                *total = math::ln_1p::<F, M>(*total);
            }
        }
        for (col, values) in columns.iter_mut().enumerate() {
            for (value, &total) in values[..lanes].iter_mut().zip(&total) {
                *value = if LOG { *value - total } else { *value / total };
            }
            for (lane, &value) in values[..lanes].iter().enumerate() {
                // SAFETY: the row and the column exist, and nothing else uses them.
                unsafe { lines.element::<T>(first + lane, col).write(cast(value)) };
            }
        }
    }
}
