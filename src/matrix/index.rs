//! Single elements of host matrices: indexing, iteration and equality.

use core::ops::{Index, IndexMut};

use super::{Matrix, View, ViewMut};
use crate::device::Host;
use crate::element::Element;
use crate::error::{Result, or_panic, refuse};
use crate::shape::{Shape, fixed};

/// Each `(row, col)`, in row-major order.
#[inline]
fn positions((rows, cols): (usize, usize)) -> impl Iterator<Item = (usize, usize)> {
    let rows = if cols == 0 { 0 } else { rows };
    (0..rows).flat_map(move |row| (0..cols).map(move |col| (row, col)))
}

/// Fails if no matrix of shape `S` is a single row or column.
const fn assert_vector<S: Shape>() {
    assert!(
        !matches!(fixed::<S>(), [Some(0 | 2..), Some(0 | 2..)]),
        "one index needs a single row or column; index a matrix by (row, col)"
    );
}

/// The position of element number `index` of a single row or column.
#[inline(always)]
fn position((rows, cols): (usize, usize), index: usize) -> Result<(usize, usize)> {
    match (rows, cols) {
        (_, 1) => Ok((index, 0)),
        (1, _) => Ok((0, index)),
        _ => {
            let text = "one index needs a single row or column; index a {}×{} matrix by (row, col)";
            refuse!(ShapeMismatch, text, rows, cols)
        }
    }
}

impl<'a, T: Element, D: Host, S: Shape> View<'a, T, D, S> {
    #[inline(always)]
    fn element(self, at: (usize, usize)) -> Result<&'a T> {
        // SAFETY: the position was checked, and is borrowed for `'a`.
        Ok(unsafe { &*self.region().checked_address(at)?.cast() })
    }
}

impl<'a, T: Element, D: Host, S: Shape> ViewMut<'a, T, D, S> {
    #[inline(always)]
    fn into_element(self, at: (usize, usize)) -> Result<&'a mut T> {
        // SAFETY: the position was checked, and is borrowed mutably for `'a`.
        Ok(unsafe { &mut *self.region().checked_address(at)?.cast() })
    }
}

impl<T: Element, D: Host, S: Shape> Matrix<T, D, S> {
    /// The element at `(row, col)`: the checked twin of indexing.
    ///
    /// # Errors
    /// The position is outside.
    #[inline(always)]
    pub fn get(&self, at: (usize, usize)) -> Result<&T> {
        self.as_view().element(at)
    }

    /// The element at `(row, col)`: the checked twin of indexing.
    ///
    /// # Errors
    /// The position is outside.
    #[inline(always)]
    pub fn get_mut(&mut self, at: (usize, usize)) -> Result<&mut T> {
        self.as_view_mut().into_element(at)
    }

    /// The values, in row-major order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = T> {
        positions(self.dims()).map(|at| self[at])
    }
}

impl<T: Element, D: Host, S: Shape> View<'_, T, D, S> {
    /// As [`Matrix::get`].
    #[inline(always)]
    pub fn get(&self, at: (usize, usize)) -> Result<&T> {
        self.element(at)
    }

    /// As [`Matrix::iter`].
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = T> {
        positions(self.dims()).map(|at| self[at])
    }
}

impl<T: Element, D: Host, S: Shape> ViewMut<'_, T, D, S> {
    /// As [`Matrix::get`].
    #[inline(always)]
    pub fn get(&self, at: (usize, usize)) -> Result<&T> {
        self.as_view().element(at)
    }

    /// As [`Matrix::get_mut`].
    #[inline(always)]
    pub fn get_mut(&mut self, at: (usize, usize)) -> Result<&mut T> {
        self.as_view_mut().into_element(at)
    }

    /// As [`Matrix::iter`].
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = T> {
        positions(self.dims()).map(|at| self[at])
    }
}

macro_rules! reading {
    ($($type:ty),*) => {$(
        impl<T: Element, D: Host, S: Shape> Index<(usize, usize)> for $type {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, at: (usize, usize)) -> &T {
                or_panic(self.get(at))
            }
        }

        /// An element of a single row or column.
        impl<T: Element, D: Host, S: Shape> Index<usize> for $type {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, index: usize) -> &T {
                const { assert_vector::<S>() };
                &self[or_panic(position(self.dims(), index))]
            }
        }

        reading!(@equal $type: Matrix<T, E, S2>, View<'_, T, E, S2>, ViewMut<'_, T, E, S2>);
    )*};
    (@equal $type:ty: $($other:ty),*) => {$(
        /// Equal sizes and equal elements; NaN equals nothing.
        impl<T: Element, D: Host, S: Shape, E: Host, S2: Shape> PartialEq<$other> for $type {
            #[inline]
            fn eq(&self, other: &$other) -> bool {
                self.dims() == other.dims()
                    && match (self.as_view().as_slice(), other.as_view().as_slice()) {
                        (Some(ours), Some(theirs)) => ours == theirs,
                        _ => self.iter().eq(other.iter()),
                    }
            }
        }
    )*};
}
reading!(Matrix<T, D, S>, View<'_, T, D, S>, ViewMut<'_, T, D, S>);

impl<T: Element + Eq, D: Host, S: Shape> Eq for Matrix<T, D, S> {}

macro_rules! writing {
    ($($type:ty),*) => {$(
        impl<T: Element, D: Host, S: Shape> IndexMut<(usize, usize)> for $type {
            #[inline(always)]
            #[track_caller]
            fn index_mut(&mut self, at: (usize, usize)) -> &mut T {
                or_panic(self.get_mut(at))
            }
        }

        impl<T: Element, D: Host, S: Shape> IndexMut<usize> for $type {
            #[inline(always)]
            #[track_caller]
            fn index_mut(&mut self, index: usize) -> &mut T {
                const { assert_vector::<S>() };
                or_panic(self.get_mut(or_panic(position(self.dims(), index))))
            }
        }
    )*};
}
writing!(Matrix<T, D, S>, ViewMut<'_, T, D, S>);
