//! `linspace` and `arange` near the ends of the range.

use fastrand::Rng;
use fusemat::Result;
use fusemat::prelude::*;

use super::harness::{assert_same, sampling};
use super::value::{Sample, Value};

suite!(
    subnormal_ranges_are_evenly_spaced,
    infinite_ends_are_limits,
    ranges_never_turn_back_or_pass_an_end,
    progressions_overflow_only_where_their_elements_do,
);

const INF: f32 = f32::INFINITY;

fn spaced<T: Float, D: Backend, const N: usize>(device: &D, start: T, end: T) -> Result<Vec<T>> {
    linspace(device, (Const::<1>, Const::<N>), start, end).eval()?.to_vec()
}

fn subnormal_ranges_are_evenly_spaced<D: Backend>(device: &D) -> Result<()> {
    // The end is six of the least step, so these are the nearest to 6i/9.
    let expected = [0, 1, 1, 2, 3, 3, 4, 5, 5, 6].map(f64::from_bits);
    assert_same(&spaced::<f64, D, 10>(device, 0.0, 3e-323)?, &expected);
    Ok(())
}

fn infinite_ends_are_limits<D: Backend>(device: &D) -> Result<()> {
    for expected in
        [[0.0, INF, INF], [-INF, -INF, 5.0], [INF, 0.0, -INF], [INF; 3], [1.0, f32::NAN, f32::NAN]]
    {
        assert_same(&spaced::<f32, D, 3>(device, expected[0], expected[2])?, &expected);
    }
    Ok(())
}

fn ranges_never_turn_back_or_pass_an_end<D: Backend>(device: &D) -> Result<()> {
    fn check<T: Sample + Float, D: Backend, const N: usize>(
        device: &D,
        start: T,
        end: T,
    ) -> Result<()> {
        let all = spaced::<T, D, N>(device, start, end)?;
        assert_same(&[all[0], all[N - 1]], &[start, end]);
        assert!(all.is_sorted_by(|a, b| if start < end { a <= b } else { a >= b }), "{all:?}");
        let [a, b] = [start, end].map(|x| x.value().float());
        let bound = 6.0 * T::FORMAT.unwrap().ulp(a.abs().max(b.abs()));
        for (i, got) in all.iter().enumerate().filter(|_| a.is_finite() && b.is_finite()) {
            let share = i as f64 / (N - 1) as f64;
            let exact = (a * (1.0 - share) + b * share).clamp(f64::MIN, f64::MAX);
            assert!((got.value().float() - exact).abs() <= bound, "element {i} of {all:?}");
        }
        Ok(())
    }
    fn of<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        if sampling() && size_of::<T>() == 2 {
            return Ok(());
        }
        let mut random = Rng::with_seed(15);
        let ends: Vec<T> =
            T::specials().into_iter().map(T::nearest).filter(|x| !x.is_nan()).collect();
        for (&start, &end) in ends.iter().flat_map(|a| ends.iter().map(move |b| (a, b))) {
            check::<T, D, 10>(device, start, end)?;
        }
        for _ in 0..100 {
            let start = T::nearest(T::random(&mut random));
            let close =
                start.value().float() * (1.0 + T::epsilon().value().float() * 40.0 * random.f64());
            check::<T, D, 101>(device, start, T::nearest(Value::Float(close)))?;
            check::<T, D, 101>(device, start, T::nearest(T::random(&mut random)))?;
        }
        Ok(())
    }
    each!(float: of(device));
    Ok(())
}

fn progressions_overflow_only_where_their_elements_do<D: Backend>(device: &D) -> Result<()> {
    let four = |start, step| arange(device, (Const::<1>, Const::<4>), start, step).eval()?.to_vec();
    assert_same(&four(f32::MIN, f32::MAX)?, &[f32::MIN, 0.0, f32::MAX, INF]);
    assert_same(&four(-0.0, INF)?, &[-0.0, INF, INF, INF]);
    assert_same(&four(f32::from_bits(1), f32::from_bits(3))?, &[1, 4, 7, 10].map(f32::from_bits));
    Ok(())
}
