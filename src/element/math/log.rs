//! Logarithms.

use num_traits::{One, WrappingAdd, WrappingSub};

use super::*;

/// Splits a positive finite `x` as 2^k × (1 + f) with √½ ≤ 1 + f < √2, and returns k and f.
#[inline(always)]
fn split<F: Native>(x: F) -> (F, F) {
    let lift = F::FRACTION_BITS as i32;
    let subnormal = x < F::min_positive_value();
    let word = (if subnormal { x * F::two_to(lift) } else { x }).word();
    let start = F::FRAC_1_SQRT_2().word();
    let shifted = word.wrapping_add(&F::one().word().wrapping_sub(&start));
    let fraction = shifted & ((F::Word::one() << F::FRACTION_BITS) - F::Word::one());
    // The exponent field becomes a float by the rounder's bits: AVX2 cannot convert 64-bit integers.
    let field = F::of_word(rounder::<F>().word() | (shifted >> F::FRACTION_BITS));
    let offset = rounder::<F>() + F::of_int(F::BIAS);
    let k = field - if subnormal { offset + F::of_int(lift) } else { offset };
    (k, F::of_word(fraction + start) - F::one())
}

/// f - ln(1 + f), for f from [`split`].
#[inline(always)]
fn deficit<F: Native, M: Machine>(f: F) -> F {
    // ln(1 + f) = 2 atanh(s) = 2s + s·z·tail(z), and 2s = f - s·f.
    let s = f / (f + F::of(2.0));
    let z = s * s;
    let tail = polynomial!(
        z,
        [0.29580986, 0.3998876, 0.66666687],
        [
            0.14617807153417325,
            0.15331611722055008,
            0.1818289243253687,
            0.22222211089379496,
            0.28571428626253836,
            0.3999999999989889,
            0.666666666666667
        ]
    );
    s * mla::<F, M>(-z, tail, f)
}

/// `regular` if `x` is positive and finite, else the logarithm's special value.
#[inline(always)]
fn or_special<F: Native>(x: F, regular: F) -> F {
    let upper = if x < F::infinity() { regular } else { x };
    let lower = if x == F::NIL { F::neg_infinity() } else { F::nan() };
    if x > F::NIL { upper } else { lower }
}

#[inline(always)]
pub fn ln<F: Native, M: Machine>(x: F) -> F {
    let (k, f) = split(x);
    let (head, rest) = ln_2::<F>();
    or_special(x, mla::<F, M>(k, head, f - mla::<F, M>(k, -rest, deficit::<F, M>(f))))
}

#[inline(always)]
pub fn log2<F: Native, M: Machine>(x: F) -> F {
    let (k, f) = split(x);
    or_special(x, mla::<F, M>(f - deficit::<F, M>(f), F::LOG2_E(), k))
}

#[inline(always)]
pub fn log10<F: Native, M: Machine>(x: F) -> F {
    let (k, f) = split(x);
    let (head, rest) = (
        F::either(0.301025390625, 0.3010299955494702),
        F::either(4.605039e-6, 1.1451100898021838e-10),
    );
    or_special(x, mla::<F, M>(k, head, mla::<F, M>(f - deficit::<F, M>(f), F::LOG10_E(), k * rest)))
}

/// ln(1 + x) + `doublings` × ln 2.
#[inline(always)]
fn ln_1p_doubled<F: Native, M: Machine>(x: F, doublings: F) -> F {
    let sum = x + F::one();
    let (k, f) = split(sum);
    let (k, lost, (head, rest)) = (k + doublings, (x - (sum - F::one())) / sum, ln_2::<F>());
    let result = mla::<F, M>(k, head, f - mla::<F, M>(k, -rest, deficit::<F, M>(f) - lost));
    if is_tiny(x) { x } else { or_special(sum, result) }
}

#[inline(always)]
pub fn ln_1p<F: Native, M: Machine>(x: F) -> F {
    ln_1p_doubled::<F, M>(x, F::NIL)
}

/// ln(1 + `usual`), or ln(2a) where `a` is so large that squaring it might overflow.
#[inline(always)]
fn inverse_hyperbolic<F: Native, M: Machine>(a: F, usual: F) -> F {
    let large = a > F::two_to(30);
    ln_1p_doubled::<F, M>(
        if large { a - F::one() } else { usual },
        if large { F::one() } else { F::NIL },
    )
}

#[inline(always)]
pub fn asinh<F: Native, M: Machine>(x: F) -> F {
    let (a, z) = (x.abs(), x * x);
    inverse_hyperbolic::<F, M>(a, a + z / ((z + F::one()).sqrt() + F::one())).copysign(x)
}

#[inline(always)]
pub fn acosh<F: Native, M: Machine>(x: F) -> F {
    let t = x - F::one();
    let result = inverse_hyperbolic::<F, M>(x, t + mla::<F, M>(t, t, t + t).sqrt());
    if x < F::one() { F::nan() } else { result }
}

#[inline(always)]
pub fn atanh<F: Native, M: Machine>(x: F) -> F {
    let (a, twice) = (x.abs(), x.abs() * F::of(2.0));
    let result = ln_1p::<F, M>(twice + twice * a / (F::one() - a)) * F::of(0.5);
    if a > F::one() { F::nan() } else { result.copysign(x) }
}

/// ln(x) with extra precision; `hi` has the special values.
#[inline(always)]
pub(super) fn ln_double<F: Native, M: Machine>(x: F) -> Double<F> {
    let (k, f) = split(x);
    let s = Double::ordered_sum(F::of(2.0), f).dividing::<M>(f);
    let z = s.times::<M>(s);
    // The Taylor series of 2 atanh(s), after its first two terms.
    let tail = polynomial!(
        z.hi,
        [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 0.4],
        [
            0.08,
            2.0 / 23.0,
            2.0 / 21.0,
            2.0 / 19.0,
            2.0 / 17.0,
            2.0 / 15.0,
            2.0 / 13.0,
            2.0 / 11.0,
            2.0 / 9.0,
            2.0 / 7.0,
            0.4
        ]
    );
    let factor = Double::constant(2.0 / 3.0, 3.700743415417188e-17)
        .plus_smaller(Double::new(z.hi * tail, F::NIL));
    let series =
        Double::new(s.hi + s.hi, s.lo + s.lo).plus_smaller(z.times::<M>(s).times::<M>(factor));
    let (head, rest) = ln_2::<F>();
    let total = Double::ordered_sum(k * head, k * rest).plus_smaller(series);
    Double::new(or_special(x, total.hi), total.lo + k * F::either(1.646595e-12, 0.0))
}
