//! The factor of a positive definite matrix.

use super::elimination::subtract_row;
use super::unbounded::Unbounded;
use crate::device::Host;
use crate::element::{Float, Native, Repr, cast};
use crate::error::{Result, refuse};
use crate::matrix::{Matrix, View};
use crate::shape::Shape;

/// The lower factor of a square matrix.
pub fn factor<T: Float, D: Host, S: Shape>(a: View<'_, T, D, S>) -> Result<Matrix<T, D, S>> {
    let (n, element) = (a.dims().0, |row, col| cast::<T, T::Compute>(a[(row, col)]));
    // The diagonal bounds all that is computed. If it is near either end of the range, each row and
    // its column are scaled to just below the top, which leaves the most room for small elements.
    let top = T::Compute::BIAS - 3;
    let usual = T::Compute::two_to(-top / 3)..T::Compute::two_to(top);
    let is_usual = (0..n).all(|k| usual.contains(&element(k, k)));
    let shift = |k| (top - Unbounded::new(element(k, k)).exponent.max(-2 * top)) / 2;
    let scaled = |x, shift| Unbounded::new(x).shifted(shift).rounded();

    // The upper factor is built row by row, from the transposed lower triangle.
    let mut upper = Matrix::from_fn(a.device(), a.shape(), |row, col| match is_usual {
        _ if col < row => Repr::NIL,
        true => element(col, row),
        false => scaled(element(col, row), shift(row) + shift(col)),
    })?;
    factor_upper(upper.as_mut_slice(), n)?;
    Matrix::from_fn(a.device(), a.shape(), |row, col| {
        cast(if is_usual { upper[(col, row)] } else { scaled(upper[(col, row)], -shift(row)) })
    })
}

#[inline(always)]
fn factor_upper<F: Native>(u: &mut [F], n: usize) -> Result<()> {
    for k in 0..n {
        let root = u[k * n + k].sqrt();
        if !(root > F::NIL && root.is_finite()) {
            refuse!(
                Singular,
                "this {}×{} matrix is not positive definite: its leading minor of order {} is not positive",
                n,
                n,
                k + 1
            );
        }
        u[k * n + k] = root;
        u[k * n..][k + 1..n].iter_mut().for_each(|x| *x = *x / root);
        (k + 1..n).for_each(|row| subtract_row(u, n, row, row, u[k * n + row], k));
    }
    Ok(())
}
