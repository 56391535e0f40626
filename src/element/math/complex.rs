//! Complex functions. Each C spelling takes the same steps as the function above it, so division,
//! magnitude and square root give the same bits on every device.

use num_traits::WrappingSub;

use super::*;

#[inline(always)]
fn larger_magnitude<F: Native>(x: F, y: F) -> F {
    if x.abs() > y.abs() { x.abs() } else { y.abs() }
}

/// √`squares`(x, y), for magnitudes that a power of two has brought below 4.
#[inline(always)]
fn root_of<F: Native>(x: F, y: F, squares: impl FnOnce(F, F) -> F) -> F {
    let larger = limit(larger_magnitude(x, y), F::two_to(1 - F::BIAS), F::two_to(F::BIAS - 1));
    let up = larger.word() & F::infinity().word();
    let down = F::of_word(F::two_to(F::BIAS).word().wrapping_sub(&up));
    let length = squares(x.abs() * down, y.abs() * down).sqrt() * F::of_word(up);
    if x.is_infinite() | y.is_infinite() { F::infinity() } else { length }
}

/// √(x² + y²). The squares of the leading digits add up with no rounding, so the sum is all but
/// correctly rounded, and a root that `F` can hold is exact.
#[inline(always)]
pub fn hypot<F: Native>(x: F, y: F) -> F {
    root_of(
        x,
        y,
        #[inline(always)]
        |a, b| {
            let grid = F::either(24_576.0, 402_653_184.0);
            let (p, q) = (a + grid - grid, b + grid - grid);
            (p * p + q * q) + ((a - p) * (a + p) + (b - q) * (b + q))
        },
    )
}

/// [`hypot`] with last bits that depend on the machine. Of a² + b² and 2ab + (a - b)², it takes the
/// form whose second term, the only one that is rounded, is the smaller.
#[inline(always)]
pub fn quick_hypot<F: Native, M: Machine>(x: F, y: F) -> F {
    if !M::FMA {
        return hypot(x, y);
    }
    root_of(
        x,
        y,
        #[inline(always)]
        |a, b| {
            let (long, short) = (if a > b { a } else { b }, if b < a { b } else { a });
            let (gap, twice) = (long - short, short + short);
            let second = if short < gap { short } else { gap };
            long.mul_add(if twice > long { twice } else { long }, second * second)
        },
    )
}

/// The C for [`hypot`] of two values, with the result put between `$before` and `$after`.
macro_rules! hypot_in_c {
    ($x:literal, $y:literal, $before:literal, $after:literal) => {
        concat!("
    $R x = fabs(", $x, "), y = fabs(", $y, "), larger = x > y ? x : y;
    $R least = two_to_$R(1 - BIAS_$R), most = two_to_$R(BIAS_$R - 1);
    $R up = from_bits_$R(bits_$R(larger < least ? least : larger > most ? most : larger) & bits_$R(INF_$R));
    $R down = from_bits_$R(bits_$R(two_to_$R(BIAS_$R)) - bits_$R(up));
    $R u = x * down, v = y * down, grid = sizeof(x) == 4 ? 24576 : 402653184;
    $R p = u + grid - grid, q = v + grid - grid;
    $R root = sqrt((p * p + q * q) + ((u - p) * (u + p) + (v - q) * (v + q))) * up;
    return ", $before, "(x == INF_$R) | (y == INF_$R) ? INF_$R : root", $after, ";")
    };
}

pub const HYPOT: &str = hypot_in_c!("a", "b", "", "");
pub const COMPLEX_ABS: &str = hypot_in_c!("a.re", "a.im", "make_$T(", ", 0)");

/// A power of two that moves `z` away from overflow and from the subnormals.
#[inline(always)]
pub fn headroom<F: Native>(z: Pair<F>) -> F {
    let larger = larger_magnitude(z.re, z.im);
    let lift = 2 * F::FRACTION_BITS as i32;
    if larger > F::two_to(F::BIAS - 1) {
        F::of(0.25)
    } else if larger < F::two_to(lift - F::BIAS) {
        F::two_to(lift)
    } else {
        F::one()
    }
}

pub const HEADROOM: &str = "
    $R larger = fabs(a.re) > fabs(a.im) ? fabs(a.re) : fabs(a.im);
    bool tiny = larger < two_to_$R(2 * FRACTION_BITS_$R - BIAS_$R);
    return make_$T(larger > two_to_$R(BIAS_$R - 1) ? 0.25$f : tiny ? two_to_$R(2 * FRACTION_BITS_$R) : 1, 0);";

/// Smith's method, with both operands scaled first, and with the products regrouped where the
/// ratio of the divisor's parts underflows.
#[inline(always)]
pub fn complex_div<F: Native>(n: Pair<F>, d: Pair<F>) -> Pair<F> {
    let (above, below) = (headroom(n), headroom(d));
    let swap = d.im.abs() > d.re.abs();
    let (a, b, c, e) = if swap { (n.im, -n.re, d.im, -d.re) } else { (n.re, n.im, d.re, d.im) };
    let (a, b, c, e) = (a * above, b * above, c * below, e * below);
    let ratio = e / c;
    let regroup = (ratio.abs() < F::min_positive_value()) & (c.abs() > F::one());
    let (ar, br) = if regroup { (e * (a / c), e * (b / c)) } else { (a * ratio, b * ratio) };
    let (divisor, undo) = (c + e * ratio, below / above);
    if c == F::NIL {
        Pair::new(n.re / F::NIL, n.im / F::NIL)
    } else {
        Pair::new((a + br) / divisor * undo, (b - ar) / divisor * undo)
    }
}

pub const COMPLEX_DIV: &str = "
    $R above = headroom_$T(a).re, below = headroom_$T(b).re;
    bool swap = fabs(b.im) > fabs(b.re);
    $R p = (swap ? a.im : a.re) * above, q = (swap ? -a.re : a.im) * above;
    $R c = (swap ? b.im : b.re) * below, e = (swap ? -b.re : b.im) * below;
    $R ratio = e / c;
    bool regroup = fabs(ratio) < two_to_$R(1 - BIAS_$R) && fabs(c) > 1;
    $R pr = regroup ? e * (p / c) : p * ratio, qr = regroup ? e * (q / c) : q * ratio;
    $R divisor = c + e * ratio, undo = below / above;
    if (c == 0) return make_$T(a.re / fabs(c), a.im / fabs(c));
    return make_$T((p + qr) / divisor * undo, (q - pr) / divisor * undo);";

#[inline(always)]
pub fn complex_exp<F: Native, M: Machine>(z: Pair<F>) -> Pair<F> {
    let (sin, cos) = sin_cos::<F, M>(z.im);
    // In two factors, where the magnitude might overflow although a part does not.
    let large = z.re > F::of(80.0);
    let first = exp::<F, M>(if large { z.re * F::of(0.5) } else { z.re });
    let second = if large { first } else { F::one() };
    let no_angle = z.re.is_infinite() & !z.im.is_finite();
    let re = if no_angle { first } else { first * cos * second };
    let im = if no_angle & (first == F::NIL) { first } else { first * sin * second };
    Pair::new(re, if z.im == F::NIL { z.im } else { im })
}

pub const COMPLEX_EXP: &str = "
    $R first = exp(a.re > 80 ? a.re * 0.5$f : a.re), second = a.re > 80 ? first : 1;
    bool no_angle = fabs(a.re) == INF_$R && !(fabs(a.im) < INF_$R);
    $R im = no_angle && first == 0 ? first : first * sin(a.im) * second;
    return make_$T(no_angle ? first : first * cos(a.im) * second, a.im == 0 ? a.im : im);";

#[inline(always)]
pub fn complex_ln<F: Native, M: Machine>(z: Pair<F>) -> Pair<F> {
    let (factor, larger) = (headroom(z), larger_magnitude(z.re, z.im));
    let smaller = if z.re.abs() > z.im.abs() { z.im } else { z.re };
    let far = ln::<F, M>(hypot(z.re * factor, z.im * factor)) - ln::<F, M>(factor);
    let near =
        ln_1p::<F, M>((larger - F::one()) * (larger + F::one()) + smaller * smaller) * F::of(0.5);
    Pair::new(
        if (larger > F::of(0.5)) & (larger < F::of(2.0)) { near } else { far },
        atan2::<F, M>(z.im, z.re),
    )
}

pub const COMPLEX_LN: &str = "
    bool flat = fabs(a.re) > fabs(a.im);
    $R larger = fabs(flat ? a.re : a.im), smaller = flat ? a.im : a.re, factor = headroom_$T(a).re;
    $R around_one = log1p((larger - 1) * (larger + 1) + smaller * smaller) * 0.5$f;
    $R elsewhere = log(hypot(a.re * factor, a.im * factor)) - log(factor);
    return make_$T(larger > 0.5$f && larger < 2 ? around_one : elsewhere, atan2(a.im, a.re));";

#[inline(always)]
pub fn complex_sqrt<F: Native>(z: Pair<F>) -> Pair<F> {
    let factor = headroom(z);
    let (x, y) = (z.re.abs() * factor, z.im.abs() * factor);
    let major = ((x + hypot(x, y)) * F::of(0.5)).sqrt() / factor.sqrt();
    let minor = if major == F::NIL { major } else { z.im.abs() / (major + major) };
    let (re, im) = if z.re < F::NIL { (minor, major) } else { (major, minor) };
    if z.im.is_infinite() {
        Pair::new(F::infinity(), z.im)
    } else {
        Pair::new(re, im.copysign(z.im))
    }
}

pub const COMPLEX_SQRT: &str = "
    $R factor = headroom_$T(a).re, x = fabs(a.re) * factor, y = fabs(a.im) * factor;
    $R major = sqrt((x + abs_$T(make_$T(x, y)).re) * 0.5$f) / sqrt(factor);
    $R minor = major == 0 ? major : fabs(a.im) / (major + major);
    if (fabs(a.im) == INF_$R) return make_$T(INF_$R, a.im);
    return make_$T(a.re < 0 ? minor : major, copysign(a.re < 0 ? major : minor, a.im));";
