//! Operators that give a value: an expression, or an owned matrix that was updated in place.

use super::for_each_operator;
use crate::device::Backend;
use crate::element::{Bits, Integer, Number, Real, ops};
use crate::error::or_panic;
use crate::expr::{Elementwise, Expr, Operand, for_each_array};
use crate::matrix::{Matrix, View, ViewMut};
use crate::node::{Binary, Node, Scalar, Unary};
use crate::shape::Shape;

macro_rules! array_on_the_left {
    ([$($generics:tt)*] $type:ty, $op:ident $method:ident $bound:ident) => {
        impl<$($generics)* T: $bound, D: Backend, S: Shape, R: Operand<T, D, S>> core::ops::$op<R> for $type {
            type Output = Expr<Binary<ops::$op, <Self as Elementwise>::Node, R::Node>, D, S>;

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, rhs: R) -> Self::Output {
                Expr::new(Binary::new(self.expr().node, rhs.into_node()))
            }
        }
    };
}

macro_rules! scalar_beside_array {
    ([$($generics:tt)*] $type:ty, $scalar:ty, $op:ident $method:ident) => {
        impl<$($generics)* D: Backend, S: Shape> core::ops::$op<$type> for $scalar {
            type Output = Expr<Binary<ops::$op, Scalar<$scalar>, <$type as Elementwise>::Node>, D, S>;

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, rhs: $type) -> Self::Output {
                Expr::new(Binary::new(Scalar(self), rhs.expr().node))
            }
        }
    };
}

/// The orphan rule allows a scalar on the left only type by type.
macro_rules! scalar_on_the_left {
    ($op:ident $method:ident for Number) => {
        scalar_on_the_left!($op $method for Real);
        #[cfg(feature = "complex")]
        scalar_on_the_left!($op $method: num_complex::Complex<f32>, num_complex::Complex<f64>);
    };
    ($op:ident $method:ident for Real) => {
        scalar_on_the_left!($op $method for Integer);
        scalar_on_the_left!($op $method: f32, f64);
        #[cfg(feature = "half")]
        scalar_on_the_left!($op $method: half::f16, half::bf16);
    };
    ($op:ident $method:ident for Bits) => {
        scalar_on_the_left!($op $method for Integer);
        scalar_on_the_left!($op $method: bool);
    };
    ($op:ident $method:ident for Integer) => {
        scalar_on_the_left!($op $method: i8, i16, i32, i64, u8, u16, u32, u64);
    };
    ($op:ident $method:ident: $($scalar:ty),*) => {$(
        for_each_array!(scalar_beside_array<$scalar>($scalar, $op $method));

        impl<D: Backend, S: Shape> core::ops::$op<Matrix<$scalar, D, S>> for $scalar {
            type Output = Matrix<$scalar, D, S>;

            #[inline(always)]
            #[track_caller]
            fn $method(self, mut rhs: Self::Output) -> Self::Output {
                or_panic(rhs.update(|old| core::ops::$op::$method(self, old)));
                rhs
            }
        }
    )*};
}

macro_rules! binary {
    ($op:ident $method:ident $_trait:ident $_assign:ident $_try:ident $_symbol:literal $bound:ident) => {
        for_each_array!(array_on_the_left<T>($op $method $bound));
        scalar_on_the_left!($op $method for $bound);
    };
}
for_each_operator!(binary);

macro_rules! unary {
    ([$($generics:tt)*] $type:ty, $op:ident $method:ident $bound:ident) => {
        impl<$($generics)* T: $bound, D: Backend, S: Shape> core::ops::$op for $type {
            type Output = Expr<Unary<ops::$op, <Self as Elementwise>::Node>, D, S>;

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self) -> Self::Output {
                Expr::new(Unary::new(self.expr().node))
            }
        }
    };
    ($op:ident $method:ident $bound:ident) => {
        for_each_array!(unary<T>($op $method $bound));

        impl<T: $bound, D: Backend, S: Shape> core::ops::$op for Matrix<T, D, S> {
            type Output = Self;

            #[inline(always)]
            #[track_caller]
            fn $method(mut self) -> Self {
                or_panic(self.update(core::ops::$op::$method));
                self
            }
        }
    };
}
unary!(Neg neg Number);
unary!(Not not Bits);
