//! Running products, against loops on wider numbers.

use fusemat::Result;
use fusemat::prelude::*;

use super::harness::{assert_same, row, sampling};
use super::value::{Sample, Value};

suite!(running_products_match_a_loop, running_products_come_back_into_range);

const LEN: usize = 4200;

/// Each product on wide numbers, and rounded. `place` gives an element's position in its line.
/// It is never inlined, so that `.ci/valgrind.supp` can name it apart from the comparison.
#[inline(never)]
fn reference<T: Sample + Number<Total: Sample>>(
    values: &[T],
    stride: usize,
    place: impl Fn(usize) -> usize,
) -> Vec<(Value, T::Total)> {
    let mut products: Vec<(Value, T::Total)> = Vec::new();
    for (index, value) in values.iter().enumerate() {
        let before = (place(index) > 0).then(|| products[index - stride].0);
        let exact = match (before, value.value()) {
            (None, own) => own,
            (Some(Value::Int(a)), Value::Int(b)) => Value::Int(a.wrapping_mul(b)),
            (Some(a), b) => {
                let ((p, q), (r, s)) = (a.parts(), b.parts());
                Value::Complex(p * r - q * s, p * s + q * r)
            }
        };
        products.push((exact, T::Total::nearest(exact)));
    }
    products
}

/// Checks lines of several lengths, along memory and across it. `factor` gives each element.
fn check<T: Sample + Number<Total: Sample>, D: Backend>(
    device: &D,
    factor: fn(usize) -> Value,
) -> Result<()> {
    let values: Vec<T> = (0..LEN).map(|index| T::nearest(factor(index))).collect();
    let all = Matrix::from_slice(device, (Const::<LEN>,), &values)?;
    let verify = |found: Vec<T::Total>, (rows, cols): (usize, usize), stride: usize| {
        let place = |index: usize| if stride == 1 { index % cols } else { index / cols };
        for (index, (exact, nearest)) in reference(&values, stride, place).into_iter().enumerate() {
            let (got, (re, im)) = (found[index].value(), exact.parts());
            let is_right = T::FORMAT.map_or(got.is(nearest.value()), |format| {
                let working = format.ulp(1.0).min(f32::EPSILON.into());
                let bound = format.ulp(1.0) + 2.0 * working * place(index) as f64;
                (got.parts().0 - re).hypot(got.parts().1 - im) <= bound * re.hypot(im)
            });
            assert!(is_right, "{got:?} at {index} of {rows}×{cols}, by {stride}, is not {exact:?}");
        }
    };
    macro_rules! in_shapes {
        ($($rows:literal $cols:literal),*) => {$(
            let x = all.as_view().reshape((Const::<$rows>, Const::<$cols>))?;
            verify(x.rowwise().cumprod()?.to_vec()?, ($rows, $cols), 1);
            verify(x.colwise().cumprod()?.to_vec()?, ($rows, $cols), $cols);
        )*};
    }
    in_shapes!(1 4200, 105 40);
    Ok(())
}

fn running_products_match_a_loop<D: Backend>(device: &D) -> Result<()> {
    fn near_one(index: usize) -> f64 {
        (libm::sin(index as f64 * 1.7) * 0.2).exp()
            * if index.is_multiple_of(7) { -1.0 } else { 1.0 }
    }
    check::<f32, D>(device, |index| {
        Value::Float(if index == 3000 { 0.0 } else { near_one(index) })
    })?;
    if !sampling() {
        check::<i16, D>(device, |index| Value::Int(index as i128 * 2 - 999))?;
        #[cfg(feature = "half")]
        check::<f16, D>(device, |index| Value::Float(near_one(index)))?;
        #[cfg(feature = "complex")]
        check::<Complex<f64>, D>(device, |index| {
            Value::Complex(
                near_one(index) * libm::cos(index as f64),
                near_one(index) * libm::sin(index as f64),
            )
        })?;
    }
    Ok(())
}

fn running_products_come_back_into_range<D: Backend>(device: &D) -> Result<()> {
    let two = |exponent: i32| libm::ldexp(1.0, exponent) as f32;
    // The exponents add up to a wave, which leaves the range on both sides.
    let step = |index: usize| [100, 100, -149, -149, -100, 120, 78][index % 7];
    let found = row(device, std::array::from_fn::<_, 1200, _>(|index| two(step(index))))
        .rowwise()
        .cumprod()?;
    let exponents =
        (0..1200).scan(0, |sum, index| Some(*sum + step(index)).inspect(|&new| *sum = new));
    assert_same(&found.to_vec()?, &exponents.map(two).collect::<Vec<_>>());

    // A zero stays, although the factors after it would overflow by themselves.
    let mut factors = [1e30f32; 1200];
    (factors[0], factors[1100]) = (0.0, f32::INFINITY);
    let found = row(device, factors).rowwise().cumprod()?.to_vec()?;
    assert!(found[..1100].iter().all(|&x| x == 0.0) && found[1100..].iter().all(|x| x.is_nan()));
    Ok(())
}
