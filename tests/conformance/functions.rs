//! Elementary functions, against the `libm` crate.

use fusemat::Result;
use fusemat::prelude::*;

use super::formulas::{sigmoid, softplus};
use super::harness::Within::{Exact, Ulps};
use super::harness::{Operands, Within, assert_same, row};
use super::value::{Sample, Value};

suite!(
    transcendentals_are_within_their_bound,
    exact_functions_are_exact,
    large_angles_leave_their_neighbours_alone,
    activations_survive_extreme_inputs,
    whole_powers_keep_the_parity_of_any_exponent,
);

/// The host's bound, or on a GPU the larger of OpenCL's and CUDA's. An `f64` reference is itself
/// rounded, by up to 1. Half floats round a far better result, so they are off by little more.
fn bound<T>(on_gpu: f64) -> Within {
    match size_of::<T>() {
        2 => Ulps(0.51),
        size => {
            Ulps(if crate::PROFILE.gpu { on_gpu } else { 3.5 } + if size == 8 { 1.0 } else { 0.0 })
        }
    }
}

/// By `erfc`, corrected to first order for the rounding of its argument.
fn gelu(x: f64) -> f64 {
    use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
    if x.abs() > 50.0 {
        return if x < 0.0 { -0.0 } else { x };
    }
    let z = -x * FRAC_1_SQRT_2;
    let lost = libm::fma(-x, FRAC_1_SQRT_2, -z) + x * 4.833_646_656_726_457e-17;
    0.5 * x * (libm::erfc(z) - lost * FRAC_2_SQRT_PI * libm::exp(-z * z))
}

fn transcendentals_are_within_their_bound<D: Backend>(device: &D) -> Result<()> {
    fn table<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        let operands = Operands::<T, D>::new(device)?;
        let check = |name, on_gpu, statement, reference: &dyn Fn(f64, f64) -> Option<f64>| {
            operands.check::<T>(name, bound::<T>(on_gpu), statement, &|[a, b, _]| {
                reference(a.float(), b.float()).map(Value::Float)
            });
        };
        macro_rules! unary {
            ($($name:ident $on_gpu:literal $reference:path),* $(,)?) => {$(
                check(stringify!($name), $on_gpu, &|mut y, [a, ..]| y.assign(a.$name()), &|a, _| Some($reference(a)));
            )*};
        }
        unary!(
            exp 3.0 libm::exp, exp2 3.0 libm::exp2, exp_m1 3.0 libm::expm1, ln 3.0 libm::log, log2 3.0 libm::log2,
            log10 3.0 libm::log10, ln_1p 2.0 libm::log1p, cbrt 2.0 libm::cbrt, sin 4.0 libm::sin, cos 4.0 libm::cos,
            tan 5.0 libm::tan, asin 4.0 libm::asin, acos 4.0 libm::acos, atan 5.0 libm::atan, sinh 4.0 libm::sinh,
            cosh 4.0 libm::cosh, tanh 5.0 libm::tanh, asinh 4.0 libm::asinh, atanh 5.0 libm::atanh, erf 16.0 libm::erf,
            sigmoid 8.0 sigmoid, softplus 8.0 softplus,
        );
        check("acosh", 4.0, &|mut y, [a, ..]| y.assign(a.acosh()), &|a, _| {
            Some(if a < 1.0 { f64::NAN } else { libm::acosh(a) })
        });
        // Where `erfc` is subnormal, it has too few digits for a GPU's product, and for the reference.
        let normal = |x: f64| {
            !(if size_of::<T>() == 8 {
                -50.0..-37.0
            } else if crate::PROFILE.gpu {
                -15.0..-12.5
            } else {
                0.0..0.0
            })
            .contains(&x)
        };
        check("gelu", 20.0, &|mut y, [a, ..]| y.assign(a.gelu()), &|a, _| {
            normal(a).then(|| gelu(a))
        });
        check("hypot", 4.0, &|mut y, [a, b, _]| y.assign(a.hypot(b)), &|a, b| {
            Some(libm::hypot(a, b))
        });
        check("atan2", 6.0, &|mut y, [a, b, _]| y.assign(a.atan2(b)), &|a, b| {
            Some(libm::atan2(a, b))
        });
        check("powf", 16.0, &|mut y, [a, b, _]| y.assign(a.powf(b)), &|a, b| Some(libm::pow(a, b)));
        for n in [0, 2, -3, 77] {
            let statement =
                |mut y: ViewMut<'_, T, D>, [a, ..]: [View<'_, T, D>; 3]| y.assign(a.powi(n));
            operands.check::<T>("powi", bound::<T>(16.0), &statement, &|[a, ..]| {
                Some(Value::Float(libm::pow(a.float(), n.into())))
            });
        }
        Ok(())
    }
    each!(float: table(device));
    Ok(())
}

fn exact_functions_are_exact<D: Backend>(device: &D) -> Result<()> {
    fn floats<T: Sample + Float, D: Backend>(device: &D) -> Result<()> {
        let operands = Operands::<T, D>::new(device)?;
        let check = |name, statement, reference: fn(f64, f64) -> Option<f64>| {
            operands.check::<T>(name, Exact, statement, &|[a, b, _]| {
                reference(a.float(), b.float()).map(Value::Float)
            });
        };
        check("recip", &|mut y, [a, ..]| y.assign(a.recip()), |a, _| Some(1.0 / a));
        check("signum", &|mut y, [a, ..]| y.assign(a.signum()), |a, _| Some(a.signum()));
        check("copysign", &|mut y, [a, b, _]| y.assign(a.copysign(b)), |a, b| {
            (!b.is_nan()).then(|| a.copysign(b))
        });
        check("relu", &|mut y, [a, ..]| y.assign(a.relu()), |a, _| {
            Some(if a > 0.0 || a.is_nan() { a } else { 0.0 })
        });
        Ok(())
    }
    fn integers<T: Sample + Integer, D: Backend>(device: &D) -> Result<()> {
        let reference = |[a, b, _]: [Value; 3]| Some(Value::Int(a.int().signum() + b.int().max(0)));
        Operands::<T, D>::new(device)?.check::<T>(
            "signum",
            Exact,
            &|mut y, [a, b, _]| y.assign(a.signum() + b.relu()),
            &reference,
        );
        Ok(())
    }
    fn classes<T: Sample + Inexact, D: Backend>(device: &D) -> Result<()> {
        let reference = |[a, ..]: [Value; 3]| {
            let (re, im) = a.parts();
            Some(Value::Int(
                i128::from(re.is_nan() || im.is_nan())
                    + 2 * i128::from(re.is_finite() && im.is_finite()),
            ))
        };
        let operands = Operands::<T, D>::new(device)?;
        operands.check::<u8>(
            "is_nan",
            Exact,
            &|mut y, [a, ..]| y.assign(a.is_nan().cast::<u8>() + a.is_finite().cast::<u8>() * 2),
            &reference,
        );
        Ok(())
    }
    each!(float: floats(device));
    each!(integer: integers(device));
    each!(float: classes(device));
    each!(complex: classes(device));
    Ok(())
}

fn large_angles_leave_their_neighbours_alone<D: Backend>(device: &D) -> Result<()> {
    let angles: [f64; 1200] =
        std::array::from_fn(|i| (i * i) as f64 * 0.45 * std::f64::consts::FRAC_PI_2 / 0.9);
    let plain = row(device, angles).sin().eval()?.to_vec()?;
    assert!(
        plain.iter().zip(angles).all(|(got, x)| (got - libm::sin(x)).abs() <= 1e-15 * got.abs())
    );
    let mut mixed = row(device, angles);
    mixed.view_mut(.., 700..701)?.copy_from_slice(&[1e22])?;
    mixed.update(|x| x.sin())?;
    let mixed = mixed.to_vec()?;
    assert!((mixed[700] + 0.852_200_849_767_188_8).abs() < 1e-15);
    let singles =
        row(device, std::array::from_fn::<f32, 40, _>(|i| if i % 4 == 0 { 1e30 } else { 1e-9 }));
    assert!(
        ((singles.sin() + singles.tan() * singles.cos()).eval()?.to_vec()?[1] - 2e-9).abs() < 1e-14
    );
    if !crate::PROFILE.gpu {
        assert_same(&mixed[..700], &plain[..700]);
    }
    Ok(())
}

fn activations_survive_extreme_inputs<D: Backend>(device: &D) -> Result<()> {
    assert_eq!(row(device, [-1000.0f32, 0.0, 1000.0]).sigmoid().eval()?.to_vec()?, [0.0, 0.5, 1.0]);
    assert_same(
        &row(device, [f32::NEG_INFINITY, -0.0, f32::NAN]).relu().eval()?.to_vec()?,
        &[0.0, 0.0, f32::NAN],
    );
    Ok(())
}

fn whole_powers_keep_the_parity_of_any_exponent<D: Backend>(device: &D) -> Result<()> {
    let x = row(device, [-1.0f32, -2.0, 1.0 - f32::EPSILON / 2.0]);
    for n in [i32::MAX, i32::MIN, (1 << 30) + 77] {
        for (got, x) in x.powi(n).eval()?.to_vec()?.into_iter().zip(x.to_vec()?) {
            let expected = libm::pow(x.into(), n.into()) as f32;
            assert!(
                got == expected || (got - expected).abs() <= 4e-6 * expected.abs() + 3e-45,
                "{x}^{n} gave {got}"
            );
        }
    }
    Ok(())
}
