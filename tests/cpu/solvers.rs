//! Linear systems on the hosts, checked by multiplying back in a plain loop.

use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

use crate::load::allocations;

fn product(a: View<'_, f64>, b: View<'_, f64>) -> Matrix<f64> {
    let element = |row, col| (0..a.dims().1).map(|k| a[(row, k)] * b[(k, col)]).sum();
    Matrix::from_fn(&Cpu::new(), (a.dims().0, b.dims().1), element).unwrap()
}

#[track_caller]
fn assert_near(a: &Matrix<f64>, b: &Matrix<f64>) {
    assert!(
        a.dims() == b.dims() && a.iter().zip(b.iter()).all(|(a, b)| (a - b).abs() < 1e-9),
        "{a}\n{b}"
    );
}

#[test]
fn solutions_inverses_and_factors_multiply_back() -> Result<()> {
    let (cpu, mut random) = (Cpu::new(), fastrand::Rng::with_seed(6));
    for n in [0, 1, 2, 7, 40] {
        let a = Matrix::from_fn(&cpu, (n, n), |_, _| random.f64() - 0.5)?;
        let (b, identity) =
            (Matrix::from_fn(&cpu, (n, 3), |_, _| random.f64())?, Matrix::identity(&cpu, (n, n))?);
        assert_near(&product(a.t(), a.t().solve(&b)?.as_view()), &b);
        assert_near(&product(a.as_view(), a.inverse()?.as_view()), &identity);
        let definite = product(a.as_view(), a.t()) + &identity;
        let l = definite.cholesky()?;
        assert_near(&product(l.as_view(), l.t()), &definite);
        assert!((0..n * n).all(|i| i % n <= i / n || l[(i / n, i % n)] == 0.0));
    }
    Ok(())
}

#[test]
fn badly_scaled_rows_and_columns_are_not_singular() -> Result<()> {
    let (tiny, huge) = (2f32.powi(-60), 2f32.powi(60));
    assert_eq!(
        Matrix::new([[0.0, tiny], [huge, 0.0]]).inverse()?,
        Matrix::new([[0.0, tiny], [huge, 0.0]])
    );
    assert_eq!(
        Matrix::new([[tiny, 1.0], [-tiny, 1.0]]).solve(Matrix::new([[3.0], [1.0]]))?,
        Matrix::new([[huge], [2.0]])
    );
    Ok(())
}

#[test]
fn singular_and_indefinite_matrices_are_refused() -> Result<()> {
    let dependent = Matrix::new([[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
    let mut out = dependent;
    let errors = [
        dependent.inverse_into(&mut out).err(),
        (dependent * 0.1).inverse().err(),
        (dependent * 0.0).inverse().err(),
        Matrix::new([[f32::NAN]]).inverse().err(),
        dependent.cholesky_into(&mut out).err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Singular)),
        "{errors:?}"
    );
    assert_eq!(out, dependent);
    let wide = Matrix::<f32>::ones(&Cpu::new(), (2, 3))?;
    assert!(wide.inverse().unwrap_err().to_string().contains("not a 2×3"));
    assert!(
        wide.view(.., ..2)?
            .solve(wide.t())
            .unwrap_err()
            .to_string()
            .contains("2×2 system for a 3×2")
    );
    Ok(())
}

#[test]
fn the_stack_solves_without_allocating() {
    let solve = || {
        let a = Matrix::new([[4.0f32, 2.0], [2.0, 5.0]]);
        assert!(
            a.cholesky()? == Matrix::new([[2.0, 0.0], [1.0, 2.0]])
                && a.matmul(a.inverse()?)? == Matrix::new([[1.0, 0.0], [0.0, 1.0]])
        );
        Ok(())
    };
    assert_eq!(allocations(solve), 0);
}
