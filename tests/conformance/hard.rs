//! Draws values near the ends of a float's range, and checks every reduction of them.
//!
//! A reference first scales its line near 1, which is exact, and there adds up in `f64` with
//! compensation.

use fastrand::Rng;
use fusemat::Result;
use fusemat::prelude::*;
use libm::{frexp, ldexp};

use super::value::{Format, Sample, Value};

/// A kind of hard input.
#[derive(Clone, Copy, Debug)]
pub enum Draw {
    /// Near the greatest number; each line's halves have opposite signs.
    Cancelling,
    /// Positive, so that a sum overflows and a mean does not.
    Huge,
    /// Their squares overflow.
    Large,
    /// Their squares underflow.
    Tiny,
    /// A spread of a few last places.
    LargeMean,
    /// Each line's halves are so large and so small that they undo each other in a product.
    Balanced,
    /// Most lines are ordinary, and a few cross a huge, an infinite or a NaN element.
    Scattered,
}

impl Draw {
    pub const ALL: [Self; 7] = [
        Self::Cancelling,
        Self::Huge,
        Self::Large,
        Self::Tiny,
        Self::LargeMean,
        Self::Balanced,
        Self::Scattered,
    ];

    pub fn values<T: Sample>(self, (rows, cols): (usize, usize), random: &mut Rng) -> Vec<T> {
        let Format { digits, min_exp, max } = T::FORMAT.unwrap();
        let side = |at: usize, len: usize| if at < len / 2 { 1 } else { -1 };
        let mut value = |index: usize| {
            let (u, side) = (random.f64(), side(index / cols, rows) * side(index % cols, cols));
            match self {
                Self::Cancelling => max * (0.9 + u / 4096.0) * f64::from(side),
                Self::Huge => max * (0.5 + u / 2.0),
                Self::Large => ldexp(u - 0.5, 3 - min_exp / 2),
                Self::Tiny => ldexp(u - 0.5, min_exp * 3 / 4),
                Self::LargeMean => ldexp(1.2, digits - 1).floor() + (u * 2.0).floor(),
                Self::Balanced => ldexp(0.99 + u / 50.0, side * min_exp * 2 / 3),
                Self::Scattered => match random.usize(..rows.max(cols) * 16) {
                    0..3 => max * (u - 0.5),
                    3 => [f64::INFINITY, f64::NEG_INFINITY, f64::NAN][random.usize(..3)],
                    _ => 0.9 + u / 5.0,
                },
            }
        };
        (0..rows * cols).map(|index| T::nearest(Value::Float(value(index)))).collect()
    }
}

/// `value · 2^exponent`, which a result may miss by `ulps` last places of `size · 2^exponent`.
#[derive(Debug)]
struct Expected {
    value: f64,
    size: f64,
    exponent: i32,
    ulps: f64,
}

impl Expected {
    fn admits(&self, got: f64, format: Format) -> bool {
        if !self.value.is_finite() {
            return got == self.value || got.is_nan() && self.value.is_nan();
        }
        let slack = self.ulps * format.ulp(1.0) * self.size;
        let [low, high] = [-slack, slack].map(|end| ldexp(self.value + end, self.exponent));
        let beyond = |x: f64| if x.abs() > format.max { x * f64::INFINITY } else { x };
        (beyond(low) - format.ulp(0.0)..=beyond(high) + format.ulp(0.0)).contains(&got)
    }
}

fn total(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let (sum, lost) = terms.clone().fold((0.0, 0.0), |(sum, lost): (f64, f64), term| {
        let next = sum + term;
        (next, lost + if sum.abs() > term.abs() { sum - next + term } else { term - next + sum })
    });
    if sum.is_finite() { sum + lost } else { terms.sum() }
}

/// What each of [`check`]'s reductions gives on a line.
fn references(line: &[f64]) -> [Expected; 7] {
    let greatest = line.iter().filter(|x| x.is_finite()).fold(0.0, |max, x| x.abs().max(max));
    let (exponent, count) = (frexp(greatest).1, line.len() as f64);
    let scaled: Vec<f64> = line.iter().map(|&x| ldexp(x, -exponent)).collect();
    let (sum, magnitude) = (total(scaled.iter().copied()), total(scaled.iter().map(|x| x.abs())));
    let offsets = scaled.iter().map(|x| x - scaled[0]);
    let centre = total(offsets.clone()) / count;
    let variance = total(offsets.map(|x| (x - centre).powi(2))) / count;
    let norm = total(scaled.iter().map(|x| x * x)).sqrt();
    let (product, power) = line.iter().fold((1.0, 0), |(product, power), &x| {
        let (next, more) = frexp(product * frexp(x).0);
        (next, power + more + frexp(x).1)
    });
    let within = |value, size, exponent| Expected { value, size, exponent, ulps: 16.0 };
    [
        within(sum, magnitude, exponent),
        within(sum / count, magnitude / count, exponent),
        within(sum, magnitude, exponent + 2),
        within(variance, variance, 2 * exponent),
        within(variance.sqrt(), variance.sqrt(), exponent),
        within(norm, norm, exponent),
        Expected { ulps: count, ..within(product, product.abs(), power) },
    ]
}

/// The whole, then each row, then each column.
fn lines(values: &[f64], cols: usize) -> Vec<Vec<f64>> {
    let columns = (0..cols).map(|col| values.iter().skip(col).step_by(cols).copied().collect());
    [values].into_iter().chain(values.chunks(cols)).map(<[_]>::to_vec).chain(columns).collect()
}

/// Reduces `x` along every axis. `out` is a row with room for the results of all three.
pub fn check<T, D>(x: View<'_, T, D>, mut out: ViewMut<'_, T, D>, label: &str) -> Result<()>
where
    T: Sample<Total = T> + Float<Real = T>,
    D: Backend,
{
    let ((rows, cols), floats) = (x.dims(), |x: Vec<T>| x.into_iter().map(|x| x.value().float()));
    let lines = lines(&Vec::from_iter(floats(x.to_vec()?)), cols);
    let expected: Vec<_> = lines.iter().map(|line| references(line)).collect();
    let (four, mut number) = (T::nearest(Value::Int(4)), 0..);
    macro_rules! each_axis {
        ($($name:ident($($arg:expr)?))*) => {$({
            x.$name($($arg,)? out.view_mut(.., ..1)?)?;
            x.rowwise().$name($($arg,)? out.view_mut(.., 1..=rows)?.t_mut())?;
            x.colwise().$name($($arg,)? out.view_mut(.., 1 + rows..lines.len())?)?;
            let (name, number) = (stringify!($name), number.next().unwrap());
            for (line, (got, expected)) in floats(out.to_vec()?).zip(&expected).enumerate() {
                let expected: &Expected = &expected[number];
                assert!(
                    expected.admits(got, T::FORMAT.unwrap()),
                    "{name} of {label}, {rows}×{cols}, line {line}: {got:e} is not {expected:?}"
                );
            }
        })*};
    }
    each_axis!(sum_into() mean_into() dot_into(four) variance_into(0) std_into(0) norm_l2_into());
    each_axis!(product_into());
    Ok(())
}

/// The running sums in the documented order: a line is at most 32 parts, each the size of a power
/// of 32, and each part's own running sums are added to the last result before it.
pub fn running_sums<T: Sample>(terms: &[f64]) -> Vec<f64> {
    if terms.len() == 1 {
        return terms.to_vec();
    }
    let mut results = Vec::new();
    for part in terms.chunks(32usize.pow((terms.len() - 1).ilog(32))) {
        let before = results.last().copied().unwrap_or(-0.0);
        let add = |sum: f64| T::nearest(Value::Float(before + sum)).value().float();
        results.extend(running_sums::<T>(part).into_iter().map(add));
    }
    results
}

/// Compares both running sums of `x` bit for bit, as if the exponent had no upper limit. `out` has
/// its size. No element is so small that a millionth of it would lose digits.
pub fn check_cumsum<T, D>(x: View<'_, T, D>, mut out: ViewMut<'_, T, D>) -> Result<()>
where
    T: Sample<Total = T> + Float,
    D: Backend,
{
    let floats = |x: Vec<T>| Vec::from_iter(x.into_iter().map(|x| x.value().float()));
    let ((rows, cols), terms) = (x.dims(), floats(x.to_vec()?));
    x.rowwise().cumsum_into(&mut out)?;
    let mut results = lines(&floats(out.to_vec()?), cols)[..=rows].to_vec();
    x.colwise().cumsum_into(&mut out)?;
    results.extend_from_slice(&lines(&floats(out.to_vec()?), cols)[1 + rows..]);
    for (line, (terms, got)) in lines(&terms, cols).iter().zip(results).enumerate().skip(1) {
        let sums = running_sums::<T>(&Vec::from_iter(terms.iter().map(|&x| ldexp(x, -20))));
        for (index, (got, sum)) in got.into_iter().zip(sums).enumerate() {
            let sum = T::nearest(Value::Float(ldexp(sum, 20))).value();
            let place = (rows, cols, line, index);
            assert!(sum.is(Value::Float(got)), "{got:e} is not {sum:?} at {place:?}");
        }
    }
    Ok(())
}

/// Checks the first greatest element of each line, given a row for all the places.
pub fn check_argmax<D: Backend>(x: View<'_, f32, D>, mut out: ViewMut<'_, u64, D>) -> Result<()> {
    let (rows, cols) = x.dims();
    let lines = lines(&Vec::from_iter(x.to_vec()?.into_iter().map(f64::from)), cols);
    x.argmax_into(out.view_mut(.., ..1)?)?;
    x.rowwise().argmax_into(out.view_mut(.., 1..=rows)?.t_mut())?;
    x.colwise().argmax_into(out.view_mut(.., 1 + rows..lines.len())?)?;
    let place = |line: &Vec<f64>| {
        let best = line.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let nan = line.iter().position(|x| x.is_nan());
        nan.or(line.iter().position(|&x| x == best)).unwrap() as u64
    };
    assert_eq!(
        out.to_vec()?[..lines.len()],
        Vec::from_iter(lines.iter().map(place)),
        "{rows}×{cols}"
    );
    Ok(())
}
