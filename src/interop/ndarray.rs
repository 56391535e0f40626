//! ndarray's arrays of two axes, and those of one as a row.

use ndarray::{
    Array1, Array2, ArrayBase, ArrayView, ArrayView2, ArrayViewMut, ArrayViewMut2, Axis, Data,
    DataMut, Ix1, Ix2, ShapeBuilder, s,
};

use crate::device::{Backend, Cpu, Host};
use crate::element::Element;
use crate::error::{Error, Result, refuse};
use crate::matrix::{Matrix, View, ViewMut};
use crate::region::Region;
use crate::shape::Shape;

impl<'a, T: Element> From<ArrayView2<'a, T>> for View<'a, T> {
    fn from(array: ArrayView2<'a, T>) -> Self {
        let strides = [0, 1].map(|axis| array.strides()[axis]);
        // SAFETY: these are the array's elements, borrowed for `'a`.
        unsafe { Self::new(Region::strided(array.as_ptr(), array.dim(), strides)) }
    }
}

impl<'a, T: Element> From<ArrayViewMut2<'a, T>> for ViewMut<'a, T> {
    fn from(mut array: ArrayViewMut2<'a, T>) -> Self {
        let strides = [0, 1].map(|axis| array.strides()[axis]);
        // SAFETY: these are the array's elements, each once, borrowed mutably for `'a`.
        unsafe { Self::new(Region::strided(array.as_mut_ptr(), array.dim(), strides)) }
    }
}

macro_rules! lent {
    ($ours:ident $theirs:ident $data:ident $view:ident $($mut:ident)?) => {
        impl<'a, T: Element> From<$theirs<'a, T, Ix1>> for $ours<'a, T> {
            fn from(array: $theirs<'a, T, Ix1>) -> Self {
                array.insert_axis(Axis(0)).into()
            }
        }
        lent!(@whole $ours $data $view Ix1 $($mut)?);
        lent!(@whole $ours $data $view Ix2 $($mut)?);
    };
    (@whole $ours:ident $data:ident $view:ident $axes:ident $($mut:ident)?) => {
        impl<'a, T: Element, A: $data<Elem = T>> From<&'a $($mut)? ArrayBase<A, $axes, T>> for $ours<'a, T> {
            fn from(array: &'a $($mut)? ArrayBase<A, $axes, T>) -> Self {
                array.$view().into()
            }
        }

        impl<'a, T: Element> From<&'a $($mut)? ndarray::ArrayRef<T, $axes>> for $ours<'a, T> {
            fn from(array: &'a $($mut)? ndarray::ArrayRef<T, $axes>) -> Self {
                array.$view().into()
            }
        }
    };
}
lent!(View ArrayView Data view);
lent!(ViewMut ArrayViewMut DataMut view_mut mut);

/// An empty matrix may have any size along its other axis; an empty array may not.
fn check_axes((rows, cols): (usize, usize)) -> Result<()> {
    if rows.max(cols) > isize::MAX as usize {
        refuse!(Overflow, "ndarray cannot have the shape {}×{}", rows, cols);
    }
    Ok(())
}

/// Makes the array of a host region's elements, by a constructor that takes only forward strides.
fn array<T, A: ndarray::RawData<Elem = T>>(
    region: Region,
    construct: impl FnOnce(ndarray::StrideShape<Ix2>, *mut T) -> ArrayBase<A, Ix2>,
) -> Result<ArrayBase<A, Ix2>> {
    check_axes(region.dims())?;
    if region.is_empty() {
        return Ok(construct(region.dims().into(), core::ptr::dangling_mut()));
    }
    // The stride of an axis of one element is never used, and may be anything.
    let axes = [(region.rows, region.row_stride), (region.cols, region.col_stride)];
    let strides = axes.map(|(len, stride)| if len > 1 { stride } else { 0 });
    let [row, col] = axes.map(|(len, stride)| if stride < 0 { len - 1 } else { 0 });
    let shape = region.dims().strides(strides.map(isize::unsigned_abs).into());
    let mut array = construct(shape, region.address(row, col).cast());
    (0..2).filter(|&axis| strides[axis] < 0).for_each(|axis| array.invert_axis(Axis(axis)));
    Ok(array)
}

impl<'a, T: Element, D: Host, S: Shape> TryFrom<View<'a, T, D, S>> for ArrayView2<'a, T> {
    type Error = Error;

    fn try_from(view: View<'a, T, D, S>) -> Result<Self> {
        // SAFETY: these are the view's elements, borrowed for `'a`.
        array(view.region(), |shape, lowest| unsafe { Self::from_shape_ptr(shape, lowest) })
    }
}

impl<'a, T: Element, D: Host, S: Shape> TryFrom<ViewMut<'a, T, D, S>> for ArrayViewMut2<'a, T> {
    type Error = Error;

    fn try_from(view: ViewMut<'a, T, D, S>) -> Result<Self> {
        let Region { rows, cols, row_stride, col_stride, .. } = view.region();
        let mut axes = [(row_stride.unsigned_abs(), rows), (col_stride.unsigned_abs(), cols)];
        axes.sort_unstable();
        if rows > 1 && cols > 1 && axes[0].0 * (axes[0].1 - 1) >= axes[1].0 {
            refuse!(
                Unsupported,
                "ndarray cannot write to this {}×{} view, whose rows and columns interleave",
                rows,
                cols
            );
        }
        // SAFETY: these are the view's elements, each once, borrowed mutably for `'a`.
        array(view.region(), |shape, lowest| unsafe { Self::from_shape_ptr(shape, lowest) })
    }
}

/// Keeps the array's memory if it is in row-major order, and copies it otherwise.
impl<T: Element> TryFrom<Array2<T>> for Matrix<T> {
    type Error = Error;

    fn try_from(array: Array2<T>) -> Result<Self> {
        if !array.is_standard_layout() {
            return View::from(&array).to_device(&Cpu);
        }
        let (dims, len) = (array.dim(), array.len());
        let (mut elements, start) = array.into_raw_vec_and_offset();
        elements.drain(..start.unwrap_or(0));
        elements.truncate(len);
        Self::from_vec(&Cpu, dims, elements)
    }
}

/// Keeps the memory of a `Cpu` matrix, and copies from any other device.
impl<T: Element, D: Backend, S: Shape> TryFrom<Matrix<T, D, S>> for Array2<T> {
    type Error = Error;

    fn try_from(matrix: Matrix<T, D, S>) -> Result<Self> {
        let dims = matrix.dims();
        check_axes(dims)?;
        let (elements, start) = matrix.into_padded_vec()?;
        let flat = Array1::from_vec(elements).slice_move(s![start..]);
        Ok(flat.into_shape_with_order(dims).expect("it has that many adjacent elements"))
    }
}
