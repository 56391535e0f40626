//! Names a missing `&` or `?` on an operand.
//!
//! Each impl here has a bound that no type meets. The compiler picks the impl by its type, and then
//! reports that bound with its own message, in place of the general one about operands.

use super::route::{AssignOperand, Sealed};
use crate::device::{Backend, Device};
use crate::element::Element;
use crate::error::Result;
use crate::expr::{Operand, SealedOperand};
use crate::matrix::{Matrix, ViewMut};
use crate::node::Scalar;
use crate::shape::Shape;

#[diagnostic::on_unimplemented(
    message = "this operand must be borrowed",
    label = "put `&` before it",
    note = "only a matrix on `Stack`, a read-only view and an expression are operands by value"
)]
pub trait Borrowed {}

#[diagnostic::on_unimplemented(
    message = "this operand is still a `Result`",
    label = "put `?` after the call that gives it"
)]
pub trait Unwrapped {}

macro_rules! mistakes {
    ($([$($generics:tt)*] $type:ty: $unmet:ident;)*) => {$(
        impl<$($generics)*, T, D, S> SealedOperand<T, D, S> for $type where (Self,): $unmet {}
        impl<$($generics)*, O, X> Sealed<O, X> for $type where (Self,): $unmet {}

        #[doc(hidden)]
        impl<$($generics)*, T: Element, D, S> Operand<T, D, S> for $type where (Self,): $unmet {
            type Node = Scalar<T>;

            fn into_node(self) -> Scalar<T> {
                unreachable!()
            }
        }

        #[doc(hidden)]
        impl<$($generics)*, O, X> AssignOperand<O, X> for $type where (Self,): $unmet {
            fn apply_to(&self, _: &mut X) -> Result<()> {
                unreachable!()
            }
        }
    )*};
}

mistakes! {
    [U: Element, E: Device, P: Shape] Matrix<U, E, P>: Borrowed;
    [U: Element, E: Backend, P: Shape] ViewMut<'_, U, E, P>: Borrowed;
    [V, E] Result<V, E>: Unwrapped;
    [V, E] &Result<V, E>: Unwrapped;
}
