//! Conversions keep each element's position, and its address where they promise to.

use fusemat::ErrorKind::*;
use fusemat::Result;
use fusemat::prelude::*;
use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, Matrix2x3};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, ShapeBuilder, array, s};

use crate::{CPU, counting, refused};

fn numbered(rows: usize, cols: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, cols), |(row, col)| ((row * 31 + col * 7) % 23) as f32)
}

#[test]
fn ndarray_views_of_any_strides_run_every_kind_of_work() -> Result<()> {
    let source = numbered(300, 700);
    for steps in [(1, 1), (-1, 1), (1, -1), (-2, -3), (2, 3), (-400, 1), (1, -900)] {
        let part = s![..;steps.0, 1..;steps.1];
        let (theirs, mut target) = (source.slice(part), numbered(300, 700));
        let ours = View::from(theirs);
        let mut expected = target.clone();
        expected.slice_mut(part).zip_mut_with(&theirs, |y, x| *y = *y * 2.0 + x);
        ViewMut::from(target.slice_mut(part)).update(|y| y * 2.0 + ours)?;
        assert!(target == expected, "{steps:?}");

        assert_eq!(ours.sum()?, theirs.sum());
        assert_eq!(ours.colwise().sum()?, View::from(&theirs.sum_axis(ndarray::Axis(0))));
        let corner = theirs.slice(s![.., ..1]);
        assert_eq!(View::from(corner).t().matmul(ours)?, View::from(&corner.t().dot(&theirs)));
        let back = ArrayView2::try_from(ours)?;
        assert!(back == theirs && back.as_ptr() == theirs.as_ptr(), "{steps:?}");
    }
    let row = array![1.0f32, 2.0];
    assert_eq!(View::from(row.broadcast((3, 2)).unwrap()).sum()?, 9.0);
    Ok(())
}

#[test]
fn our_views_are_ndarray_views() -> Result<()> {
    let mut m = counting(3, 4);
    ArrayViewMut2::try_from(m.step_by_mut(2, 3)?.t_mut())?[(1, 0)] = -1.0;
    ArrayViewMut2::try_from(m.diagonal_mut())?.fill(9.0);
    assert_eq!(
        ArrayView2::try_from(m.view(..2, ..)?)?,
        array![[9.0, 1.0, 2.0, -1.0], [4.0, 9.0, 6.0, 7.0]]
    );
    assert_eq!(ArrayView2::try_from(m.row(1)?.broadcast((5, 4))?)?[(4, 3)], 7.0);
    assert_eq!(ArrayViewMut2::try_from(m.view_mut(3.., ..)?)?.dim(), (0, 4));
    refused(Array2::try_from(Matrix::<u8>::zeros(CPU, (usize::MAX, 0))?), Overflow, &["ndarray"]);
    Ok(())
}

#[test]
fn owned_arrays_keep_their_memory_when_the_order_allows() -> Result<()> {
    for cols in 30..40 {
        let m = counting(3, cols);
        let address = m.as_slice().as_ptr();
        let array = Array2::try_from(m)?;
        assert_eq!((array.as_ptr(), array[(2, 1)]), (address, (2 * cols + 1) as f32));
        assert_eq!(Matrix::try_from(array)?, counting(3, cols));
    }
    let array = numbered(4, 5);
    let address = array.as_ptr();
    assert_eq!(Matrix::try_from(array)?.as_slice().as_ptr(), address);
    assert_eq!(
        Matrix::try_from(numbered(4, 2).slice_move(s![1..3, ..]))?.to_vec()?,
        [8.0, 15.0, 16.0, 0.0]
    );
    let by_columns = Array2::from_shape_vec((2, 2).f(), vec![1, 2, 3, 4]).unwrap();
    assert_eq!(Matrix::try_from(by_columns)?.to_vec()?, [1, 3, 2, 4]);
    Ok(())
}

#[test]
fn nalgebra_keeps_rows_and_columns() -> Result<()> {
    let (fixed, ours) = (Matrix2x3::new(0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0), counting(2, 3));
    assert_eq!(Matrix::from(fixed), ours);
    assert_eq!(Matrix2x3::from(Matrix::from(fixed)), fixed);
    assert_eq!(View::from(&fixed), ours);
    let turned = DMatrixView::try_from(ours.t())?;
    assert_eq!(
        turned * DMatrix::from_vec(2, 1, vec![1.0, 10.0]),
        DMatrix::from_vec(3, 1, vec![30.0, 41.0, 52.0])
    );

    let mut theirs = DMatrix::try_from(ours.clone())?;
    assert_eq!(theirs, fixed);
    ViewMut::from(theirs.view_mut((0, 1), (2, 2)))
        .update(|y| y * 10.0 + View::from(fixed.columns(0, 2)))?;
    let mut back = Matrix::try_from(theirs)?;
    DMatrixViewMut::try_from(back.t_mut())?[(0, 1)] = -1.0;
    assert_eq!(back.to_vec()?, [0.0, 10.0, 21.0, -1.0, 43.0, 54.0]);

    let backwards = numbered(2, 2).slice_move(s![..;-1, ..]);
    for view in [
        View::from(&backwards).t(),
        ours.as_view(),
        ours.row(0)?.broadcast((4, 3))?,
        ours.row(0)?.t().broadcast((3, 4))?,
    ] {
        refused(DMatrixView::try_from(view), Unsupported, &["dense columns"]);
    }
    let mut woven = [0.0f32; 9];
    let woven =
        DMatrixViewMut::<_, nalgebra::Dyn, _>::from_slice_with_strides_mut(&mut woven, 3, 2, 2, 3);
    refused(ArrayViewMut2::try_from(ViewMut::from(woven)), Unsupported, &["interleave"]);
    assert_eq!(DMatrixView::try_from(ours.view(..0, ..)?)?.sum(), 0.0);
    Ok(())
}

#[test]
fn custos_shares_memory_in_both_directions() -> Result<()> {
    let device = custos::CPU::new();
    let mut buffer: custos::Buffer = custos::Buffer::from((&device, [1.0f32, 2.0, 3.0, 4.0]));
    let on_stack = custos::Buffer::from(Matrix::new([[10.0f32, 20.0], [30.0, 40.0]]));
    ViewMut::from(&mut buffer).try_add_assign(View::from(&on_stack))?;
    assert_eq!(buffer.as_slice(), [11.0, 22.0, 33.0, 44.0]);

    let (old_device, mut m) = (custos_math::custos::CPU::new(), counting(2, 3));
    m.row_mut(1)?.into_custos(&device)?[0] = 7.0;
    let mut theirs = m.as_view_mut().into_custos_math(&old_device)?;
    theirs *= 2.0;
    ViewMut::try_from(&mut theirs)?.col_mut(2)?.assign(-1.0)?;
    theirs.dims = (3, 3);
    refused(View::try_from(&theirs), LengthMismatch, &["3×3", "6"]);
    drop(theirs);
    assert_eq!(m.to_vec()?, [0.0, 2.0, -1.0, 14.0, 8.0, -1.0]);
    refused(m.t_mut().into_custos(&device).map(drop), Unsupported, &["adjacent"]);
    Ok(())
}

#[test]
fn approx_compares_sizes_and_each_element() {
    let (a, near, far) = (
        Matrix::new([[1.0f32, 100.0]]),
        Matrix::new([[1.0, 100.00001]]),
        Matrix::new([[1.0, 100.1]]),
    );
    approx::assert_ulps_eq!(a, near);
    approx::assert_abs_diff_eq!(a, far.as_view(), epsilon = 0.2);
    approx::assert_relative_ne!(a, far, max_relative = 1e-4);
    approx::assert_abs_diff_ne!(a, a.t());
    approx_05::assert_relative_eq!(a.as_view(), far, max_relative = 1e-2);
    approx_05::assert_ulps_ne!(a, far);
}
