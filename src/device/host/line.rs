//! One row of a region, read and written a piece at a time in the type that it is computed in.

use crate::element::op::Machine;
use crate::element::{Repr, cast, cast_on};
use crate::region::Region;

#[derive(Clone, Copy)]
pub struct Line<T> {
    start: *mut T,
    step: isize,
}

impl<T: Repr> Line<T> {
    /// # Safety
    /// The region is host memory for `T`, and has that row, which is not empty.
    #[inline(always)]
    pub unsafe fn of(region: Region, row: usize) -> Self {
        // SAFETY: the caller's promise.
        Self { start: unsafe { region.element(row, 0) }, step: region.col_stride }
    }

    /// # Safety
    /// The row has that element.
    #[inline(always)]
    pub unsafe fn at(self, index: usize) -> *mut T {
        // SAFETY: the caller's promise.
        unsafe { self.start.offset(index as isize * self.step) }
    }

    /// # Safety
    /// The row holds as many values from `first` on.
    #[inline(always)]
    pub unsafe fn read<F: Repr, M: Machine>(self, first: usize, values: &mut [F]) {
        // SAFETY: the caller's promise. The first loop vectorises.
        unsafe {
            if self.step == 1 {
                for (offset, value) in values.iter_mut().enumerate() {
                    *value = cast_on::<T, F, M>(*self.start.add(first + offset));
                }
            } else {
                for (offset, value) in values.iter_mut().enumerate() {
                    *value = cast_on::<T, F, M>(*self.at(first + offset));
                }
            }
        }
    }

    /// # Safety
    /// The row has as many elements from `first` on, which nothing else uses.
    #[inline(always)]
    pub unsafe fn write<F: Repr>(self, first: usize, values: &[F]) {
        // SAFETY: the caller's promise. The first loop vectorises.
        unsafe {
            if self.step == 1 {
                for (offset, &value) in values.iter().enumerate() {
                    self.start.add(first + offset).write(cast(value));
                }
            } else {
                for (offset, &value) in values.iter().enumerate() {
                    self.at(first + offset).write(cast(value));
                }
            }
        }
    }
}
