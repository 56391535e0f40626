//! nalgebra's matrices on `Cpu`. They are column-major, which a view's strides express; element
//! `(row, col)` is always the same element on both sides.

use nalgebra::{
    DMatrix, DMatrixView, DMatrixViewMut, Dim, Dyn, MatrixView, MatrixViewMut, Storage, StorageMut,
    ViewStorage, ViewStorageMut,
};

use crate::device::{Backend, Cpu, Host};
use crate::element::Element;
use crate::error::{Error, Result, refuse};
use crate::matrix::{Matrix, View, ViewMut};
use crate::region::Region;
use crate::shape::Shape;

type Pair = (Dyn, Dyn);

/// The first element, the sizes and the strides of a host region.
fn parts<T>(region: Region) -> Result<(*mut T, Pair, Pair)> {
    let dims = (Dyn(region.rows), Dyn(region.cols));
    if region.is_empty() {
        return Ok((core::ptr::dangling_mut(), dims, (Dyn(0), Dyn(0))));
    }
    let forward = |len: usize, stride: isize| usize::try_from(if len > 1 { stride } else { 1 });
    let (Ok(down), Ok(across)) =
        (forward(region.rows, region.row_stride), forward(region.cols, region.col_stride))
    else {
        refuse!(
            Unsupported,
            "nalgebra has no views that run backwards; eval this {}×{} view first",
            region.rows,
            region.cols
        );
    };
    Ok((region.address(0, 0).cast(), dims, (Dyn(down), Dyn(across))))
}

macro_rules! views {
    ($ours:ident $theirs:ident $dynamic:ident $storage:ident $view_storage:ident $pointer:ident $($mut:ident)?) => {
        impl<'a, T: Element, R: Dim, C: Dim, A: $storage<T, R, C>> From<&'a $($mut)? nalgebra::Matrix<T, R, C, A>> for $ours<'a, T> {
            fn from(matrix: &'a $($mut)? nalgebra::Matrix<T, R, C, A>) -> Self {
                let strides = <[usize; 2]>::from(matrix.strides()).map(usize::cast_signed);
                // SAFETY: these are the matrix's elements, borrowed for `'a` as we borrow them. A
                // mutable storage has each element once.
                unsafe { Self::new(Region::strided(matrix.$pointer(), matrix.shape(), strides)) }
            }
        }

        impl<'a, T: Element, R: Dim, C: Dim, RS: Dim, CS: Dim> From<$theirs<'a, T, R, C, RS, CS>> for $ours<'a, T> {
            fn from($($mut)? view: $theirs<'a, T, R, C, RS, CS>) -> Self {
                // SAFETY: the elements are borrowed for `'a` by the view, which ends here.
                unsafe { Self::new($ours::from(&$($mut)? view).region()) }
            }
        }

        impl<'a, T: Element, D: Host, S: Shape> TryFrom<$ours<'a, T, D, S>> for $dynamic<'a, T, Dyn, Dyn> {
            type Error = Error;

            fn try_from(view: $ours<'a, T, D, S>) -> Result<Self> {
                let (first, dims, strides) = parts::<T>(view.region())?;
                // SAFETY: these are the view's elements, borrowed for `'a` as it borrows them.
                Ok(Self::from_data(unsafe { $view_storage::from_raw_parts(first, dims, strides) }))
            }
        }
    };
}
views!(View MatrixView DMatrixView Storage ViewStorage as_ptr);
views!(ViewMut MatrixViewMut DMatrixViewMut StorageMut ViewStorageMut as_mut_ptr mut);

/// Keeps the memory of a single row or column, and copies any other matrix into row-major order.
impl<T: Element> TryFrom<DMatrix<T>> for Matrix<T> {
    type Error = Error;

    fn try_from(matrix: DMatrix<T>) -> Result<Self> {
        match matrix.shape() {
            dims @ ((1, _) | (_, 1)) => Self::from_vec(&Cpu, dims, matrix.data.into()),
            _ => View::from(&matrix).to_device(&Cpu),
        }
    }
}

/// Copies from any device into column-major order; a single row or column on `Cpu` keeps its
/// memory.
impl<T: Element, D: Backend, S: Shape> TryFrom<Matrix<T, D, S>> for DMatrix<T> {
    type Error = Error;

    fn try_from(matrix: Matrix<T, D, S>) -> Result<Self> {
        let (rows, cols) = matrix.dims();
        let columns =
            if rows == 1 || cols == 1 { matrix.into_vec()? } else { matrix.t().to_vec()? };
        Ok(Self::from_vec(rows, cols, columns))
    }
}
