//! Parts that a statement computes once: `bind` and `per_row`.

use fastrand::Rng;
use fusemat::ErrorKind::*;
use fusemat::Result;
use fusemat::prelude::*;

use super::errors::refused;
use super::harness::{assert_same, counting, row, sampling};
use super::layout::{Rank3, Work};
use super::value::Sample;

suite!(
    nested_variables_of_one_type_stay_apart,
    an_escaped_variable_is_an_error,
    a_layer_norm_is_right_and_has_the_bits_of_its_steps,
    each_reduction_per_row_has_the_bits_of_rowwise,
    rows_of_destinations_are_reduced_before_they_change,
    reductions_and_scans_take_per_row_parts,
    similar_parts_are_not_taken_for_equal,
    a_row_too_short_for_its_reduction_is_refused,
    a_dot_per_row_does_not_overflow_on_the_way,
);

type Block<T, D> = Matrix<T, D, Dim3<3, 5, 71>>;

fn block<T: Float, D: Backend>(device: &D) -> Result<Block<T, D>> {
    let mut random = Rng::with_seed(15);
    Matrix::from_fn(device, (Const, Const, Const), |_, _| T::lit(random.f64() * 1.5 + 0.3))
}

fn nested_variables_of_one_type_stay_apart<D: Backend>(device: &D) -> Result<()> {
    let x = row(device, [1i32, 2, 3]);
    let nested = (&x * 10).bind(|a| {
        (a + &x).bind(|b| a.greater(15).bind(|big| (b * 100).bind(|c| select(big, c - a, a - b))))
    });
    assert_eq!(nested.eval()?.to_vec()?, [-1, 2180, 3270]);

    // One closure, and so one type, for a part inside itself and beside itself.
    fn square<N: Node<Elem = i32>, D: Backend, S: Shape>(
        x: Expr<N, D, S>,
    ) -> Expr<impl Node<Elem = i32>, D, S> {
        x.bind(|x| x * x)
    }
    let twice = square(&x + 1);
    assert_eq!((square(twice) - twice).bind(|d| d + twice).sum()?, 16 + 81 + 256);
    Ok(())
}

fn an_escaped_variable_is_an_error<D: Backend>(device: &D) -> Result<()> {
    let (x, mut y, mut escaped) = (row(device, [1.0f32, 2.0]), row(device, [7.0f32, 8.0]), None);
    let whole = x.exp().bind(|e| *escaped.insert(e));
    let (e, words) = (escaped.unwrap(), "only be used in the expression that it returns");
    refused(y.assign(e + &x), InvalidExpression, words);
    refused(y.assign(whole + e), InvalidExpression, words);
    refused(y.assign(x.sqrt().bind(|root| root + e)), InvalidExpression, words);
    refused(y.update(|y| (y + e).per_row().max()), InvalidExpression, words);
    refused((e * &x).sum(), InvalidExpression, words);
    refused((e * &x).rowwise().softmax(), InvalidExpression, words);
    refused((e * &x).rowwise().cumsum(), InvalidExpression, words);
    refused((e * &x).eval(), InvalidExpression, words);
    let (long, short) = (x.view(.., ..)?, x.view(.., ..1)?);
    refused(long.bind(|_| short).eval(), ShapeMismatch, "a bound 1×2 matrix beside a 1×1");
    assert_eq!(y.to_vec()?, [7.0, 8.0]);
    Ok(())
}

fn a_layer_norm_is_right_and_has_the_bits_of_its_steps<D: Backend>(device: &D) -> Result<()> {
    let x = block::<f32, D>(device)?;
    let centred = &x - x.per_row().mean();
    let fused =
        (centred / ((centred * centred).per_row().mean() + 1e-5).sqrt()).eval()?.to_vec()?;
    for (got, line) in fused.chunks(71).zip(x.to_vec()?.chunks(71)) {
        let line = || line.iter().map(|&x| f64::from(x));
        let mean = line().sum::<f64>() / 71.0;
        let spread = (line().map(|x| (x - mean).powi(2)).sum::<f64>() / 71.0 + 1e-5).sqrt();
        assert!(line().zip(got).all(|(x, &y)| ((x - mean) / spread - f64::from(y)).abs() < 2e-6));
    }

    let mut y = (&x - x.rowwise().mean()?.broadcast(x.shape())?).eval()?;
    let variances = (&y * &y).rowwise().mean()?;
    y /= (variances.broadcast(x.shape())? + 1e-5).sqrt();
    assert_same(&fused, &y.to_vec()?);

    let bound = centred.bind(|c| c / ((c * c).per_row().mean() + 1e-5).sqrt());
    assert_same(&bound.eval()?.to_vec()?, &fused);
    Ok(())
}

fn each_reduction_per_row_has_the_bits_of_rowwise<D: Backend>(device: &D) -> Result<()> {
    /// Compares a statement's rows with the column that `reduce` writes.
    fn same<U: Sample, D: Backend>(
        device: &D,
        (a, b, c): Rank3,
        statement: Work<'_, U, D, Rank3>,
        reduce: Work<'_, U, D, Rank3>,
    ) -> Result<()> {
        let mut room = Matrix::<U, D, Dim1<{ 15 * 71 }>>::zeros(device, (Const,))?;
        reduce(room.slice_mut((..a * b,))?.reshape((a, b, 1))?)?;
        let column = room.slice((..a * b,))?.to_vec()?;
        statement(room.slice_mut((..a * b * c,))?.reshape((a, b, c))?)?;
        let repeated: Vec<_> = column.into_iter().flat_map(|value| vec![value; c]).collect();
        assert_same(&room.slice((..a * b * c,))?.to_vec()?, &repeated);
        Ok(())
    }

    fn check<T: Float + Sample, D: Backend>(device: &D) -> Result<()>
    where
        T::Total: Sample,
        T::Real: Sample,
    {
        let x = block::<T, D>(device)?;
        let whole = x.slice((.., .., ..))?;
        let views = [
            whole,
            whole.permute([0, 2, 1])?,
            whole.slice((1.., 1.., 2..))?.flip(1)?.step_axis(2, 3)?,
            whole.slice((.., .., ..1))?,
            whole.slice((.., ..1, ..))?.broadcast(whole.shape())?,
        ];
        macro_rules! compare {
            ($x:expr, $($lazy:ident $eager:ident($($argument:expr)?))*) => {$(
                same(
                    device,
                    $x.shape(),
                    &|mut y| y.assign($x.per_row().$lazy($($argument)?)),
                    &|y| $x.rowwise().$eager($($argument,)? y),
                )?;
            )*};
        }
        for (index, &x) in views.iter().enumerate() {
            compare!(x, sum sum_into() variance variance_into(0));
            if index == 0 || !sampling() {
                compare!(x, product product_into() mean mean_into() std std_into(0) min min_into()
                    max max_into() any any_into() all all_into() norm_l1 norm_l1_into()
                    norm_l2 norm_l2_into() norm_max norm_max_into() argmin argmin_into()
                    argmax argmax_into() dot dot_into(x));
            }
        }
        Ok(())
    }
    each!(check(device): f32);
    #[cfg(feature = "half")]
    if !sampling() {
        each!(check(device): f16);
    }
    Ok(())
}

fn rows_of_destinations_are_reduced_before_they_change<D: Backend>(device: &D) -> Result<()> {
    let (mut a, mut b) = (counting::<2, 3, D>(device), counting::<2, 3, D>(device));
    a.update(|a| a.per_row().sum() - a)?;
    assert_eq!(a.to_vec()?, [3.0, 2.0, 1.0, 9.0, 8.0, 7.0]);
    (&mut a, &mut b).update(|a, b| (a - b.per_row().max(), b * a.per_row().min()))?;
    assert_eq!(a.to_vec()?, [1.0, 0.0, -1.0, 4.0, 3.0, 2.0]);
    assert_eq!(b.to_vec()?, [0.0, 1.0, 2.0, 21.0, 28.0, 35.0]);
    b.t_mut().update(|b| b.per_row().sum() - b)?;
    assert_eq!(b.to_vec()?, [21.0, 28.0, 35.0, 0.0, 1.0, 2.0]);
    b -= a.per_row().sum();
    assert_eq!(b.to_vec()?, [21.0, 28.0, 35.0, -9.0, -8.0, -7.0]);
    Ok(())
}

fn reductions_and_scans_take_per_row_parts<D: Backend>(device: &D) -> Result<()> {
    let x = Matrix::from_rows(device, &[[1.0f32, 2.0, 6.0], [8.0, 4.0, 0.0]])?;
    let centred = &x - x.per_row().mean();
    assert_eq!(centred.dot(centred)?, 14.0 + 32.0);
    assert_eq!(centred.rowwise().max()?.to_vec()?, [3.0, 4.0]);
    assert_eq!(centred.colwise().sum()?.to_vec()?, [2.0, -1.0, -1.0]);
    assert_eq!(centred.colwise().cumsum()?.to_vec()?, [-2.0, -1.0, 3.0, 2.0, -1.0, -1.0]);
    let stored = centred.eval()?;
    assert_same(&centred.rowwise().softmax()?.to_vec()?, &stored.rowwise().softmax()?.to_vec()?);
    assert_same(&centred.colwise().softmax()?.to_vec()?, &stored.colwise().softmax()?.to_vec()?);
    Ok(())
}

fn similar_parts_are_not_taken_for_equal<D: Backend>(device: &D) -> Result<()> {
    let x = counting::<2, 4, D>(device);
    let (left, right) = (x.view(.., ..2)?, x.view(.., 2..)?);
    let mut y = counting::<2, 2, D>(device);
    let mut y = y.view_mut(.., ..)?;
    y.assign(
        (left * 1.0).per_row().sum()
            + (left * 10.0).per_row().sum()
            + (right * 1.0).per_row().sum(),
    )?;
    assert_eq!(y.to_vec()?, [16.0, 16.0, 112.0, 112.0]);
    y.assign(left.per_row().variance(0) - left.per_row().variance(1) + left.per_row().std(0))?;
    assert_eq!(y.to_vec()?, [0.25; 4]);
    y.assign(left.bind(|a| right.bind(|b| a.per_row().max() * 100.0 + b.per_row().max())))?;
    assert_eq!(y.to_vec()?, [103.0, 103.0, 507.0, 507.0]);
    Ok(())
}

fn a_row_too_short_for_its_reduction_is_refused<D: Backend>(device: &D) -> Result<()> {
    let (x, mut y) = (counting::<2, 3, D>(device), counting::<2, 3, D>(device));
    refused(y.assign(x.per_row().variance(3)), Empty, "2×3 matrix: this ddof needs at least 4");
    let none = x.view(.., ..0)?;
    refused(y.view_mut(.., ..0)?.assign(none.per_row().max()), Empty, "no elements to compare");
    y.view_mut(.., ..0)?.assign(none.per_row().sum())?;
    y.view_mut(..0, ..)?.assign(x.view(..0, ..)?.per_row().max())?;
    assert_eq!(y.to_vec()?, x.to_vec()?);
    Ok(())
}

fn a_dot_per_row_does_not_overflow_on_the_way<D: Backend>(device: &D) -> Result<()> {
    let big = 2f32.powi(70);
    let (a, b) = (row(device, [big, big, 3.0]), row(device, [big, -big, 5.0]));
    assert_eq!(a.per_row().dot(&b).eval()?.to_vec()?, [15.0; 3]);
    assert_eq!((&a + b.per_row().max() * 0.0).dot(&b)?, 15.0);
    Ok(())
}
