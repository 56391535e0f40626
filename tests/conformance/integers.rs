//! Saturating arithmetic and division by scalars, against `i128`.

use fastrand::Rng;
use fusemat::Result;
use fusemat::prelude::*;

use super::harness::Within::Exact;
use super::harness::{Operands, in_sample, row, sampling, type_index};
use super::value::{Sample, Value};

suite!(
    saturating_arithmetic_stops_at_the_ends,
    saturating_casts_stop_at_the_ends,
    unsigned_magnitudes_do_not_wrap,
    scalar_divisors_of_every_size_truncate,
);

fn clamped<T: Sample + Integer>(exact: i128) -> Option<Value> {
    Some(Value::Int(exact.clamp(T::min_value().value().int(), T::max_value().value().int())))
}

fn saturating_arithmetic_stops_at_the_ends<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Integer, D: Backend>(device: &D) -> Result<()> {
        let operands = Operands::<T, D>::new(device)?;
        let check = |name, statement, exact: fn(i128, i128) -> i128| {
            operands.check::<T>(name, Exact, statement, &|[a, b, _]| {
                clamped::<T>(exact(a.int(), b.int()))
            });
        };
        check("saturating_add", &|mut y, [a, b, _]| y.assign(a.saturating_add(b)), |a, b| a + b);
        check("saturating_sub", &|mut y, [a, b, _]| y.assign(a.saturating_sub(b)), |a, b| a - b);
        // Only the product of two large `u64` is beyond `i128`.
        check(
            "saturating_mul",
            &|mut y, [a, b, _]| y.assign(a.saturating_mul(b)),
            i128::saturating_mul,
        );
        Ok(())
    }
    each!(integer: of(device));
    Ok(())
}

fn saturating_casts_stop_at_the_ends<D: Backend>(device: &D) -> Result<()> {
    fn pair<T: Sample + Integer, U: Sample + Integer, D: Backend>(operands: &Operands<T, D>) {
        if !sampling()
            || (type_index::<T>(), type_index::<U>()) == (type_index::<i32>(), type_index::<u8>())
        {
            operands.always_check::<U>(
                "saturating_cast",
                Exact,
                &|mut y, [a, ..]| y.assign(a.saturating_cast::<U>()),
                &|[a, ..]| clamped::<U>(a.int()),
            );
        }
    }
    fn from<T: Sample + Integer, D: Backend>(device: &D) -> Result<()> {
        let operands = &Operands::<T, D>::new(device)?;
        pair::<T, i8, D>(operands);
        pair::<T, u8, D>(operands);
        pair::<T, i64, D>(operands);
        pair::<T, u64, D>(operands);
        Ok(())
    }
    each!(integer: from(device));
    Ok(())
}

fn unsigned_magnitudes_do_not_wrap<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Integer<Unsigned: Sample>, D: Backend>(device: &D) -> Result<()> {
        if !sampling() || type_index::<T>() == type_index::<i16>() {
            Operands::<T, D>::new(device)?.always_check::<T::Unsigned>(
                "unsigned_abs",
                Exact,
                &|mut y, [a, ..]| y.assign(a.unsigned_abs()),
                &|[a, ..]| Some(Value::Int(a.int().abs())),
            );
        }
        Ok(())
    }
    each!(integer: of(device));
    Ok(())
}

fn scalar_divisors_of_every_size_truncate<D: Backend>(device: &D) -> Result<()> {
    fn of<T: Sample + Integer, D: Backend>(device: &D) -> Result<()> {
        // Only a host treats a scalar divisor apart.
        if sampling() && !in_sample::<T>("div") {
            return Ok(());
        }
        let (mut random, specials) = (Rng::with_seed(14), T::specials());
        let near_powers =
            (0..8 * size_of::<T>()).flat_map(|k| [-1, 0, 1].map(|x| Value::Int((1 << k) + x)));
        let drawn: Vec<_> = (0..40).map(|_| T::random(&mut random)).collect();
        let divisors = specials.iter().copied().chain(near_powers).chain(drawn).map(T::nearest);
        for divisor in divisors.filter(|divisor| !divisor.is_zero()) {
            let d = divisor.value().int();
            // An approximate reciprocal fails first beside a large multiple.
            let values: [T; 99] = std::array::from_fn(|i| {
                let multiple = T::nearest(Value::Int(random.i128(..))).value().int() / d * d;
                T::nearest(
                    specials.get(i).copied().unwrap_or(Value::Int(multiple + i as i128 % 3 - 1)),
                )
            });
            let expected = |exact: fn(i128, i128) -> i128| {
                values.map(|x| T::nearest(Value::Int(exact(x.value().int(), d))))
            };
            let x = row(device, values);
            assert_eq!((&x / divisor).eval()?.to_vec()?, expected(|a, b| a / b), "{x} / {d}");
            assert_eq!((&x % divisor).eval()?.to_vec()?, expected(|a, b| a % b), "{x} % {d}");
        }
        Ok(())
    }
    each!(integer: of(device));
    Ok(())
}
