//! Fourier transforms, against the sums that define them.

use std::f64::consts::TAU;
use std::ops::Range;

use fastrand::Rng;
use fusemat::prelude::*;
use fusemat::{ErrorKind, Fourier, Result};

suite!(
    every_length_to_130_is_the_plain_sum,
    the_error_of_long_transforms_grows_like_log_n,
    any_axes_of_any_layout_are_transformed,
    an_inverse_real_transform_cuts_and_pads_as_numpy_does,
    results_that_fit_are_found_at_either_end_of_the_range,
    a_transform_reads_any_expression,
    bad_transforms_are_refused,
);

type C = Complex<f64>;

/// Values that `f32` holds.
fn noise(count: usize) -> Vec<C> {
    let mut random = Rng::with_seed(count as u64);
    let mut part = || f64::from(random.f32() - 0.5);
    (0..count).map(|_| C::new(part(), part())).collect()
}

/// A long sum is taken in halves, so that its own error stays below a transform's.
fn sum(places: Range<usize>, term: &impl Fn(usize) -> C) -> C {
    if places.len() <= 32 {
        return places.map(term).sum();
    }
    let middle = places.start.midpoint(places.end);
    sum(places.start..middle, term) + sum(middle..places.end, term)
}

/// Those terms of one line.
fn plain(line: &[C], sign: f64, terms: impl Iterator<Item = usize>) -> Vec<C> {
    let n = line.len();
    let roots: Vec<C> = (0..n).map(|k| C::cis(sign * TAU * k as f64 / n as f64)).collect();
    let scale = if sign > 0.0 { n as f64 } else { 1.0 };
    terms.map(|k| sum(0..n, &|j| line[j] * roots[j * k % n]) / scale).collect()
}

fn values<D: Backend, S: Shape>(
    x: impl Elementwise<Elem: fusemat::CastTo<C>, Device = D, Shape = S>,
) -> Vec<C> {
    x.cast::<C>().eval().unwrap().to_vec().unwrap()
}

/// The error is at most that much of the root mean square.
#[track_caller]
fn assert_close(got: &[C], wanted: &[C], within: f64, what: &str) {
    let norm =
        |squares: &mut dyn Iterator<Item = C>| squares.map(|z| z.norm_sqr()).sum::<f64>().sqrt();
    let error =
        norm(&mut got.iter().zip(wanted).map(|(a, b)| a - b)) / norm(&mut wanted.iter().copied());
    assert!(got.len() == wanted.len() && error <= within, "{what}: {error:e}, not {within:e}");
}

/// All four transforms of some lines, at every `step`th term.
pub fn check<T, D>(device: &D, (rows, len): (usize, usize), step: usize) -> Result<()>
where
    T: Float + Fourier<Complex = Complex<T>>,
    Complex<T>: Fourier<Complex = Complex<T>, Real = T> + fusemat::CastTo<C>,
    D: Backend,
{
    let all = noise(rows * len);
    let x = Matrix::from_fn(device, (rows, len), |row, col| {
        Complex::new(T::lit(all[row * len + col].re), T::lit(all[row * len + col].im))
    })?;
    // The reference has errors of its own in `f64`.
    let epsilon = T::epsilon().to_f64().unwrap().max(2.0 * f64::EPSILON);
    let (within, real) = (epsilon * (1.0 + 0.25 * (len as f64).log2()), x.re().eval()?);
    let signal: Vec<C> = all.iter().map(|z| z.re.into()).collect();
    let compare = |name, got: Vec<C>, lines: &[C], sign| {
        let (terms, name) =
            (got.len() / rows, format!("{name} of {len} in {}", std::any::type_name::<T>()));
        let got: Vec<C> =
            got.chunks(terms).flat_map(|line| line.iter().step_by(step)).copied().collect();
        let wanted = lines.chunks(len).flat_map(|line| plain(line, sign, (0..terms).step_by(step)));
        assert_close(&got, &wanted.collect::<Vec<_>>(), within, &name);
    };
    let spectrum = real.rowwise().rfft()?;
    assert_eq!(spectrum.shape(), (rows, len / 2 + 1));
    compare("fft", values(&x.rowwise().fft()?), &all, -1.0);
    compare("ifft", values(&x.rowwise().ifft()?), &all, 1.0);
    compare("rfft", values(&spectrum), &signal, -1.0);
    assert_close(
        &values(&spectrum.rowwise().irfft(len)?),
        &signal,
        1.5 * within,
        &format!("irfft of {len}"),
    );
    Ok(())
}

fn every_length_to_130_is_the_plain_sum<D: Backend>(device: &D) -> Result<()> {
    for len in 1..=130 {
        check::<f32, D>(device, (if len < 20 { 11 } else { 3 }, len), 1)?;
        if !crate::conformance::sampling() || len % 8 == 7 && len < 37 {
            check::<f64, D>(device, (3, len), 1)?;
        }
    }
    Ok(())
}

fn the_error_of_long_transforms_grows_like_log_n<D: Backend>(device: &D) -> Result<()> {
    let is_full = std::env::var_os("FUSEMAT_TEST_FULL").is_some();
    let longest: &[usize] = if is_full { &[65_537, 1 << 17, 999_983, 1 << 21] } else { &[] };
    for &len in [512, 961, 1009, 1024, 2048, 3000, 10_007, 16_384].iter().chain(longest) {
        check::<f32, D>(device, (2, len), len / 24 + 1)?;
        if !crate::conformance::sampling() {
            check::<f64, D>(device, (1, len), len / 24 + 1)?;
        }
    }
    Ok(())
}

/// The plain transform along one axis of a dense tensor.
fn plain_along(all: &mut [C], sizes: [usize; 3], axis: usize) {
    let (len, step) = (sizes[axis], sizes[axis + 1..].iter().product::<usize>());
    for first in (0..all.len()).filter(|at| at / step % len == 0) {
        let line: Vec<C> = (0..len).map(|k| all[first + k * step]).collect();
        plain(&line, -1.0, 0..len)
            .into_iter()
            .enumerate()
            .for_each(|(k, term)| all[first + k * step] = term);
    }
}

fn any_axes_of_any_layout_are_transformed<D: Backend>(device: &D) -> Result<()> {
    let mut cases: Vec<([usize; 3], &[usize])> =
        vec![([1, 160, 20], &[1, 2]), ([3, 4, 5], &[0, 2])];
    if !crate::conformance::sampling() {
        cases.extend([
            ([37, 6, 9], &[0][..]),
            ([2, 41, 3], &[0, 1, 2]),
            ([4, 1, 1], &[1, 0]),
            ([5, 2, 300], &[2]),
        ]);
    }
    for (sizes @ [a, b, c], axes) in cases {
        let signal: Vec<C> = noise(a * b * c).iter().map(|z| z.re.into()).collect();
        let stored = Matrix::from_index_fn(device, (c, a, 2 * b), |(k, i, j)| {
            signal[((a - 1 - i) * b + j / 2) * c + k].re as f32
        })?;
        let (x, mut wanted) =
            (stored.permute([1, 2, 0])?.flip(0)?.step_axis(1, 2)?, signal.clone());
        axes.iter().for_each(|&axis| plain_along(&mut wanted, sizes, axis));
        let (what, last) = (format!("{axes:?} of {sizes:?}"), *axes.iter().max().unwrap());
        let mut turned = Matrix::zeros(device, (b, c, a))?;
        x.along(axes).fft_into(turned.permute_mut([2, 0, 1])?)?;
        let terms = turned.permute([2, 0, 1])?;
        assert_close(&values(terms), &wanted, 1e-6, &what);
        assert_close(&values(&terms.along(axes).ifft()?), &signal, 1e-6, &what);
        let (half, first) =
            (x.along(axes).rfft()?, terms.split_at_axis(last, sizes[last] / 2 + 1)?.0);
        assert_close(&values(&half), &values(first), 1e-6, &what);
        assert_close(&values(&half.along(axes).irfft(sizes[last])?), &signal, 1e-6, &what);
    }
    Ok(())
}

fn an_inverse_real_transform_cuts_and_pads_as_numpy_does<D: Backend>(device: &D) -> Result<()> {
    for (given, len) in [(1, 6), (3, 9), (9, 4), (4, 1), (5, 8), (30, 37), (10, 37)] {
        let terms = noise(given);
        let term = |k: usize| terms.get(k).copied().unwrap_or_default();
        let whole: Vec<C> =
            (0..len).map(|k| if 2 * k > len { term(len - k).conj() } else { term(k) }).collect();
        let wanted: Vec<C> = plain(&whole, 1.0, 0..len).iter().map(|z| z.re.into()).collect();
        let x = Matrix::from_fn(device, (given, 1), |k, _| {
            Complex::new(terms[k].re as f32, terms[k].im as f32)
        })?;
        assert_close(
            &values(&x.colwise().irfft(len)?),
            &wanted,
            1e-6,
            &format!("{given} to {len}"),
        );
    }
    Ok(())
}

/// Lines of huge, tiny and partly huge values lie side by side, and none affects another.
fn results_that_fit_are_found_at_either_end_of_the_range<D: Backend>(device: &D) -> Result<()> {
    let (max, tiny) = (f64::from(f32::MAX), f64::from(f32::MIN_POSITIVE) / 1024.0);
    // These take one pass and several on a GPU, directly and by Bluestein's method.
    let is_full = std::env::var_os("FUSEMAT_TEST_FULL").is_some();
    let longest: &[usize] = if is_full { &[10_007, 27_000] } else { &[] };
    for &len in [2, 6, 37, 64, 1009, 3000].iter().chain(longest) {
        let (noise, step) = (noise(len), len / 16 + 1);
        let term = |row: usize, col: usize| match row {
            0 => C::new(max, -max),
            1 => C::new(tiny, tiny),
            2 => noise[col] * 2f64.powi(128),
            // One point is just large enough to be scaled on a GPU, and the others are not.
            _ => noise[col] * 2f64.powi(123 - len.ilog2() as i32 + 4 * i32::from(col == 1)),
        };
        let narrow = |z: C| Complex::new(z.re as f32, z.im as f32);
        let x = Matrix::from_fn(device, (4, len), |row, col| narrow(term(row, col)))?;
        let (signals, real) = (values(&x.rowwise().ifft()?), values(&x.rowwise().irfft(len)?));
        for row in 0..4 {
            let check = |all: &[C], wanted: Vec<C>, name| {
                let line = &all[row * len..][..len];
                assert!(line.iter().all(|z| z.is_finite()), "{name} of line {row} of {len}");
                let got: Vec<C> = line.iter().step_by(step).copied().collect();
                // The tiny values have 14 bits.
                let within = if row == 1 { 2e-3 } else { 2e-6 };
                assert_close(&got, &wanted, within, &format!("{name} of line {row} of {len}"));
            };
            let line: Vec<C> = (0..len).map(|col| term(row, col)).collect();
            check(&signals, plain(&line, 1.0, (0..len).step_by(step)), "ifft");
            let mirrored = |k: usize| if 2 * k > len { line[len - k].conj() } else { line[k] };
            let wanted =
                plain(&Vec::from_iter((0..len).map(mirrored)), 1.0, (0..len).step_by(step));
            check(&real, wanted.iter().map(|z| z.re.into()).collect(), "irfft");
        }
        let impulse = Matrix::from_fn(device, (1, len), |_, col| f32::from(col == 0) * 3e38)?;
        let flat = vec![C::from(3e38); len / 2 + 1];
        assert_close(&values(&impulse.rowwise().rfft()?), &flat, 2e-6, "rfft");
        let sum = Matrix::full(device, (1, len), 3e38f32)?.rowwise().rfft()?.to_vec()?[0];
        assert_eq!(sum.re, f32::INFINITY, "a result that does not fit");
    }
    Ok(())
}

fn a_transform_reads_any_expression<D: Backend>(device: &D) -> Result<()> {
    let samples = Matrix::from_fn(device, (1, 80), |_, col| (col * col % 23) as i16)?;
    let (frames, mix) =
        (samples.frames(16, 8)?, Matrix::from_fn(device, (16, 16), |i, j| (i ^ j) as f32)?);
    let windowed = frames.cast::<f32>() * (col_index(device, frames.shape()).cast::<f32>() + 1.0);
    let spectra = windowed.rowwise().rfft()?;
    let wanted =
        |all: Vec<C>| all.chunks(16).flat_map(|line| plain(line, -1.0, 0..9)).collect::<Vec<_>>();
    assert_close(&values(&spectra), &wanted(values(windowed)), 1e-6, "frames");
    let staged = windowed.times(&mix) / windowed.per_row().max();
    assert_close(&values(&staged.rowwise().rfft()?), &wanted(values(staged)), 1e-6, "stages");
    Ok(())
}

#[test]
fn a_statement_and_its_transform_are_one_launch() -> Result<()> {
    let device = crate::open();
    let x = Matrix::from_slice(&device, (1, 2), &[1i16, 2])?;
    let terms = (x.cast::<f32>() * 2.0).rowwise().rfft()?.to_vec()?;
    assert_eq!((terms[1].re, device.stats().launches), (-2.0, crate::PROFILE.gpu.into()));
    Ok(())
}

fn bad_transforms_are_refused<D: Backend>(device: &D) -> Result<()> {
    let x = Matrix::<f32, D>::ones(device, (2, 4))?;
    let mut terms = Matrix::ones(device, (2, 4))?;
    assert_eq!(x.view(.., ..0)?.rowwise().rfft().unwrap_err().kind(), ErrorKind::Empty);
    assert_eq!(x.view(..0, ..)?.along([0, 1]).fft().unwrap_err().kind(), ErrorKind::Empty);
    assert_eq!(x.rowwise().irfft(0).unwrap_err().kind(), ErrorKind::Empty);
    assert_eq!(x.along([]).fft().unwrap_err().kind(), ErrorKind::OutOfRange);
    assert_eq!(x.rowwise().irfft(usize::MAX).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(x.view(..0, ..)?.rowwise().rfft()?.shape(), (0, 3));
    let error = x.rowwise().rfft_into(&mut terms).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the result of this transform is 2×3, but its destination is 2×4"
    );
    assert_eq!(terms.to_vec()?, [Complex::ONE; 8]);
    Ok(())
}
