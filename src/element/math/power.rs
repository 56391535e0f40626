//! Powers and the cube root.

use core::hint::select_unpredictable;

use super::*;

#[inline(always)]
fn is_whole<F: Native, M: Machine>(y: F) -> bool {
    if M::FMA {
        return y.trunc() == y;
    }
    // Such a machine may have no instruction that rounds, and a call would not vectorise.
    let large = F::two_to(F::FRACTION_BITS as i32);
    (y.abs() >= large) | (y.abs() + large - large == y.abs())
}

#[inline(always)]
fn is_odd<F: Native, M: Machine>(y: F) -> bool {
    is_whole::<F, M>(y) & !is_whole::<F, M>(y * F::of(0.5))
}

/// x^(y + `extra`), where `extra` is 0 or both are whole numbers.
#[inline(always)]
pub fn pow<F: Native, M: Machine>(x: F, y: F, extra: F) -> F {
    let size = exp_double::<F, M>(ln_double::<F, M>(x.abs()).times::<M>(Double::new(y, extra)));
    // With branches here, the compiler would judge the loop not worth vectorising with SSE2.
    let size = select_unpredictable((x.abs() == F::one()) | (y == F::NIL), F::one(), size);
    let signed = if is_odd::<F, M>(y) | is_odd::<F, M>(extra) { size.copysign(x) } else { size };
    let no_real_root = (x < F::NIL) & (x > F::neg_infinity()) & !is_whole::<F, M>(y);
    select_unpredictable(no_real_root, F::nan(), signed)
}

/// The method of [`pow`], because a vendor's `pow` may miss a result that is exact. Each `_lo` is
/// the rounding error of its namesake.
pub const POW: &str = "
    bool single = sizeof(a) == 4, subnormal = fabs(a) < two_to_$T(1 - BIAS_$T);
    $U start = bits_$T(0.7071067811865476$f), unit = ($U)1 << FRACTION_BITS_$T;
    $U word = bits_$T(fabs(a) * (subnormal ? ($T)unit : 1)) + (bits_$T(1.0$f) - start);
    $T k = ($T)((i32)(word >> FRACTION_BITS_$T) - BIAS_$T - (subnormal ? FRACTION_BITS_$T : 0));
    $T f = from_bits_$T((word & (unit - 1)) + start) - 1, d = f + 2, inverse = 1 / d;
    $T s = f * inverse, s_lo = fma(-s, f - (d - 2), fma(-s, d, f)) * inverse;
    $T z = s * s, z_lo = fma(s + s, s_lo, fma(s, s, -z));
    $T cube = z * s, cube_lo = fma(z, s_lo, fma(z_lo, s, fma(z, s, -cube)));
    $T p = fma(fma(fma(0.08$f, z, 2.0$f / 23), z, 2.0$f / 21), z, 2.0$f / 19);
    p = single ? 2.0$f / 13 : fma(fma(fma(p, z, 2.0$f / 17), z, 2.0$f / 15), z, 2.0$f / 13);
    p = z * fma(fma(fma(fma(p, z, 2.0$f / 11), z, 2.0$f / 9), z, 2.0$f / 7), z, 0.4$f);
    $T lead = 0.6666666666666666$f, factor = lead + p;
    $T factor_lo = (p - (factor - lead)) + (single ? -1.9868216e-8$f : 3.700743415417188e-17$f);
    $T term = cube * factor, term_lo = fma(cube, factor_lo, fma(cube_lo, factor, fma(cube, factor, -term)));
    $T series = 2 * s + term, series_lo = (term - (series - 2 * s)) + (2 * s_lo + term_lo);
    $T ln2 = 0.6931471805599453$f, ln2_lo = single ? -1.9046542e-9$f : 2.3190468138462996e-17$f;
    $T whole = k * ln2, whole_lo = fma(k, ln2_lo, fma(k, ln2, -whole));
    $T ln = whole + series, ln_lo = (series - (ln - whole)) + (whole_lo + series_lo);
    $T t = b * (a == 0 ? -INF_$T : fabs(a) < INF_$T ? ln : fabs(a));
    $T t_lo = fma(ln_lo, b, fma(ln, b, -t));
    $T bound = single ? 105 : 746, within = t < -bound ? -bound : t > bound ? bound : t;
    $T rounder = 1.5$f * ($T)unit, rounded = fma(within, 1.4426950408889634$f, rounder);
    $T exact = fma(rounder - rounded, ln2, within);
    $T small = fma(rounder - rounded, ln2_lo, within == t ? t_lo : 0), r = exact + small;
    $T q = fma(fma(fma(1 / 6227020800.0$f, r, 1 / 479001600.0$f), r, 1 / 39916800.0$f), r, 1 / 3628800.0$f);
    q = single ? 1 / 5040.0$f : fma(fma(fma(q, r, 1 / 362880.0$f), r, 1 / 40320.0$f), r, 1 / 5040.0$f);
    q = fma(fma(fma(fma(fma(q, r, 1 / 720.0$f), r, 1 / 120.0$f), r, 1 / 24.0$f), r, 1 / 6.0$f), r, 0.5$f);
    $T first = 1 + exact, size = first + fma(q, r * r, (exact - (first - 1)) + small);
    i32 n = (i32)(bits_$T(rounded) - bits_$T(rounder));
    size = fabs(a) == 1 ? 1 : size * two_to_$T(n / 2) * two_to_$T(n - n / 2);
    bool odd = (trunc(b) == b) & (trunc(b / 2) != b / 2);
    bool no_root = (a < 0) & (a > -INF_$T) & (trunc(b) != b);
    return b == 0 ? 1 : no_root ? from_bits_$T(~($U)0) : odd ? copysign(size, a) : size;";

/// Whether a whole exponent needs more than plain products, whose errors stay within 3.5 last places
/// up to the fifth power.
#[inline(always)]
pub fn is_long_power<F: Native>(y: F) -> bool {
    (y < F::NIL) | (y > F::of(5.0))
}

/// [`pow`] for whole exponents. A reciprocal comes first, so that only the result can overflow.
#[inline(always)]
pub fn powi<F: Native, M: Machine>(x: F, y: F, extra: F) -> F {
    let n = i32::of_native(y);
    if !M::ANY_ANGLE {
        return if n == 2 { x * x } else { by_products(x, n) };
    }
    // The compiler takes one test out of a loop, but seldom more, so the rest are masks.
    if !(if M::FMA { -15..=15 } else { -2..=5 }).contains(&n) {
        return pow::<F, M>(x, y, extra);
    }
    let base = by_bit(n, 31, x.recip(), x);
    let plain = by_products(base, n.abs());
    if M::FMA {
        by_bit((n + 2) | (5 - n), 31, by_squaring::<F, M>(x, base, n), plain)
    } else {
        plain
    }
}

/// Below 64, which has every exact power but those of 2, the method of [`by_squaring`].
pub const POWI: &str = "
    if (b == 2) return a * a;
    if (!(fabs(b) < 64)) return c == 0 ? pow(a, b) : pow(a, b) * pow(a, c);
    $T base = b < 0 ? 1 / a : a, hi = 1, lo = 0;
    i32 count = (i32)fabs(b);
    for (i32 bit = 1 << (63 - (i32)leading_zeros((u64)count | 1)); bit > 0; bit /= 2) {
        $T square = hi * hi, lost = fma(hi + hi, lo, fma(hi, hi, -square)), factor = count & bit ? base : 1;
        hi = square * factor;
        lo = fma(lost, factor, fma(square, factor, -hi));
    }
    if (b < 0) lo = fma(hi, fma(base, a, -1.0$f) * b, lo);
    return fabs(lo) < fabs(hi) ? hi + lo : hi;";

/// `set` if `n` has that bit, else `clear`.
#[inline(always)]
fn by_bit<F: Native>(n: i32, bit: u32, set: F, clear: F) -> F {
    let mask = F::Word::of_int(n << (31 - bit) >> 31);
    F::of_word((set.word() ^ clear.word()) & mask ^ clear.word())
}

/// x^n for `n` in 0..8.
#[inline(always)]
fn by_products<F: Native>(x: F, n: i32) -> F {
    let (square, one) = (x * x, F::one());
    by_bit(n, 0, x, one) * by_bit(n, 1, square, one) * by_bit(n, 2, square * square, one)
}

/// x^n for |n| < 16, with the rounding errors carried along. The `base` is 1/x if `n` is negative.
#[inline(always)]
fn by_squaring<F: Native, M: Machine>(x: F, base: F, n: i32) -> F {
    #[inline(always)]
    fn step<F: Native, M: Machine>(Double { hi, lo }: Double<F>, factor: F) -> Double<F> {
        let square = Double::product::<M>(hi, hi);
        let product = Double::product::<M>(square.hi, factor);
        Double::new(
            product.hi,
            mla::<F, M>(mla::<F, M>(hi + hi, lo, square.lo), factor, product.lo),
        )
    }
    let (count, one) = (n.abs(), F::one());
    // Each factor that is a reciprocal brings its relative error.
    let drift = by_bit(n, 31, mla::<F, M>(base, -x, one) * F::of_int(count), F::NIL);
    let power = Double::new(by_bit(count, 3, base, one), F::NIL);
    let power = step::<F, M>(power, by_bit(count, 2, base, one));
    let power = step::<F, M>(power, by_bit(count, 1, base, one));
    let Double { hi, lo } = step::<F, M>(power, by_bit(count, 0, base, one));
    let lo = mla::<F, M>(hi, drift, lo);
    // Beside a zero or an infinity, the correction means nothing.
    if lo.abs() < hi.abs() { hi + lo } else { hi }
}

#[inline(always)]
pub fn cbrt<F: Native, M: Machine>(x: F) -> F {
    let (a, third) = (x.abs(), F::of(1.0 / 3.0));
    let rough = exp::<F, M>(ln::<F, M>(a) * third);
    // One step of Newton's method.
    let root = mla::<F, M>(a / (rough * rough) - rough, third, rough);
    if (a > F::NIL) & (a < F::infinity()) { root.copysign(x) } else { x }
}

/// A vendor's `cbrt` may miss the root of a cube. A third of the bits is within 6% of it, and
/// Newton's steps end as above.
pub const CBRT: &str = "
    bool subnormal = fabs(a) < two_to_$T(1 - BIAS_$T);
    $T x = fabs(a) * (subnormal ? two_to_$T(54) : 1), third = 0.3333333333333333$f;
    i32 low = 8 * (i32)sizeof(a) - 32;
    $T root = from_bits_$T(($U)((u32)(bits_$T(x) >> low) / 3 + (u32)(bits_$T(1.0$f) >> low) / 3 * 2) << low);
    if (low > 0) root = fma(x / (root * root) - root, third, root);
    root = fma(x / (root * root) - root, third, root);
    root = fma(x / (root * root) - root, third, root);
    root = fma(x / (root * root) - root, third, root) * (subnormal ? two_to_$T(-18) : 1);
    return (a != 0) & (fabs(a) < INF_$T) ? copysign(root, a) : a;";
