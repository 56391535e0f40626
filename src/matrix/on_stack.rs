//! What only `Stack` matrices have, as values that are their elements.

use super::lend::Sealed;
use super::{AsView, Matrix, View};
use crate::device::{Inline, Stack};
use crate::element::Element;
use crate::shape::{Const, Dim2, Shape};

impl<T: Element, const R: usize, const C: usize> Matrix<T, Stack, Dim2<R, C>> {
    /// A matrix on the [`Stack`] with these rows.
    #[inline(always)]
    pub const fn new(rows: [[T; C]; R]) -> Self {
        Self { storage: rows, shape: (Const, Const), device: Stack }
    }

    /// The rows.
    #[inline(always)]
    pub const fn to_array(&self) -> [[T; C]; R] {
        self.storage
    }
}

impl<T: Element, S: Shape> Copy for Matrix<T, Stack, S> {}

impl<T: Element, S: Shape> Matrix<T, Stack, S> {
    #[inline(always)]
    pub(crate) fn into_inline(self) -> Inline<T, S> {
        // SAFETY: these are a matrix's own storage and shape.
        unsafe { Inline::new(self.storage, self.shape) }
    }
}

impl<T: Element, S: Shape> Sealed for Matrix<T, Stack, S> {}

impl<T: Element, S: Shape> AsView<T, Stack> for Matrix<T, Stack, S> {
    type Shape = S;

    #[inline(always)]
    fn lend(&self) -> View<'_, T, Stack, S> {
        self.as_view()
    }
}
