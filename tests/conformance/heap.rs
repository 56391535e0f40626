//! What every back end but `Stack` shares: dynamic shapes and large matrices.

use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

suite!(
    the_documented_program_runs,
    large_statements_cover_each_element_once,
    impossible_sizes_are_errors,
    a_large_static_shape_needs_no_stack,
    long_sums_do_not_stall,
    a_long_running_sum_follows_its_order,
    large_zeros_are_zero_in_used_memory,
    large_reductions_of_each_shape_are_exact,
    large_products_cover_each_block,
    empty_matrices_may_have_one_huge_dimension,
);

#[expect(clippy::assign_op_pattern, reason = "both spellings are documented")]
fn the_documented_program_runs<D: Backend>(dev: &D) -> Result<()> {
    let input = [1.0f32, -2.0, 3.0, -4.0, 5.0, -6.0];
    let x = Matrix::from_slice(dev, (2, 3), &input)?;
    let mut y = Matrix::<f32, _>::zeros(dev, x.shape())?;
    y += 1.0;
    y *= &x;
    y -= 2.0 * x.exp() + 1.0;
    y.update(|y| y * y - &x)?;
    for (got, x) in y.to_vec()?.into_iter().zip(input) {
        assert!((got / ((x - 2.0 * x.exp() - 1.0).powi(2) - x) - 1.0).abs() < 1e-5);
    }
    y.assign(if_positive(&x, &x, &x * 0.01))?;
    y.try_mul_assign(&x)?.try_add_assign(1.0)?;
    y = y + &x * 2.0;
    let bytes = minimum(maximum(0.0, &y), 255.0).cast::<u8>().eval()?;
    assert_eq!(bytes.to_vec()?, [4, 0, 16, 0, 36, 0]);
    let mut block = y.view_mut(0..2, 1..)?;
    block *= x.view(.., 0..2)?;
    assert_eq!(y.to_vec()?[4], 36.0 * -4.0);
    Ok(())
}

fn large_statements_cover_each_element_once<D: Backend>(device: &D) -> Result<()> {
    for (rows, cols) in [(601, 1003), (3, 200_003), (200_003, 3)] {
        let x = Matrix::from_fn(device, (cols, rows), |row, col| (col * cols + row) as i32)?;
        let mut y = Matrix::<i32, D>::ones(device, (rows, cols))?;
        y += x.t();
        y += 1;
        y.view_mut(1.., 1..)?.try_add_assign(1)?;
        let inner = |i: usize| i32::from(i >= cols && !i.is_multiple_of(cols));
        assert!(
            y.to_vec()?.into_iter().enumerate().all(|(i, y)| y == i as i32 + 2 + inner(i)),
            "{rows}×{cols}"
        );
    }
    Ok(())
}

fn impossible_sizes_are_errors<D: Backend>(device: &D) -> Result<()> {
    let error = Matrix::<f32, D>::zeros(device, (usize::MAX / 4, 3)).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Overflow && error.to_string().contains("×3 matrix of 4-byte"),
        "{error}"
    );
    let huge = (1 << 30, 1 << 28);
    let one = Matrix::<f32, D>::ones(device, (1, 1))?;
    let wide = one.broadcast(huge)?;
    for error in [
        Matrix::<f32, D>::zeros(device, huge).unwrap_err(),
        (wide + 1.0).eval().unwrap_err(),
        wide.to_vec().unwrap_err(),
    ] {
        assert!(
            error.kind() == ErrorKind::OutOfMemory
                && error.to_string().contains("1073741824×268435456"),
            "{error}"
        );
    }
    assert_eq!(one.to_vec()?, [1.0]);
    Ok(())
}

fn a_large_static_shape_needs_no_stack<D: Backend>(device: &D) -> Result<()> {
    let work = || {
        let big: Matrix<f32, D, Dim2<1024, 1024>> = Matrix::ones(device, (Const, Const))?;
        let sum = (big.clone() + &big).with_shape((1024, 1024))?;
        assert_eq!(sum.block((1023, 1023), (1, 1))?.to_vec()?, [2.0]);
        Ok(())
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(1 << 20)
            .spawn_scoped(scope, work)
            .unwrap()
            .join()
            .unwrap()
    })
}

fn empty_matrices_may_have_one_huge_dimension<D: Backend>(device: &D) -> Result<()> {
    for shape in [(usize::MAX, 0), (0, usize::MAX)] {
        let mut m = Matrix::from_fn(device, shape, |_, _| 1.0f32)?;
        m += &Matrix::identity(device, shape)?;
        assert_eq!((m.t() * 2.0).eval()?.to_vec()?, [0.0; 0]);
        assert_eq!(m.step_by(2, 2)?.to_string(), "[]");
        let twice = [m.as_view(); 2];
        assert_eq!(Matrix::vstack(device, shape, &twice).is_err(), shape.0 > 0);
    }
    Ok(())
}

fn long_sums_do_not_stall<D: Backend>(device: &D) -> Result<()> {
    let ones = Matrix::<f32, D>::ones(device, (20_000_000, 2))?;
    assert_eq!(ones.colwise().sum()?.to_vec()?, [2e7; 2]);
    let tenths = Matrix::full(device, (1, 1_000_000), 0.1f32)?;
    for total in [
        tenths.sum()?,
        tenths.t().colwise().sum()?.to_vec()?[0],
        tenths.rowwise().cumsum()?.to_vec()?[999_999],
    ] {
        assert!((total / 1e5 - 1.0).abs() < 5e-6, "{total}");
    }
    Ok(())
}

/// It has four levels.
fn a_long_running_sum_follows_its_order<D: Backend>(device: &D) -> Result<()> {
    let (mut random, dims) = (fastrand::Rng::with_seed(8), (2, 70_000));
    let x = Matrix::from_fn(device, dims, |_, _| random.f32())?;
    let (sums, terms) = (x.rowwise().cumsum()?.to_vec()?, x.cast::<f64>().eval()?.to_vec()?);
    let expected = terms.chunks(dims.1).flat_map(crate::conformance::hard::running_sums::<f32>);
    assert!(sums.into_iter().map(f64::from).eq(expected));
    Ok(())
}

fn large_zeros_are_zero_in_used_memory<D: Backend>(device: &D) -> Result<()> {
    for cols in [300, 2000, 300] {
        drop(Matrix::<f32, D>::ones(device, (200, cols))?);
        assert!(
            Matrix::<f32, D>::zeros(device, (200, cols))?
                .to_vec()?
                .iter()
                .all(|x| x.to_bits() == 0)
        );
    }
    Ok(())
}

fn large_reductions_of_each_shape_are_exact<D: Backend>(device: &D) -> Result<()> {
    for (rows, cols) in [(3, 40_001), (40_001, 3), (70, 2101), (1100, 33)] {
        let value = |row: usize, col: usize| ((row * 7919 + col * 104_729) % 100_003) as i64;
        let m = Matrix::from_fn(device, (rows, cols + 1), value)?;
        let x = m.view(.., ..cols)?;
        let by_row: Vec<i64> =
            (0..rows).map(|row| (0..cols).map(|col| value(row, col)).sum()).collect();
        let by_col: Vec<i64> =
            (0..cols).map(|col| (0..rows).map(|row| value(row, col)).sum()).collect();
        assert!(
            x.sum()? == by_row.iter().sum::<i64>()
                && x.rowwise().sum()?.to_vec()? == by_row
                && x.colwise().sum()?.to_vec()? == by_col
        );
        assert!(
            (x * 1).colwise().sum()?.to_vec()? == by_col
                && x.t().colwise().sum()?.to_vec()? == by_row
        );
        let first = (0..rows * cols).min_by_key(|i| -value(i / cols, i % cols)).unwrap();
        assert_eq!(x.argmax()?, (first / cols, first % cols));
        let places =
            (0..cols).map(|col| (0..rows).min_by_key(|&row| -value(row, col)).unwrap() as u64);
        assert!(x.colwise().argmax()?.to_vec()?.into_iter().eq(places));
    }
    Ok(())
}

fn large_products_cover_each_block<D: Backend>(device: &D) -> Result<()> {
    let (m, k, n) = (203, 261, 67);
    let (left, right) =
        (|i: usize, p: usize| (i * 3 + p) % 7, |p: usize, j: usize| (p + j * 5) % 11);
    let a = Matrix::from_fn(device, (m, k), |i, p| left(i, p) as f32)?;
    let b = Matrix::from_fn(device, (k, n), |p, j| right(p, j) as f32)?;
    let expected: Vec<f32> = (0..m * n)
        .map(|at| (0..k).map(|p| left(at / n, p) * right(p, at % n)).sum::<usize>() as f32)
        .collect();
    assert!(a.matmul(&b)?.to_vec()? == expected && b.t().matmul(a.t())?.t().to_vec()? == expected);
    Ok(())
}
