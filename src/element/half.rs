//! `f16` and `bf16` as elements: stored as bits, computed in `f32`.
//!
//! The half crate's conversions will not do: ours must be free of branches to vectorise, and must
//! round once from every source type.

use half::{bf16, f16};

use super::f16_bits::{narrow_f16, widen_f16};
use super::op::{Machine, Op, Predicate};
use super::primitive::real;
use super::{Element, Float, Inexact, Int, Kind, Native, Number, Ordered, Real, Repr, cast};

/// Narrows and widens again, in about half of the steps.
#[inline(always)]
fn round_f16(value: f32) -> f32 {
    let exponent = (value.to_bits() & 0x7f80_0000).clamp(113 << 23, 143 << 23);
    let larger = f32::from_bits(exponent + (13 << 23));
    let magnitude = value.abs() + larger - larger;
    // The first factor makes 65536 and more infinite.
    (magnitude * f32::two_to(112) * f32::two_to(-112)).copysign(value)
}

#[inline(always)]
fn widen_bf16<M: Machine>(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

#[inline(always)]
fn narrow_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    ((if value.is_nan() { 0x7fc0_0000 } else { rounded }) >> 16) as u16
}

/// Rounds to `f32` so that an inexact result has an odd last bit. Rounding that again, to a type
/// at least two bits shorter, gives what a single rounding would.
#[inline(always)]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let back = f64::from(nearest);
    let toward_zero = nearest.to_bits() - u32::from(back.abs() > value.abs());
    f32::from_bits(toward_zero | u32::from(back != value))
}

/// [`round_to_odd`] for an integer.
#[inline(always)]
fn int_to_odd<I: Int>(value: I) -> f32 {
    if size_of::<I>() <= 2 {
        return f32::of_int(value);
    }
    let negative = value < I::NIL;
    let magnitude = if negative { value.extend().wrapping_neg() } else { value.extend() };
    let dropped = 40u32.saturating_sub(magnitude.leading_zeros());
    let kept = magnitude >> dropped;
    let odd = ((kept | u64::from(kept << dropped != magnitude)) << dropped) as f32;
    if negative { -odd } else { odd }
}

macro_rules! halves {
    ($($half:ident $kind:ident $widen:ident $narrow:ident $($round:ident)?),*) => {$(
        impl Repr for $half {
            type Working = f32;
            type NativePart = f32;
            const KIND: Kind = Kind::$kind;
            const NIL: Self = Self::ZERO;

            #[inline(always)]
            fn apply_op<O: Op, M: Machine>([a, b, c]: [Self; 3]) -> Self {
                Self::of_native(O::float::<f32, M>([a.convert_to::<_, M>(), b.convert_to::<_, M>(), c.convert_to::<_, M>()]))
            }
            #[inline(always)]
            fn apply_predicate<P: Predicate>([a, b]: [Self; 2]) -> bool {
                P::float::<f32>([cast(a), cast(b)])
            }
            $(#[inline(always)]
            fn rounded(value: f32) -> f32 {
                $round(value)
            })?
            #[inline(always)]
            fn convert_to<U: Repr, M: Machine>(self) -> U {
                U::of_native($widen::<M>(self.to_bits()))
            }
            #[inline(always)]
            fn of_int<I: Int>(value: I) -> Self {
                Self::of_native(int_to_odd(value))
            }
            #[inline(always)]
            fn of_native<F: Native>(value: F) -> Self {
                Self::from_bits($narrow(if F::SINGLE { value.single() } else { round_to_odd(value.double()) }))
            }
        }
        real!($half, Self);
        impl Inexact for $half {}
        impl Float for $half {
            type Wide = f32;
        }
    )*};
}
halves!(f16 F16 widen_f16 narrow_f16 round_f16, bf16 Bf16 widen_bf16 narrow_bf16);
