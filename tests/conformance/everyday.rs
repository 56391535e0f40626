//! Sizes, copies of views, triangles, traces and outer products, against values worked out by hand.

use fusemat::prelude::*;
use fusemat::{ErrorKind::*, Result};

use super::errors::refused;
use super::harness::{assert_same, counting, row};

suite!(
    matrices_and_views_count_their_rows_and_columns,
    a_view_evaluates_to_a_matrix_of_its_own,
    a_range_of_one_axis_keeps_the_other_static,
    triangles_keep_one_side_of_a_diagonal,
    what_a_triangle_drops_becomes_zero_even_if_it_is_nan,
    a_trace_sums_the_diagonal_of_any_rectangle,
    an_outer_product_takes_rows_and_columns,
    an_outer_product_refuses_other_shapes,
);

fn matrices_and_views_count_their_rows_and_columns<D: Backend>(device: &D) -> Result<()> {
    let mut m = counting::<3, 4, D>(device);
    assert_eq!((m.nrows(), m.ncols()), (3, 4));
    assert_eq!((m.t().nrows(), m.t().ncols()), (4, 3));
    let part = m.view_mut(1.., 4..)?;
    assert_eq!((part.nrows(), part.ncols()), (2, 0));
    Ok(())
}

fn a_view_evaluates_to_a_matrix_of_its_own<D: Backend>(device: &D) -> Result<()> {
    let mut m = counting::<2, 3, D>(device);
    let turned: Matrix<f32, D, Dim2<3, 2>> = m.t().eval()?;
    let last: Matrix<f32, D, Dim2<2, 1>> = m.col_mut(2)?.eval()?;
    let repeated = m.row(1)?.broadcast(m.shape())?.eval()?;
    m.assign(-1.0)?;
    assert_eq!(turned.to_vec()?, [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
    assert_eq!(last.to_vec()?, [2.0, 5.0]);
    assert_eq!(repeated.to_vec()?, [3.0, 4.0, 5.0, 3.0, 4.0, 5.0]);
    Ok(())
}

fn a_range_of_one_axis_keeps_the_other_static<D: Backend>(device: &D) -> Result<()> {
    let mut m = counting::<6, 3, D>(device);
    let means: Matrix<f32, D, Dim2<1, 3>> = m.view_rows(4..)?.colwise().mean()?;
    assert_eq!(means.to_vec()?, [13.5, 14.5, 15.5]);
    let sums: Matrix<f32, D, Dim2<6, 1>> = m.view_cols(..2)?.rowwise().sum()?;
    assert_eq!(sums.to_vec()?, [1.0, 7.0, 13.0, 19.0, 25.0, 31.0]);

    m.view_rows_mut(1..)?.view_cols_mut(1..=1)?.assign(0.0)?;
    m.view_cols_mut(2..)?.view_rows_mut(..1)?.assign(-1.0)?;
    assert_eq!(m.as_view_mut().view_rows(..2)?.to_vec()?, [0.0, 1.0, -1.0, 3.0, 0.0, 5.0]);
    assert_eq!(m.as_view_mut().view_cols(1..2)?.to_vec()?, [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    refused(m.view_rows(..7), OutOfRange, "rows 0..7 and columns 0..3 of a 6×3 matrix");
    refused(m.view_cols_mut(4..), OutOfRange, "columns 4..3");
    Ok(())
}

fn triangles_keep_one_side_of_a_diagonal<D: Backend>(device: &D) -> Result<()> {
    let (source, mut target) = (counting::<40, 40, D>(device), counting::<40, 40, D>(device));
    for (rows, cols) in [(3, 5), (39, 37), (6, 1), (1, 6), (0, 2)] {
        let (x, mut y) = (source.block((1, 2), (rows, cols))?, target.view_mut(..rows, ..cols)?);
        for diagonal in [isize::MIN, -2, 0, 1, 36, isize::MAX] {
            let expected = |keep: fn(isize, isize) -> bool| -> Vec<f32> {
                let element = |row: usize, col: usize| {
                    let kept = keep(col as isize - row as isize, diagonal);
                    if kept { ((row + 1) * 40 + col + 2) as f32 } else { 0.0 }
                };
                (0..rows * cols).map(|i| element(i / cols, i % cols)).collect()
            };
            y.assign(x.triu(diagonal))?;
            assert_eq!(y.to_vec()?, expected(|own, edge| own >= edge), "triu({diagonal})");
            y.assign(x.tril(diagonal))?;
            assert_eq!(y.to_vec()?, expected(|own, edge| own <= edge), "tril({diagonal})");
        }
    }
    Ok(())
}

fn what_a_triangle_drops_becomes_zero_even_if_it_is_nan<D: Backend>(device: &D) -> Result<()> {
    let mut m = Matrix::from_rows(device, &[[-0.0, f32::NEG_INFINITY], [f32::NAN, 4.0]])?;
    assert_same(&m.triu(0).eval()?.to_vec()?, &[-0.0, f32::NEG_INFINITY, 0.0, 4.0]);
    assert_same(&m.tril(0).eval()?.to_vec()?, &[-0.0, 0.0, f32::NAN, 4.0]);
    assert_same(&m.t_mut().triu(1).eval()?.to_vec()?, &[0.0, f32::NAN, 0.0, 0.0]);
    assert_same(&m.t_mut().tril(-1).eval()?.to_vec()?, &[0.0, 0.0, f32::NEG_INFINITY, 0.0]);
    Ok(())
}

fn a_trace_sums_the_diagonal_of_any_rectangle<D: Backend>(device: &D) -> Result<()> {
    let (mut m, mut results) = (counting::<3, 4, D>(device), row(device, [9.0f32; 3]));
    assert_eq!((m.trace()?, m.t().trace()?), (15.0, 15.0));
    assert_eq!((m.view_mut(1.., 2..)?.trace()?, m.view(..0, ..)?.trace()?), (17.0, 0.0));
    m.trace_into(results.col_mut(0)?)?;
    m.view(.., 1..)?.trace_into(results.col_mut(2)?)?;
    refused(m.as_view_mut().trace_into(results.view_mut(.., 1..)?), ShapeMismatch, "1×2");
    assert_eq!(results.to_vec()?, [15.0, 9.0, 18.0]);
    assert_eq!(Matrix::from_rows(device, &[[200u8, 1], [1, 250]])?.trace()?, 450);
    let huge =
        Matrix::from_rows(device, &[[3e38f32, 0.0, 0.0], [0.0, 3e38, 0.0], [0.0, 0.0, -3e38]])?;
    assert_eq!(huge.trace()?, 3e38);
    Ok(())
}

fn an_outer_product_takes_rows_and_columns<D: Backend>(device: &D) -> Result<()> {
    let (mut a, b) = (row(device, [2.0f32, -1.0]), row(device, [3.0f32, 4.0, 5.0]));
    let expected = [6.0, 8.0, 10.0, -3.0, -4.0, -5.0];
    let mut product: Matrix<f32, D, Dim2<2, 3>> = a.t().outer(b.t())?;
    assert_eq!(product.to_vec()?, expected);
    assert_eq!(a.t().eval()?.outer(b.t())?.to_vec()?, expected);
    assert_eq!(a.t_mut().outer(b.t())?.to_vec()?, expected);

    product.assign(0.0)?;
    b.outer_into(&a, product.t_mut())?;
    assert_eq!(product.to_vec()?, expected);
    let m = counting::<2, 3, D>(device);
    m.col(1)?.outer_into(m.view(1.., ..)?, &mut product)?;
    assert_eq!(product.to_vec()?, [3.0, 4.0, 5.0, 12.0, 16.0, 20.0]);
    Ok(())
}

fn an_outer_product_refuses_other_shapes<D: Backend>(device: &D) -> Result<()> {
    let (m, mut target) = (counting::<2, 3, D>(device), counting::<2, 3, D>(device));
    let (whole, line) = (m.view(.., ..)?, m.view(..1, ..)?);
    let words = "outer product of a 2×3 matrix and a 1×3 matrix";
    refused(whole.outer(line), ShapeMismatch, words);
    refused(whole.outer_into(line, &mut target), ShapeMismatch, words);
    refused(line.outer_into(line, &mut target), ShapeMismatch, "3×3 product into a 2×3 matrix");
    assert_eq!(target.to_vec()?, m.to_vec()?);
    Ok(())
}
