//! Systems of small whole numbers, with rows and columns in units from the whole range. Exact
//! minors give the references, which a power of two only shifts.

use fastrand::Rng;
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};
use libm::ldexp;

/// How many times the usual bound an error may be, since the units move the pivots.
const SLACK: f64 = 16.0;

type Whole = Vec<Vec<i128>>;

/// Leaves out a row and a column.
fn minor(a: &Whole, row: usize, col: usize) -> Whole {
    let mut rest = a.clone();
    rest.remove(row);
    rest.iter_mut().for_each(|line| _ = line.remove(col));
    rest
}

fn cofactor(a: &Whole, row: usize, col: usize) -> i128 {
    determinant(&minor(a, row, col)) * if (row + col).is_multiple_of(2) { 1 } else { -1 }
}

fn determinant(a: &Whole) -> i128 {
    let terms = (0..a.len()).filter(|&col| a[0][col] != 0);
    if a.is_empty() { 1 } else { terms.map(|col| a[0][col] * cofactor(a, 0, col)).sum() }
}

fn wide<T: Float>(x: T) -> f64 {
    x.to_f64().unwrap()
}

/// Exponents for the rows and for the columns, with which every element is finite and exact.
fn units<T: Float>(random: &mut Rng, a: &Whole) -> [Vec<i32>; 2] {
    let (top, n) = (libm::ilogb(wide(T::max_value())), a.len());
    let mut reach = [0, 12, top / 3, top + 20][random.usize(..4)];
    loop {
        let [rows, cols] =
            [0; 2].map(|_| Vec::from_iter((0..n).map(|_| random.i32(-reach..=reach))));
        let fits = |row: usize, col: usize| {
            let (whole, shift) = (a[row][col] as f64, rows[row] + cols[col]);
            ldexp(wide(T::lit(ldexp(whole, shift))), -shift) == whole
        };
        if (0..n * n).all(|i| fits(i / n, i % n)) {
            return [rows, cols];
        }
        reach -= 1 + reach / 64;
    }
}

fn scaled<T: Float, D: Host, const R: usize, const C: usize>(
    device: &D,
    element: impl Fn(usize, usize) -> (i128, i32),
) -> Matrix<T, D, Dim2<R, C>> {
    let value = |(whole, shift): (i128, i32)| T::lit(ldexp(whole as f64, shift));
    Matrix::from_fn(device, (Const, Const), |row, col| value(element(row, col))).unwrap()
}

/// Compares with `exact` values that are each shifted, allowing an `error` before the shift. A
/// result may be refused only if that error could take it out of range.
fn compare<T: Float>(got: Result<Vec<T>>, exact: &[(f64, i32)], error: f64, case: &str) {
    let fits =
        |(x, shift): (f64, i32), error: f64| ldexp(x.abs() + error, shift) <= wide(T::max_value());
    match got {
        Err(refusal) => assert!(!exact.iter().all(|&x| fits(x, error)), "{refusal}\n{case}"),
        Ok(got) => {
            let least = wide(T::min_positive_value() * T::epsilon());
            for (&one, &(x, shift)) in got.iter().zip(exact) {
                let is_near = (ldexp(wide(one), -shift) - x).abs() <= error + ldexp(least, -shift);
                assert!(
                    one.is_finite() && is_near,
                    "{one:?} is not {x} × 2^{shift} in {got:?}\n{case}"
                );
            }
        }
    }
}

fn systems<T: Float, D: Host, const N: usize>(device: &D) {
    let mut random = Rng::with_seed(N as u64);
    for _ in 0..400 {
        let zeros = random.f32() * 0.6;
        let mut entry = |_| if random.f32() < zeros { 0 } else { random.i128(-9..=9) };
        let mut a: Whole = (0..N).map(|_| (0..N).map(&mut entry).collect()).collect();
        if N > 2 && random.u8(..8) == 0 {
            a[1] = (0..N).map(|col| 3 * a[0][col] - 2 * a[2][col]).collect();
        }
        let ([rows, cols], det) = (units::<T>(&mut random, &a), determinant(&a));
        let matrix = scaled::<T, D, N, N>(device, |row, col| (a[row][col], rows[row] + cols[col]));
        let case = format!("{a:?} in units {rows:?} and {cols:?}");
        if det == 0 {
            assert_eq!(
                matrix.inverse().err().map(|e| e.kind()),
                Some(ErrorKind::Singular),
                "{case}"
            );
            assert_eq!(matrix.determinant().unwrap(), T::zero(), "{case}");
            continue;
        }
        let element =
            |i: usize| (cofactor(&a, i % N, i / N) as f64 / det as f64, -cols[i / N] - rows[i % N]);
        let inverse = Vec::from_iter((0..N * N).map(element));
        let largest = inverse.iter().fold(0.0, |largest, x| x.0.abs().max(largest));
        let relative = wide(T::epsilon()) * largest * 9.0 * N as f64 * SLACK;
        compare(matrix.inverse().and_then(|x| x.to_vec()), &inverse, relative * largest, &case);

        let shift = rows.iter().chain(&cols).sum();
        let (got, expected) = (matrix.determinant().unwrap(), T::lit(ldexp(det as f64, shift)));
        if got != expected {
            compare(Ok(vec![got]), &[(det as f64, shift)], relative * det.abs() as f64, &case);
        }

        let (x, unit) = ([0; N].map(|_| random.i128(-9..=9)), -rows[random.usize(..N)] / 2);
        let sum = |row: usize| (0..N).map(|col| a[row][col] * x[col]).sum();
        let b = scaled::<T, D, N, 1>(device, |row, _| (sum(row), rows[row] + unit));
        if (0..N).all(|row| ldexp(wide(b[(row, 0)]), -rows[row] - unit) == sum(row) as f64) {
            let exact = Vec::from_iter((0..N).map(|row| (x[row] as f64, unit - cols[row])));
            let case = format!("{case}, for {x:?} in unit {unit}");
            compare(matrix.solve(&b).and_then(|x| x.to_vec()), &exact, relative * 9.0, &case);
        }
    }
}

#[test]
fn units_decide_neither_the_digits_nor_whether_there_is_a_solution() {
    systems::<f32, _, 1>(&Stack);
    systems::<f32, _, 2>(&Stack);
    systems::<f32, _, 3>(&Stack);
    systems::<f32, _, 4>(&Stack);
    systems::<f32, _, 5>(&Cpu::new());
    systems::<f64, _, 2>(&Cpu::new());
    systems::<f64, _, 3>(&Cpu::new());
    systems::<f64, _, 4>(&Cpu::new());
    systems::<f64, _, 5>(&Stack);
}

#[test]
fn cholesky_factors_follow_the_units() -> Result<()> {
    let mut random = Rng::with_seed(3);
    for _ in 0..300 {
        let entry = |i: usize| {
            [random.i128(-3..=3), random.i128(1..=3), 0]
                [((i % 4).cmp(&(i / 4)) as isize + 1) as usize]
        };
        let l: [i128; 16] = std::array::from_fn(entry);
        let units = [0; 4].map(|_| [random.i32(-74..=61), -74, 61][random.usize(..3)]);
        let product =
            |row: usize, col: usize| (0..4).map(|k| l[4 * row + k] * l[4 * col + k]).sum();
        let a =
            scaled::<f32, _, 4, 4>(&Stack, |row, col| (product(row, col), units[row] + units[col]));
        assert_eq!(
            a.cholesky()?,
            scaled::<_, _, 4, 4>(&Stack, |row, col| (l[4 * row + col], units[row]))
        );
    }
    Ok(())
}

fn reported_inputs<D: Host>(device: &D) -> Result<()> {
    let shear = Matrix::from_rows(device, &[[1.0f32, 1.0, 0.0], [0.0, 1.0, 1e7], [0.0, 0.0, 1.0]])?;
    assert_eq!(shear.inverse()?.to_vec()?, [1.0, -1.0, 1e7, 0.0, 1.0, -1e7, 0.0, 0.0, 1.0]);

    let (tiny, mut kept) =
        (Matrix::from_rows(device, &[[1e-40f32]])?, Matrix::from_rows(device, &[[7.0]])?);
    let refusal = tiny.inverse_into(&mut kept).unwrap_err();
    assert!(refusal.to_string().contains("too large for the element type"), "{refusal}");
    assert_eq!(kept[(0, 0)], 7.0);
    assert_eq!(tiny.solve(&tiny)?[(0, 0)], 1.0);

    for bad in [f32::NAN, f32::INFINITY] {
        let (one, other) = (
            Matrix::from_rows(device, &[[1.0, 0.0], [0.0, 1.0]])?,
            Matrix::from_rows(device, &[[1.0, 0.0], [bad, 1.0]])?,
        );
        for refusal in [other.inverse().unwrap_err(), one.solve(&other).unwrap_err()] {
            assert!(refusal.to_string().contains("not finite at (1, 0)"), "{refusal}");
        }
        assert!(other.cholesky().is_err() && other.determinant()?.is_nan());
    }
    Ok(())
}

#[test]
fn a_solvable_system_is_solved_and_a_result_that_is_not_finite_is_refused() -> Result<()> {
    reported_inputs(&Stack)?;
    reported_inputs(&Cpu::new())
}

#[test]
fn a_long_product_of_pivots_overflows_only_if_the_determinant_does() -> Result<()> {
    let (cpu, n) = (Cpu::new(), 62);
    let pivot = |row| if row < n / 2 { 1024.0f32 } else { 1.0 / 1024.0 };
    let a = Matrix::from_fn(
        &cpu,
        (n, n),
        |row, col| if row + col == n - 1 { pivot(row) } else { 0.0 },
    )?;
    // Reversing 62 rows takes 31 exchanges.
    assert_eq!(a.determinant()?, -1.0);
    assert_eq!((&a * 8.0).eval()?.determinant()?, f32::NEG_INFINITY);
    assert_eq!(a.view(..0, ..0)?.determinant()?, 1.0);
    Ok(())
}

#[cfg(feature = "half")]
#[test]
fn a_result_must_fit_a_half_float_too() {
    let [small, zero] = [1e-5, 0.0].map(f16::from_f32);
    let a = Matrix::new([[small, zero], [zero, small]]);
    assert!(a.inverse().is_err() && a.solve(Matrix::new([[f16::ONE], [zero]])).is_err());
    assert_eq!(a.solve(a).unwrap(), Matrix::new([[f16::ONE, zero], [zero, f16::ONE]]));
}
