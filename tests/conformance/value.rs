//! Elements as exact values, so that references are plain arithmetic on `i128` and `f64`.

use fastrand::Rng;
use fusemat::prelude::*;

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Int(i128),
    Float(f64),
    #[cfg_attr(not(feature = "complex"), allow(dead_code))]
    Complex(f64, f64),
}

impl Value {
    pub fn int(self) -> i128 {
        let Self::Int(value) = self else { panic!("{self:?} is no integer") };
        value
    }

    pub fn float(self) -> f64 {
        self.parts().0
    }

    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Int(value) => (value as f64, 0.0),
            Self::Float(value) => (value, 0.0),
            Self::Complex(re, im) => (re, im),
        }
    }

    /// Bit for bit, except that all NaNs are alike.
    pub fn is(self, other: Self) -> bool {
        let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            _ => same(self.parts().0, other.parts().0) && same(self.parts().1, other.parts().1),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

/// The precision and range of a float type.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub digits: i32,
    /// As `f32::MIN_EXP`.
    pub min_exp: i32,
    pub max: f64,
}

impl Format {
    /// The distance between neighbouring numbers around `x`.
    pub fn ulp(self, x: f64) -> f64 {
        let exponent = if x == 0.0 { self.min_exp } else { libm::frexp(x).1.max(self.min_exp) };
        libm::ldexp(1.0, exponent - self.digits)
    }

    fn specials(self) -> Vec<f64> {
        let (tiny, epsilon) = (self.ulp(0.0), self.ulp(1.0));
        let normal = libm::ldexp(1.0, self.min_exp - 1);
        let mut all =
            vec![0.0, tiny, normal, 0.5, 0.5 - epsilon / 4.0, 1.0, 1.0 + epsilon, 2.5, 128.5];
        all.extend([256.0, 2f64.powi(31), 2f64.powi(63), self.max, f64::INFINITY]);
        all.extend(all.clone().iter().map(|x| -x));
        all.extend([normal - tiny, 2f64.powi(32), 2f64.powi(64), f64::NAN]);
        all
    }

    /// Half of the values are of everyday size, and the rest from the whole range.
    fn random(self, random: &mut Rng) -> f64 {
        let exponent = match random.bool() {
            true => random.i32(-4..8),
            false => random.i32(self.min_exp - self.digits..=2 - self.min_exp),
        };
        libm::ldexp(1.0 + random.f64(), exponent) * if random.bool() { 1.0 } else { -1.0 }
    }
}

/// An element type under test.
pub trait Sample: Element {
    const FORMAT: Option<Format> = None;

    fn value(self) -> Value;
    /// Converts by the rules of `cast`.
    fn nearest(value: Value) -> Self;

    /// At most 32 values, each pair of which gets tested.
    fn specials() -> Vec<Value> {
        Self::FORMAT.expect("a float").specials().into_iter().map(Value::Float).collect()
    }

    fn random(random: &mut Rng) -> Value {
        Value::Float(Self::FORMAT.expect("a float").random(random))
    }
}

impl Sample for bool {
    fn value(self) -> Value {
        self.into()
    }
    fn nearest(value: Value) -> Self {
        value.float() != 0.0
    }
    fn specials() -> Vec<Value> {
        vec![false.into(), true.into()]
    }
    fn random(random: &mut Rng) -> Value {
        random.bool().into()
    }
}

macro_rules! as_cast {
    ($type:ident) => {
        fn nearest(value: Value) -> Self {
            match value {
                Value::Int(value) => value as $type,
                _ => value.float() as $type,
            }
        }
    };
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        impl Sample for $type {
            as_cast!($type);
            fn value(self) -> Value {
                Value::Int(self.into())
            }
            fn specials() -> Vec<Value> {
                let (min, max, bits) = (i128::from($type::MIN), i128::from($type::MAX), i128::from($type::BITS));
                // The last four are just above a tie of `bf16`, `f32` or `f16`.
                let all = [0, 1, -1, 2, -2, 3, 7, -7, min, min + 1, max, max - 1, max / 2 + 1, bits - 1, bits, bits + 1,
                    (1 << 30) + (1 << 22) + 1, -(1 << 60) - (1 << 52) - 1, (1 << 60) + (1 << 36) + 1, 4099];
                all.map(Value::Int).to_vec()
            }
            fn random(random: &mut Rng) -> Value {
                Value::Int((random.i64(..) >> random.u32(..64)).into())
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 u8 u16 u32 u64);

macro_rules! floats {
    ($($type:ident)*) => {$(
        impl Sample for $type {
            const FORMAT: Option<Format> =
                Some(Format { digits: $type::MANTISSA_DIGITS as i32, min_exp: $type::MIN_EXP, max: $type::MAX as f64 });
            as_cast!($type);
            fn value(self) -> Value {
                Value::Float(self.into())
            }
        }
    )*};
}
floats!(f32 f64);

#[cfg(feature = "half")]
mod halves {
    use super::*;

    /// Rounds by the definition: to a whole number of last places, with ties to even.
    fn round(value: Value, format: Format) -> f64 {
        let ulp = format.ulp(value.float());
        let rounded = match value {
            Value::Int(exact) if ulp > 1.0 => {
                let (whole, rest) = (exact.div_euclid(ulp as i128), exact.rem_euclid(ulp as i128));
                (whole + i128::from(2 * rest + (whole & 1) > ulp as i128)) as f64 * ulp
            }
            _ if value.float().is_finite() => (value.float() / ulp).round_ties_even() * ulp,
            _ => value.float(),
        };
        if rounded.abs() > format.max { f64::INFINITY.copysign(rounded) } else { rounded }
    }

    macro_rules! halves {
        ($($type:ident)*) => {$(
            impl Sample for $type {
                const FORMAT: Option<Format> = Some(Format {
                    digits: $type::MANTISSA_DIGITS as i32,
                    min_exp: $type::MIN_EXP,
                    max: $type::MAX.to_f64_const(),
                });
                fn value(self) -> Value {
                    Value::Float(self.into())
                }
                fn nearest(value: Value) -> Self {
                    Self::from_f32(round(value, Self::FORMAT.unwrap()) as f32)
                }
            }
        )*};
    }
    halves!(f16 bf16);
}

#[cfg(feature = "complex")]
impl<R: Sample> Sample for Complex<R>
where
    Self: Element,
{
    const FORMAT: Option<Format> = R::FORMAT;

    fn value(self) -> Value {
        Value::Complex(self.re.value().float(), self.im.value().float())
    }
    fn nearest(value: Value) -> Self {
        let re = if let Value::Int(_) = value { value } else { Value::Float(value.float()) };
        Self::new(R::nearest(re), R::nearest(Value::Float(value.parts().1)))
    }
    fn specials() -> Vec<Value> {
        let parts = R::specials();
        (0..32)
            .map(|i| Value::Complex(parts[i].float(), parts[(i * 11 + 5) % 32].float()))
            .collect()
    }
    fn random(random: &mut Rng) -> Value {
        Value::Complex(R::random(random).float(), R::random(random).float())
    }
}
