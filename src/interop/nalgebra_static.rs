//! nalgebra's static matrices as `Stack` matrices, without `std`. Element `(row, col)` is the same
//! on both sides.

use core::array;

use nalgebra::{ArrayStorage, SMatrix};

use crate::device::Stack;
use crate::element::Element;
use crate::matrix::Matrix;
use crate::shape::Dim2;

fn transposed<T: Copy, const R: usize, const C: usize>(rows: [[T; C]; R]) -> [[T; R]; C] {
    array::from_fn(|col| array::from_fn(|row| rows[row][col]))
}

impl<T: Element, const R: usize, const C: usize> From<SMatrix<T, R, C>>
    for Matrix<T, Stack, Dim2<R, C>>
{
    #[inline]
    fn from(matrix: SMatrix<T, R, C>) -> Self {
        Self::new(transposed(matrix.data.0))
    }
}

impl<T: Element, const R: usize, const C: usize> From<Matrix<T, Stack, Dim2<R, C>>>
    for SMatrix<T, R, C>
{
    #[inline]
    fn from(matrix: Matrix<T, Stack, Dim2<R, C>>) -> Self {
        Self::from_array_storage(ArrayStorage(transposed(matrix.to_array())))
    }
}
