//! Running sums and softmax, in place along the rows of a region.

use super::sums::Cascade;
use crate::element::op::Machine;
use crate::element::{Float, Native, Number, Repr, cast, combine, math, ops};
use crate::node::{Finish, Fold, Monoid};
use crate::region::Region;

/// How many elements are added up before they join the [`Cascade`].
const BLOCK: usize = 256;

/// Rows up to this length are too short for vectors, so several are taken abreast.
const SHORT: usize = 16;

/// One row. A `step` that is a constant 1 lets the loops over it vectorise.
#[derive(Clone, Copy)]
struct Line<T> {
    start: *mut T,
    step: isize,
    len: usize,
}

impl<T> Line<T> {
    /// # Safety
    /// The index is less than the length.
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut T {
        // SAFETY: the caller's promise.
        unsafe { self.start.offset(index as isize * self.step) }
    }
}

/// # Safety
/// `lines` is host memory that holds `T`, is not empty, and is not used by anything else.
#[inline(always)]
pub unsafe fn cumsum<T: Number>(lines: Region) {
    let sum = Monoid::<ops::Add, T::Wide, T>::new(0.0, Finish::Keep);
    for row in 0..lines.rows {
        let mut blocks = Cascade::new();
        for first in (0..lines.cols).step_by(32) {
            let (before, mut within) = (blocks.total(&sum), Repr::NIL);
            for col in first..lines.cols.min(first + 32) {
                // SAFETY: the position is inside the region.
                let element = unsafe { &mut *lines.element::<T>(row, col) };
                within = combine::<ops::Add, T::Wide>(within, cast(*element));
                *element = cast(combine::<ops::Add, _>(before, within));
            }
            blocks.push(within);
        }
    }
}

/// # Safety
/// As for [`cumsum`].
#[inline(always)]
pub unsafe fn softmax<T: Float, M: Machine>(lines: Region, log: bool) {
    let mut block = [Repr::NIL; BLOCK];
    if lines.cols <= SHORT {
        // SAFETY: the caller's promise.
        return unsafe { softmax_short::<T, T::Compute, M>(lines, log, &mut block) };
    }
    for row in 0..lines.rows {
        // SAFETY: the caller's promise covers each row.
        unsafe {
            let line =
                Line { start: lines.element::<T>(row, 0), step: lines.col_stride, len: lines.cols };
            if line.step == 1 {
                softmax_line::<T, T::Compute, M>(Line { step: 1, ..line }, log, &mut block);
            } else {
                softmax_line::<T, T::Compute, M>(line, log, &mut block);
            }
        }
    }
}

/// # Safety
/// The line holds values that nothing else uses.
#[inline(always)]
unsafe fn softmax_line<T: Repr, F: Native + crate::element::Element, M: Machine>(
    line: Line<T>,
    log: bool,
    block: &mut [F; BLOCK],
) {
    let greatest = Monoid::<ops::Maximum, F, F>::new(f32::NEG_INFINITY, Finish::Keep);
    let sum = Monoid::<ops::Add, F, F>::new(0.0, Finish::Keep);
    // The exponentials can wait in the line itself if they lose nothing there.
    let keep = !log && !T::KIND.is_half();
    // SAFETY: each index is less than the length.
    unsafe {
        let mut max = F::neg_infinity();
        for first in (0..line.len).step_by(BLOCK) {
            let values = &mut block[..BLOCK.min(line.len - first)];
            for (offset, value) in values.iter_mut().enumerate() {
                *value = cast(*line.at(first + offset));
            }
            max = combine::<ops::Maximum, F>(max, greatest.run(values, 0));
        }
        let mut blocks = Cascade::new();
        for first in (0..line.len).step_by(BLOCK) {
            let values = &mut block[..BLOCK.min(line.len - first)];
            for (offset, value) in values.iter_mut().enumerate() {
                *value = math::exp::<F, M>(cast::<T, F>(*line.at(first + offset)) - max);
                if keep {
                    *line.at(first + offset) = cast(*value);
                }
            }
            blocks.push(sum.run(values, 0));
        }
        let total = blocks.total(&sum);
        let log_total = if log { math::ln::<F, M>(total) } else { F::NIL };
        for index in 0..line.len {
            let value = cast::<T, F>(*line.at(index));
            *line.at(index) = cast(match (keep, log) {
                (true, _) => value / total,
                (_, true) => value - max - log_total,
                _ => math::exp::<F, M>(value - max) / total,
            });
        }
    }
}

/// # Safety
/// As for [`cumsum`], and the rows are [`SHORT`].
#[inline(always)]
unsafe fn softmax_short<T: Repr, F: Native, M: Machine>(
    lines: Region,
    log: bool,
    block: &mut [F; BLOCK],
) {
    const ABREAST: usize = BLOCK / SHORT;
    let columns = &mut block.as_chunks_mut::<ABREAST>().0[..lines.cols];
    for first in (0..lines.rows).step_by(ABREAST) {
        let lanes = ABREAST.min(lines.rows - first);
        // SAFETY: these are only called with a lane and a column that exist.
        let element =
            |lane: usize, col: usize| unsafe { &mut *lines.element::<T>(first + lane, col) };
        let (mut max, mut total) = ([F::neg_infinity(); ABREAST], [F::NIL; ABREAST]);
        for (col, values) in columns.iter_mut().enumerate() {
            for (lane, value) in values[..lanes].iter_mut().enumerate() {
                *value = cast(*element(lane, col));
            }
            for (max, &value) in max[..lanes].iter_mut().zip(&*values) {
                *max = combine::<ops::Maximum, F>(*max, value);
            }
        }
        for values in columns.iter_mut() {
            for ((value, total), &max) in values[..lanes].iter_mut().zip(&mut total).zip(&max) {
                let power = math::exp::<F, M>(*value - max);
                (*value, *total) = (if log { *value - max } else { power }, *total + power);
            }
        }
        if log {
            for total in &mut total[..lanes] {
                *total = math::ln::<F, M>(*total);
            }
        }
        for (col, values) in columns.iter_mut().enumerate() {
            for (value, &total) in values[..lanes].iter_mut().zip(&total) {
                *value = if log { *value - total } else { *value / total };
            }
            for (lane, &value) in values[..lanes].iter().enumerate() {
                *element(lane, col) = cast(value);
            }
        }
    }
}
