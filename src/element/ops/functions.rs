//! Rounding, signs and elementary functions.

use super::*;

operations! {
    Op Sqrt "sqrt", cost 10, uses Headroom Abs {
        float(a) => a.sqrt(), "sqrt(a)";
        complex(a) => math::complex_sqrt(a), math::COMPLEX_SQRT;
    }
    Op Exp "exp", cost 20, angle Complex {
        float(a) => math::exp::<F, M>(a), "exp(a)";
        complex(a) => math::complex_exp::<F, M>(a), math::COMPLEX_EXP;
    }
    Op Ln "ln", cost 30, uses Headroom {
        float(a) => math::ln::<F, M>(a), "log(a)";
        complex(a) => math::complex_ln::<F, M>(a), math::COMPLEX_LN;
    }

    Op Floor "floor", cost 1 { float(a) => a.floor(), "floor(a)"; }
    Op Ceil "ceil", cost 1 { float(a) => a.ceil(), "ceil(a)"; }
    Op Trunc "trunc", cost 1 { float(a) => a.trunc(), "trunc(a)"; }
    Op Round "round", cost 4 { float(a) => a.round(), "round(a)"; }
    Op Recip "recip", cost 8 { float(a) => F::one() / a, "1 / a"; }
    Op Copysign "copysign", cost 2 { float(a, b) => a.copysign(b), "copysign(a, b)"; }
    Op Signum "signum", cost 3 {
        int(a) => I::of_int(i8::from(a > I::NIL) - i8::from(a < I::NIL)), "($T)((a > 0) - (a < 0))";
        float(a) => if a.is_nan() { a } else { F::one().copysign(a) }, "a != a ? a : copysign(1.0$f, a)";
    }

    Op Exp2 "exp2", cost 18 { float(a) => math::exp2::<F, M>(a), "exp2(a)"; }
    Op ExpM1 "exp_m1", cost 20 { float(a) => math::exp_m1::<F, M>(a), "expm1(a)"; }
    Op Log2 "log2", cost 30 { float(a) => math::log2::<F, M>(a), "log2(a)"; }
    Op Log10 "log10", cost 30 { float(a) => math::log10::<F, M>(a), "log10(a)"; }
    Op Ln1p "ln_1p", cost 40 { float(a) => math::ln_1p::<F, M>(a), "log1p(a)"; }
    Op Cbrt "cbrt", cost 60 { float(a) => math::cbrt::<F, M>(a), "cbrt(a)"; }
    Op Hypot "hypot", cost 25 { float(a, b) => math::hypot(a, b), "hypot(a, b)"; }
    Op Powf "powf", cost 130 { float(a, b) => math::pow::<F, M>(a, b, F::NIL), "pow(a, b)"; }
    /// The exponent comes as two whole numbers of one sign, since an `f32` cannot hold every `i32`.
    Op Powi "powi", cost 60 {
        float(a, b, c) => math::powi::<F, M>(a, b, c), "b == 2 ? a * a : c == 0 ? pow(a, b) : pow(a, b) * pow(a, c)";
    }

    Op Sin "sin", cost 40, angle Float { float(a) => math::sin_cos::<F, M>(a).0, "sin(a)"; }
    Op Cos "cos", cost 40, angle Float { float(a) => math::sin_cos::<F, M>(a).1, "cos(a)"; }
    Op Tan "tan", cost 48, angle Float { float(a) => math::tan::<F, M>(a), "tan(a)"; }
    Op Asin "asin", cost 30 { float(a) => math::asin::<F, M>(a), "asin(a)"; }
    Op Acos "acos", cost 30 { float(a) => math::acos::<F, M>(a), "acos(a)"; }
    Op Atan "atan", cost 35 { float(a) => math::atan2::<F, M>(a, F::one()), "atan(a)"; }
    Op Atan2 "atan2", cost 40 { float(a, b) => math::atan2::<F, M>(a, b), "atan2(a, b)"; }
    Op Sinh "sinh", cost 40 { float(a) => math::sinh::<F, M>(a), "sinh(a)"; }
    Op Cosh "cosh", cost 30 { float(a) => math::cosh::<F, M>(a), "cosh(a)"; }
    Op Tanh "tanh", cost 30 { float(a) => math::tanh::<F, M>(a), "tanh(a)"; }
    Op Asinh "asinh", cost 65 { float(a) => math::asinh::<F, M>(a), "asinh(a)"; }
    Op Acosh "acosh", cost 55 { float(a) => math::acosh::<F, M>(a), "acosh(a)"; }
    Op Atanh "atanh", cost 55 { float(a) => math::atanh::<F, M>(a), "atanh(a)"; }
    Op Erf "erf", cost 40 { float(a) => math::erf::<F, M>(a), "erf(a)"; }

    Op Relu "relu", cost 2 {
        int(a) => a.max(I::NIL), "a > 0 ? a : ($T)0";
        float(a) => if a <= F::NIL { F::NIL } else { a }, "a <= 0 ? 0 : a";
    }
    Op Sigmoid "sigmoid", cost 30 {
        float(a) => math::sigmoid::<F, M>(a), " $T e = exp(-fabs(a)); return (a < 0 ? e : 1) / (e + 1);";
    }
    Op Softplus "softplus", cost 60 { float(a) => math::softplus::<F, M>(a), "log1p(exp(-fabs(a))) + (a > 0 ? a : 0)"; }
    Op Gelu "gelu", cost 90 { float(a) => math::gelu::<F, M>(a), math::GELU; }

    /// The second operand is not used.
    Predicate IsNan "is_nan", cost 1 {
        float(a, _) => a.is_nan(), "a != a";
        complex(a, _) => a.re.is_nan() | a.im.is_nan(), "a.re != a.re || a.im != a.im";
    }
    /// The second operand is not used.
    Predicate IsFinite "is_finite", cost 2 {
        float(a, _) => a.abs() < F::infinity(), "fabs(a) < INF_$R";
        complex(a, _) => (a.re.abs() < F::infinity()) & (a.im.abs() < F::infinity()), "fabs(a.re) < INF_$R && fabs(a.im) < INF_$R";
    }
    /// Only hosts ask this; the second operand is not used.
    Predicate IsLargeAngle "is_large_angle", cost 2 {
        float(a, _) => math::is_large_angle(a), "0";
        complex(a, _) => math::is_large_angle(a.im), "0";
    }
}
