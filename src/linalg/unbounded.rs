//! Floats with an exponent of their own, which neither overflow nor underflow.

use core::ops::{Add, Div, Mul, Neg, Range, Sub};

use crate::element::{Native, Repr};

/// `fraction` × 2^`exponent`. The fraction's magnitude is in 1..2, unless it is zero or not finite.
/// Within the range of `F`'s normal numbers, its arithmetic rounds as `F`'s does.
#[derive(Clone, Copy)]
pub struct Unbounded<F> {
    pub fraction: F,
    pub exponent: i32,
}

/// Below that of any other number, so that a sum takes the exponent of its other term.
const EXPONENT_OF_ZERO: i32 = i32::MIN / 4;

impl<F: Native> Unbounded<F> {
    #[inline]
    pub fn new(value: F) -> Self {
        let lift = if value.abs() < F::min_positive_value() { F::FRACTION_BITS as i32 } else { 0 };
        Self::normalised(value * F::two_to(lift), -lift)
    }

    /// `value` × 2^`exponent`, where `value` is not subnormal.
    #[inline]
    fn normalised(value: F, exponent: i32) -> Self {
        let field = value.word() & F::infinity().word();
        let fraction = F::of_word(value.word() ^ field | F::one().word());
        let own = i32::of_int(field >> F::FRACTION_BITS) - F::BIAS;
        Self {
            fraction: if (value != F::NIL) & value.is_finite() { fraction } else { value },
            exponent: if value == F::NIL { EXPONENT_OF_ZERO } else { exponent + own },
        }
    }

    /// The nearest `F`.
    #[inline]
    pub fn rounded(self) -> F {
        // The first factor is exact wherever the result is not zero.
        let exponent = self.exponent.clamp(2 - 2 * F::BIAS, 2 * F::BIAS);
        self.fraction * F::two_to(exponent / 2) * F::two_to(exponent - exponent / 2)
    }

    /// Times 2^`shift`.
    #[inline]
    pub fn shifted(self, shift: i32) -> Self {
        Self::normalised(self.fraction, self.exponent + shift)
    }

    /// Its fraction for an `exponent` that is no smaller, as far as that can change a sum's rounding.
    #[inline]
    fn fraction_at(self, exponent: i32) -> F {
        self.fraction * F::two_to((self.exponent - exponent).max(-64))
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.fraction == F::NIL
    }

    /// Whether its magnitude is the larger.
    #[inline]
    pub fn exceeds(self, other: Self) -> bool {
        (self.exponent, self.fraction.abs()) > (other.exponent, other.fraction.abs())
    }
}

impl<F: Native> Add for Unbounded<F> {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        Self::normalised(self.fraction_at(exponent) + other.fraction_at(exponent), exponent)
    }
}

impl<F: Native> Neg for Unbounded<F> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { fraction: -self.fraction, ..self }
    }
}

impl<F: Native> Sub for Unbounded<F> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<F: Native> Mul for Unbounded<F> {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::normalised(self.fraction * other.fraction, self.exponent + other.exponent)
    }
}

impl<F: Native> Div for Unbounded<F> {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        Self::normalised(self.fraction / other.fraction, self.exponent - other.exponent)
    }
}

/// A slice of them, held as two slices of elements, since those are all that a `Stack` can give.
///
/// Numbers of moderate size are held as themselves with an exponent of 0, so that a stretch of
/// those is computed at the machine's speed.
pub struct Numbers<'a, F> {
    pub values: &'a mut [F],
    pub exponents: &'a mut [i32],
}

impl<F: Native> Unbounded<F> {
    /// As it is held in [`Numbers`].
    fn held(self) -> (F, i32) {
        match self.exponent {
            EXPONENT_OF_ZERO => (self.fraction, 0),
            own if own.abs() < F::BIAS / 3 => (self.fraction * F::two_to(own), 0),
            own => (self.fraction, own),
        }
    }
}

impl<F: Native> Numbers<'_, F> {
    pub fn get(&self, index: usize) -> Unbounded<F> {
        Unbounded::new(self.values[index]).shifted(self.exponents[index])
    }

    pub fn set(&mut self, index: usize, number: Unbounded<F>) {
        (self.values[index], self.exponents[index]) = number.held();
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        self.values.swap(a, b);
        self.exponents.swap(a, b);
    }

    pub fn split_at(&mut self, index: usize) -> (Numbers<'_, F>, Numbers<'_, F>) {
        let (values, exponents) =
            (self.values.split_at_mut(index), self.exponents.split_at_mut(index));
        (
            Numbers { values: values.0, exponents: exponents.0 },
            Numbers { values: values.1, exponents: exponents.1 },
        )
    }

    /// Subtracts from each in `range` the product of `factor` and one of `other`'s from `start` on.
    /// Those must be as [`set`](Self::set) left them, so that no plain product leaves the range.
    pub fn subtract(
        &mut self,
        range: Range<usize>,
        factor: Unbounded<F>,
        other: &Numbers<'_, F>,
        start: usize,
    ) {
        if factor.is_zero() {
            return;
        }
        let (theirs, (plain, exponent)) = (start..start + range.len(), factor.held());
        let exponents = self.exponents[range.clone()].iter().zip(&other.exponents[theirs.clone()]);
        if exponents.fold(exponent, |any, (a, b)| any | a | b) == 0 {
            let pairs = self.values[range].iter_mut().zip(&other.values[theirs]);
            pairs.for_each(|(to, &from)| *to = *to - plain * from);
        } else {
            for (to, from) in range.zip(theirs) {
                self.set(to, self.get(to) - factor * other.get(from));
            }
        }
    }
}
