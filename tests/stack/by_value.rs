//! What only `Stack` matrices do.

use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

const K: Matrix<f32, Stack, Dim2<2, 2>> = Matrix::new([[1.0, 2.0], [3.0, 4.0]]);

#[test]
fn a_matrix_is_exactly_its_elements() {
    assert_eq!(size_of_val(&K), 16);
    assert_eq!(size_of::<Matrix<u8, Stack, Dim2<3, 5>>>(), 15);
    assert_eq!(size_of::<Matrix<f64, Stack, Dim2<0, 5>>>(), 0);
}

#[test]
fn matrices_are_operands_by_value() -> Result<()> {
    let a = K;
    let mut b = a + a * a;
    b -= a;
    let lazy = a.t() * maximum(b, 5.0) + a;
    assert_eq!(lazy.eval()?.to_array(), [[6.0, 17.0], [21.0, 68.0]]);
    assert_eq!((1.0 - a).to_array(), [[0.0, -1.0], [-2.0, -3.0]]);
    Ok(())
}

#[test]
fn a_dynamic_shape_cannot_be_allocated() -> Result<()> {
    let errors = [
        Matrix::<f32, _>::zeros(&Stack, (2, 2)).err(),
        (K.view(.., ..)? + 1.0).eval().err(),
        K.with_shape((2, 2)).err(),
        K.reshape((Const::<2>, 2)).err(),
    ];
    for error in errors.map(Option::unwrap) {
        let ways_out = "2×2 is dynamic; view_rows and view_cols keep the other axis static";
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(ways_out));
    }
    Ok(())
}

#[test]
fn the_default_is_zeros() {
    assert_eq!(Matrix::<f32, Stack, Dim2<1, 2>>::default().to_array(), [[0.0; 2]]);
    assert_eq!(Matrix::<bool, Stack, Dim2<2, 1>>::default().to_array(), [[false]; 2]);
}

#[test]
fn a_transpose_is_a_matrix() {
    let turned = Matrix::new([[1, 2, 3], [4, 5, 6]]).transpose();
    assert_eq!(turned.to_array(), [[1, 4], [2, 5], [3, 6]]);
}

#[test]
fn rows_and_columns_of_three_have_a_cross_product() -> Result<()> {
    let (a, b) = (Matrix::new([[2, 3, 5]]), Matrix::new([[7, 11, 17]]));
    assert_eq!(a.cross(b).to_array(), [[-4, 1, 1]]);
    let columns = Matrix::new([[0, 2], [0, 3], [0, 5]]);
    assert_eq!(b.transpose().cross(columns.col(1)?).to_array(), [[4], [-1], [-1]]);
    assert_eq!(
        Matrix::new([[0u8, 1, 0]]).cross(Matrix::new([[1, 0, 0]])).to_array(),
        [[0, 0, 255]]
    );
    Ok(())
}

/// From 2 KiB up, a result is built in place and an operand by value is borrowed.
#[test]
fn large_matrices_give_the_results_and_errors_of_small_ones() -> Result<()> {
    let x =
        Matrix::from_fn(&Stack, (Const::<24>, Const::<32>), |row, col| (32 * row + col) as i32)?;
    let mut y = (&x * 2 + 1).eval()?;
    y -= x;
    assert!(y.iter().eq(1..=768));
    assert_eq!((&x / 0).eval().unwrap_err().kind(), ErrorKind::DivisionByZero);
    Ok(())
}
