//! Functions whose true result the type can hold must give just that. The references are built
//! from whole numbers and powers of two.

use fastrand::Rng;
use fusemat::Result;
use fusemat::prelude::*;

use super::harness::row;
use super::value::{Sample, Value};

suite!(
    squares_of_whole_numbers_are_exact,
    powers_and_roots_that_fit_are_exact,
    roots_of_cubes_are_exact,
    powers_of_the_base_have_whole_logarithms,
    right_triangles_have_exact_sides,
    small_whole_powers_survive_the_ends_of_the_range,
);

const LEN: usize = 4096;
type Line<T, D> = Matrix<T, D, Dim2<1, LEN>>;

/// `whole` × 2^`shift`, if `T` holds it.
fn held<T: Sample>(whole: i128, shift: i32) -> Option<T> {
    let wide = libm::ldexp(whole as f64, shift);
    let value = T::nearest(Value::Float(wide));
    let back = libm::ldexp(value.value().float(), -shift);
    (back.is_finite() && back as i128 == whole && back.fract() == 0.0).then_some(value)
}

/// An exponent from anywhere in `T`'s range, subnormals included, over `divisor`.
fn any_shift<T: Sample>(random: &mut Rng, divisor: i32) -> i32 {
    let format = T::FORMAT.unwrap();
    if random.bool() {
        0
    } else {
        random.i32(format.min_exp - format.digits..=2 - format.min_exp) / divisor
    }
}

/// A whole number of up to `T`'s digits over `divisor`, and often of just that many.
fn any_whole<T: Sample>(random: &mut Rng, divisor: u32) -> i128 {
    let bits = (T::FORMAT.unwrap().digits as u32).div_ceil(divisor);
    let bits = if random.bool() { bits } else { random.u32(1..=bits) };
    random.i128(1..1 << bits)
}

/// Draws two operands and their result until there is a line of each, and compares.
fn check<T: Sample, D: Backend>(
    device: &D,
    name: &str,
    mut draw: impl FnMut(&mut Rng) -> Option<[T; 3]>,
    function: impl Fn(&Line<T, D>, &Line<T, D>) -> Result<Line<T, D>>,
) -> Result<()> {
    let mut random = Rng::with_seed(12);
    let cases: Vec<_> = std::iter::repeat_with(|| draw(&mut random)).flatten().take(LEN).collect();
    let line = |index: usize| Matrix::from_fn(device, (Const, Const), |_, col| cases[col][index]);
    let got = function(&line(0)?, &line(1)?)?.to_vec()?;
    let wrong: Vec<_> = cases.iter().zip(got).filter(|(case, got)| case[2] != *got).collect();
    assert!(wrong.is_empty(), "{} of {name} are inexact, as {:?}", wrong.len(), wrong[0]);
    Ok(())
}

fn squares_of_whole_numbers_are_exact<D: Backend>(device: &D) -> Result<()> {
    let (whole, twos) = (row(device, std::array::from_fn(|i| i as f32)), row(device, [2.0; LEN]));
    assert!(whole.powf(&twos).eval()?.to_vec()?.into_iter().eq((0..LEN).map(|i| (i * i) as f32)));
    Ok(())
}

fn powers_and_roots_that_fit_are_exact<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        // With r = m × 2^e, the power p/q of r^q is r^p.
        let draw = |random: &mut Rng| {
            let (p, q) =
                (random.u32(1..=12), 1 << random.u32(0..3).saturating_sub(random.u32(0..2)));
            let m = any_whole::<T>(random, p.max(q)) * if q == 1 && random.bool() { -1 } else { 1 };
            let e = any_shift::<T>(random, p.max(q) as i32);
            let signed = p as i32 * if m.abs() == 1 && random.bool() { -1 } else { 1 };
            let exponent = T::lit(f64::from(signed) / f64::from(q));
            Some([held(m.pow(q), e * q as i32)?, exponent, held(m.pow(p), e * signed)?])
        };
        check::<T, D>(device, "powf", draw, |x, y| x.powf(y).eval())?;
        for n in [1, 3, 4, 5, 7, 15, 16] {
            let draw = |random: &mut Rng| {
                let (m, e) = (-any_whole::<T>(random, n), any_shift::<T>(random, n as i32));
                Some([held(m, e)?, T::zero(), held(m.pow(n), e * n as i32)?])
            };
            check::<T, D>(device, "powi", draw, |x, _| x.powi(n as i32).eval())?;
        }
        Ok(())
    }
    each!(of(device): f32 f64);
    Ok(())
}

fn roots_of_cubes_are_exact<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        let draw = |random: &mut Rng| {
            let m = any_whole::<T>(random, 3) * if random.bool() { -1 } else { 1 };
            let e = any_shift::<T>(random, 3);
            Some([held(m.pow(3), 3 * e)?, T::zero(), held(m, e)?])
        };
        check::<T, D>(device, "cbrt", draw, |x, _| x.cbrt().eval())
    }
    each!(of(device): f32 f64);
    Ok(())
}

fn powers_of_the_base_have_whole_logarithms<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        // The second operand picks the function, so that a GPU compiles one kernel.
        let draw = |random: &mut Rng| {
            let (e, k) = (any_shift::<T>(random, 1), random.u32(0..=22));
            Some(match random.u8(0..3) {
                0 => [T::lit(e.into()), T::lit(-1.0), held(1, e)?],
                1 => [held(1, e)?, T::lit(0.0), T::lit(e.into())],
                _ => [held(10i128.pow(k), 0)?, T::lit(1.0), T::lit(k.into())],
            })
        };
        check::<T, D>(device, "exp2, log2 or log10", draw, |x, which| {
            select(which.less(T::zero()), x.exp2(), if_positive(which, x.log10(), x.log2())).eval()
        })
    }
    each!(of(device): f32 f64);
    Ok(())
}

fn right_triangles_have_exact_sides<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        let draw = |random: &mut Rng| {
            let (m, n) = (any_whole::<T>(random, 2), any_whole::<T>(random, 2));
            let e = any_shift::<T>(random, 1);
            Some([held(m * m - n * n, e)?, held(2 * m * n, e)?, held(m * m + n * n, e)?])
        };
        check::<T, D>(device, "hypot", draw, |x, y| x.hypot(y).eval())
    }
    each!(of(device): f32 f64);
    #[cfg(feature = "complex")]
    {
        let legs = |n: usize| Complex::new((3001 * 3001 - n * n) as f32, (2 * 3001 * n) as f32);
        let lengths =
            row(device, std::array::from_fn::<_, 2700, _>(legs)).abs().eval()?.to_vec()?;
        assert!(lengths.into_iter().eq((0..2700).map(|n| (3001 * 3001 + n * n) as f32)));
    }
    Ok(())
}

fn small_whole_powers_survive_the_ends_of_the_range<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        let (format, mut random) = (T::FORMAT.unwrap(), Rng::with_seed(13));
        let specials = T::specials();
        for n in -17..=17 {
            let values: [T; 512] = std::array::from_fn(|i| {
                let shift = any_shift::<T>(&mut random, i32::abs(n).max(1));
                let drawn =
                    libm::ldexp(random.f64() * 4.0 - 2.0, shift * if n < 0 { -1 } else { 1 });
                T::nearest(specials.get(i).copied().unwrap_or(Value::Float(drawn)))
            });
            for (got, x) in row(device, values).powi(n).eval()?.to_vec()?.into_iter().zip(values) {
                let exact = libm::pow(x.value().float(), n.into());
                let error = (got.value().float() - exact).abs() / format.ulp(exact);
                let near = exact != 0.0 && exact.is_finite() && error <= 3.5;
                assert!(near || got.value().is(T::lit(exact).value()), "{x:?}^{n} gave {got:?}");
            }
        }
        Ok(())
    }
    each!(of(device): f32 f64);
    Ok(())
}
