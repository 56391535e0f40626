//! Bad input gives an error with the numbers in it, and changes nothing.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fusemat::prelude::*;
use fusemat::{ErrorKind, ErrorKind::*, Result};

use super::harness::{counting, row};

suite!(
    mismatched_shapes_are_refused_before_any_write,
    wrong_lengths_are_refused,
    views_outside_the_matrix_are_refused,
    an_integer_scalar_zero_is_no_divisor,
    operators_panic_with_their_twins_message,
    an_expression_cannot_escape_its_update,
);

#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

fn mismatched_shapes_are_refused_before_any_write<D: Backend>(device: &D) -> Result<()> {
    let (source, mut target) = (counting::<4, 4, D>(device), counting::<4, 4, D>(device));
    let (square, wide, tall) =
        (source.view(..2, ..2)?, source.view(..1, ..3)?, source.view(..3, ..1)?);
    let mut y = target.view_mut(2.., 2..)?;
    refused(y.assign(square + wide), ShapeMismatch, "cannot add a 2×2 matrix and a 1×3 matrix");
    refused(
        y.assign((wide * tall).exp() + 1.0),
        ShapeMismatch,
        "1×3 matrix by a 3×1 matrix element-wise",
    );
    refused(y.assign(wide), ShapeMismatch, "cannot assign a 1×3 matrix to a 2×2 matrix");
    refused(y.try_sub_assign(tall), ShapeMismatch, "2×2 matrix and a 3×1");
    refused(y.update(|y| y.mul_add(1.0, wide)), ShapeMismatch, "mul_add to a 2×2 matrix and a 1×3");
    refused(y.assign(if_positive(wide, square, 0.0)), ShapeMismatch, "1×3 criterion between 2×2");
    refused(y.assign(if_positive(square, square, wide)), ShapeMismatch, "2×2 matrix and a 1×3");
    refused(
        y.assign(square.less(wide).cast::<f32>()),
        ShapeMismatch,
        "less to a 2×2 matrix and a 1×3",
    );
    refused(y.copy_from(wide), ShapeMismatch, "1×3 matrix into a 2×2");
    refused(y.assign(source.view(..0, ..2)?), ShapeMismatch, "0×2");
    refused(wide.with_shape((Const::<3>, 1)), ShapeMismatch, "1×3 matrix the shape 3×1");
    refused((wide + 1.0).with_shape((Const::<3>, 1)), ShapeMismatch, "1×3 matrix the shape 3×1");
    refused(wide.reshape((2, 2)), ShapeMismatch, "1×3 matrix to 2×2");
    refused(square.reshape((1, 4)), Unsupported, "not adjacent");
    refused(wide.broadcast((2, 4)), ShapeMismatch, "1×3 matrix to 2×4");
    refused(scalar::<f32, D, (usize, usize)>(1.0).eval(), InvalidExpression, "reads no matrix");
    assert_eq!(target.to_vec()?, source.to_vec()?);
    Ok(())
}

fn wrong_lengths_are_refused<D: Backend>(device: &D) -> Result<()> {
    let (shape, words) =
        ((Const::<5>, Const::<5>), "a 5×5 matrix has 25 elements, but the slice has 2");
    refused(Matrix::from_slice(device, shape, &[1, 2]), LengthMismatch, words);
    refused(Matrix::from_vec(device, shape, vec![1, 2]), LengthMismatch, words);
    let (mut m, mut short) = (counting::<5, 5, D>(device), [9.0; 2]);
    refused(m.copy_from_slice(&short), LengthMismatch, words);
    refused(m.copy_to_slice(&mut short), LengthMismatch, words);
    assert_eq!((m.to_vec()?[0], short), (0.0, [9.0; 2]));
    // This product wraps around to 2.
    refused(
        Matrix::from_slice(device, (usize::MAX / 2 + 2, 2), &[1, 2]),
        Overflow,
        "×2 matrix of 4-byte",
    );
    Ok(())
}

#[expect(clippy::reversed_empty_ranges, reason = "that is the bad input")]
fn views_outside_the_matrix_are_refused<D: Backend>(device: &D) -> Result<()> {
    let mut m = counting::<3, 4, D>(device);
    refused(m.view(0..4, 1..), OutOfRange, "rows 0..4 and columns 1..4 of a 3×4 matrix");
    refused(m.view_mut(.., 5..), OutOfRange, "columns 5..4");
    refused(m.view(2..1, ..), OutOfRange, "rows 2..1");
    refused(m.view(..=usize::MAX, ..), OutOfRange, "3×4");
    refused(m.block((2, 0), (Const::<2>, Const::<2>)), OutOfRange, "2×2 block at (2, 0)");
    refused(m.block_mut((0, usize::MAX), (1, 2)), OutOfRange, "3×4");
    refused(m.row(3), OutOfRange, "no row 3");
    refused(m.col_mut(4), OutOfRange, "no column 4");
    refused(m.step_by(1, 0), OutOfRange, "0 columns");
    refused(m.split_at_row_mut(4), OutOfRange, "rows 0..4");
    refused(m.row(0)?.broadcast((usize::MAX, 4)), Overflow, "×4");
    assert_eq!(m.step_by(usize::MAX, usize::MAX)?.to_vec()?, [0.0]);
    Ok(())
}

fn an_integer_scalar_zero_is_no_divisor<D: Backend>(device: &D) -> Result<()> {
    let mut m = row(device, [4, 6]);
    refused(m.try_div_assign(0), DivisionByZero, "scalar 0");
    refused(m.as_view_mut().try_rem_assign(0), DivisionByZero, "scalar 0");
    refused(m.update(|m| (m + 1) / 0 * 2), DivisionByZero, "scalar 0");
    refused((&m % scalar(0)).eval(), DivisionByZero, "scalar 0");
    assert_eq!(m.to_vec()?, [4, 6]);
    assert_eq!((row(device, [1.0f32]) / 0.0).to_vec()?, [f32::INFINITY]);
    Ok(())
}

fn operators_panic_with_their_twins_message<D: Backend>(device: &D) -> Result<()> {
    let (x, mut y) = (counting::<2, 3, D>(device), counting::<2, 3, D>(device));
    let (x, mut y) = (x.t().view(.., ..)?, y.view_mut(.., ..)?);
    let expected = "cannot multiply a 2×3 matrix by a 3×2 matrix element-wise; for the matrix product use matmul";
    refused(y.try_mul_assign(x), ShapeMismatch, expected);
    let panic = catch_unwind(AssertUnwindSafe(|| y *= x)).unwrap_err();
    assert_eq!(panic.downcast_ref::<String>().unwrap(), expected);
    Ok(())
}

fn an_expression_cannot_escape_its_update<D: Backend>(device: &D) -> Result<()> {
    let (mut a, mut b, mut bytes) =
        (row(device, [1.0f32]), row(device, [2.0f32]), row(device, [3u8]));
    let mut kept = None;
    a.update(|a| *kept.insert(a))?;
    let kept = kept.unwrap();
    refused(b.assign(kept), InvalidExpression, "update");
    refused(a.assign(kept), InvalidExpression, "update");
    refused(a.try_add_assign(kept), InvalidExpression, "update");
    refused(b.update(|b| b + kept), InvalidExpression, "update");
    refused(bytes.assign(kept.cast::<u8>()), InvalidExpression, "update");
    refused((kept + &b).eval(), InvalidExpression, "update");
    assert_eq!(b.to_vec()?, [2.0]);
    Ok(())
}
