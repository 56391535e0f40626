//! Arguments that must be in memory, and so cannot be expressions.

use super::{Matrix, View, ViewMut};
use crate::device::Backend;
use crate::element::Element;
use crate::shape::Shape;

/// A borrowed matrix, a view, or a `Stack` matrix by value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a matrix or a view of `{T}` on `{D}`",
    note = "borrow a matrix, as in `&x`; add `?` to a `Result`; call `.eval()` on an expression first"
)]
pub trait AsView<T, D>: Sealed {
    /// Its shape.
    type Shape: Shape;

    #[doc(hidden)]
    fn lend(&self) -> View<'_, T, D, Self::Shape>;
}

/// A destination: a mutably borrowed matrix, or a mutable view.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a destination for `{T}` on `{D}`",
    note = "pass `&mut matrix` or a mutable view, with the result's element type and device; add `?` to a `Result`"
)]
pub trait AsViewMut<T, D>: Sealed {
    /// Its shape.
    type Shape: Shape;

    #[doc(hidden)]
    fn lend_mut(&mut self) -> ViewMut<'_, T, D, Self::Shape>;
}

pub trait Sealed {}

macro_rules! lend {
    ($trait:ident $method:ident($this:ty) $view:ident $whole:ident: $($type:ty),*) => {$(
        impl<T: Element, D: Backend, S: Shape> Sealed for $type {}

        impl<T: Element, D: Backend, S: Shape> $trait<T, D> for $type {
            type Shape = S;

            #[inline(always)]
            fn $method(self: $this) -> $view<'_, T, D, S> {
                self.$whole()
            }
        }
    )*};
}
lend!(AsView lend(&Self) View as_view: &Matrix<T, D, S>, View<'_, T, D, S>, &View<'_, T, D, S>, &ViewMut<'_, T, D, S>);
lend!(AsViewMut lend_mut(&mut Self) ViewMut as_view_mut: &mut Matrix<T, D, S>, ViewMut<'_, T, D, S>, &mut ViewMut<'_, T, D, S>);
