//! Element types, and the one scalar definition of each element-wise operation.
//!
//! The files form three layers. `traits` and `op` say what elements and operations are. `ops` is
//! the table of operations, which is written in `math`. `range`, `term_ops` and `compensated` use
//! that table.

pub(crate) mod algebra;
pub(crate) mod compensated;
#[cfg(feature = "complex")]
mod complex;
pub(crate) mod custom;
#[cfg(feature = "grad")]
pub(crate) mod derivative;
pub(crate) mod exact;
#[cfg(any(feature = "half", feature = "cpu"))]
pub(crate) mod f16_bits;
#[cfg(feature = "half")]
mod half;
mod kind;
mod machine;
pub(crate) mod math;
mod native;
#[allow(
    missing_debug_implementations,
    reason = "users reach its types only through hidden methods"
)]
pub(crate) mod op;
pub(crate) mod ops;
mod primitive;
#[cfg(feature = "cpu")]
mod quantization;
pub(crate) mod range;
mod spec;
mod term_ops;
mod traits;

pub(crate) use exact::Pair;
pub(crate) use kind::{Class, Kind};
use op::Op;
#[cfg(feature = "cpu")]
pub use quantization::Quantization;
pub use traits::{
    Averages, Bits, CastTo, Element, Float, Inexact, Integer, Multiplies, Number, Ordered, Real,
};
pub(crate) use traits::{Int, Native, Repr, cast, cast_on};

/// One, or `true`.
#[inline(always)]
pub(crate) fn one<T: Repr>() -> T {
    T::of_int(1u8)
}

/// One operation on two values, outside an expression.
#[inline(always)]
pub(crate) fn combine<O: Op, T: Repr>(a: T, b: T) -> T {
    T::apply_op::<O, op::Portable>([a, b, b])
}

/// One operation on three values, as a loop for the machine `M` computes it.
#[cfg(feature = "cpu")]
#[inline(always)]
pub(crate) fn combine_on<O: Op, T: Repr, M: op::Machine>(a: T, b: T, c: T) -> T {
    T::apply_op::<O, M>([a, b, c])
}
