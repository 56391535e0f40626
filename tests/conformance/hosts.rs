//! What `Cpu` and `Stack` do and a GPU does not: closures, single indices, and sums of iterators.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use fusemat::Result;
use fusemat::prelude::*;

suite!(
    a_closure_is_one_more_operation_of_a_statement,
    a_closure_sees_only_true_sines_of_large_angles,
    bound_parts_and_equal_per_row_parts_are_computed_once,
    a_softmax_keeps_tiny_shares_and_each_nan,
    a_row_or_a_column_takes_one_index,
    an_iterator_of_matrices_has_a_sum,
);

fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(work)).err().expect("a panic").downcast().unwrap()
}

fn a_closure_is_one_more_operation_of_a_statement<D: Host>(device: &D) -> Result<()> {
    let squares: Vec<u16> = (0..=255).map(|code| code * code).collect();
    let square = |code: u8| squares[usize::from(code)];
    let shape = (Const::<37>, Const::<70>);
    let mut codes = Matrix::from_fn(device, shape, |row, col| (row + 3 * col) as u8)?;
    let expected = |i: usize| (i / 70 + 3 * (i % 70)).pow(2) as u16;

    let mut y = (codes.map_fn(square) + 1).eval()?;
    assert!(y.iter().eq((0..37 * 70).map(|i| expected(i) + 1)));
    y.t_mut().assign(codes.t().map_fn(square))?;
    assert!(y.iter().eq((0..37 * 70).map(expected)));
    y.update(|y| (y / 2).map_fn(u16::reverse_bits))?;
    assert!(y.iter().eq((0..37 * 70).map(|i| (expected(i) / 2).reverse_bits())));
    assert_eq!(codes.view_mut(1..3, ..2)?.map_fn(square).sum()?, 1 + 16 + 4 + 25);
    Ok(())
}

fn a_closure_sees_only_true_sines_of_large_angles<D: Host>(device: &D) -> Result<()> {
    let (angle, wrong) = (3e30f32, AtomicBool::new(false));
    let sine = libm::sin(f64::from(angle)) as f32;
    let watch = |seen: f32| {
        wrong.fetch_or(!(sine - 1e-6..sine + 1e-6).contains(&seen), Relaxed);
        seen
    };
    let x = Matrix::full(device, (Const::<2>, Const::<50>), angle)?;
    let y = (x.sin().map_fn(watch) + x.cos() * 0.0).eval()?;
    assert!(!wrong.load(Relaxed) && y.iter().all(|y| (y - sine).abs() < 1e-6));
    let y = x.sin().bind(|sine| sine.map_fn(watch) + x.cos() * 0.0).eval()?;
    assert!(!wrong.load(Relaxed) && y.iter().all(|y| (y - sine).abs() < 1e-6));
    Ok(())
}

fn bound_parts_and_equal_per_row_parts_are_computed_once<D: Host>(device: &D) -> Result<()> {
    let calls = AtomicUsize::new(0);
    let count = |value: i32| {
        calls.fetch_add(1, Relaxed);
        value
    };
    let x = Matrix::from_fn(device, (Const::<3>, Const::<64>), |row, col| (row * col) as i32)?;
    assert_eq!(x.map_fn(count).bind(|x| x * x + x).eval()?[(2, 5)], 110);
    assert_eq!(calls.swap(0, Relaxed), 3 * 64);
    let below = x.map_fn(count).per_row().max() - &x;
    assert_eq!((below * below + below.per_row().max()).eval()?[(2, 60)], 36 + 126);
    assert_eq!(calls.swap(0, Relaxed), 3 * 64);

    // Closures of one type are not equal for that.
    let shifted = |by: i32| x.map_fn(move |x| x + by).per_row().min();
    assert_eq!((shifted(1) + shifted(20)).eval()?[(1, 1)], 21);
    Ok(())
}

fn a_softmax_keeps_tiny_shares_and_each_nan<D: Host>(device: &D) -> Result<()> {
    /// The elements fall evenly from 0 to `least`, past the last subnormal share.
    fn check<T: Float + Into<f64>, D: Host>(
        device: &D,
        least: f64,
        [ulp, tiny]: [f64; 2],
    ) -> Result<()> {
        let falling = |_, col| T::lit(least * col as f64 / 1299.0);
        let mut x = Matrix::from_fn(device, (Const::<2>, Const::<1300>), falling)?;
        x[(0, 7)] = T::lit(f64::NEG_INFINITY);
        let powers: Vec<f64> = x.row(0)?.iter().map(|x| libm::exp(x.into())).collect();
        let total: f64 = powers.iter().rev().sum();
        for place in [0, 31, 1024, 1299] {
            x.row_mut(1)?.assign(T::lit(1.0))?;
            x[(1, place)] = T::lit(f64::NAN);
            let shares = x.rowwise().softmax()?;
            for (got, power) in shares.row(0)?.iter().zip(&powers) {
                let (got, exact): (f64, _) = (got.into(), power / total);
                assert!((got - exact).abs() <= exact * 8.0 * ulp + tiny, "{got} for {exact}");
            }
            assert!(shares[(0, 7)] == T::lit(0.0) && shares.row(1)?.is_nan().all()?);
        }
        Ok(())
    }
    check::<f32, D>(device, -125.0, [f32::EPSILON, f32::from_bits(1)].map(f64::from))?;
    check::<f64, D>(device, -800.0, [f64::EPSILON, f64::from_bits(2)])
}

fn a_row_or_a_column_takes_one_index<D: Host>(device: &D) -> Result<()> {
    let mut row = Matrix::from_rows(device, &[[1, 2, 3]])?;
    row[2] += 10;
    assert_eq!((row[0], row[2], row.t()[1]), (1, 13, 2));
    let mut m = Matrix::from_rows(device, &[[1, 2, 3], [4, 5, 6]])?;
    m.col_mut(2)?[1] = 60;
    assert_eq!((m[(1, 2)], m.diagonal()[1], m.row_mut(1)?[0]), (60, 5, 4));

    assert_eq!(panic_of(|| row[3]), "index (0, 3) is outside a 1×3 matrix");
    let mut whole = m.view_mut(.., ..)?;
    let words = "one index needs a single row or column; index a 2×3 matrix by (row, col)";
    assert_eq!(panic_of(|| whole[0]), words);
    assert_eq!(panic_of(|| whole[0] = 0), words);
    Ok(())
}

fn an_iterator_of_matrices_has_a_sum<D: Host + Default>(device: &D) -> Result<()> {
    type Pair<D> = Matrix<i32, D, Dim2<1, 2>>;
    let terms =
        [[1, 2], [30, 40], [500, 600]].map(|row| Matrix::from_rows(device, &[row]).unwrap());
    assert_eq!(terms.iter().sum::<Pair<D>>().as_slice(), [531, 642]);
    assert_eq!(terms[..0].iter().sum::<Pair<D>>().as_slice(), [0, 0]);
    assert_eq!(terms.into_iter().skip(1).sum::<Pair<D>>().as_slice(), [530, 640]);
    Ok(())
}
