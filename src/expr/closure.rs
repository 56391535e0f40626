//! A closure as an element-wise operation, which only hosts can run.

use core::marker::PhantomData;

use super::{Elementwise, Expr};
use crate::device::Host;
use crate::element::op::Machine;
use crate::element::{Element, Repr};
use crate::error::Result;
use crate::matrix::{Matrix, View, ViewMut};
use crate::node::{Cursor, Node, Readable, Visitor, sealed::Sealed};
use crate::shape::Shape;
use crate::volume::Volume;

/// `function` of each element of `a`. It has no spelling in C, so it is built only on a host.
#[derive(Clone, Copy)]
struct Call<A, F, U> {
    a: A,
    function: F,
    result: PhantomData<U>,
}

impl<A, F, U> Sealed for Call<A, F, U> {}

impl<A: Node, F: Fn(A::Elem) -> U + Copy + Send + Sync, U: Element> Node for Call<A, F, U> {
    type Elem = U;
    const SOURCES: usize = A::SOURCES;
    // The cost is unknown; this is about that of a division.
    const COST: usize = A::COST + A::Elem::KIND.cost(8);
    const VIEWS: bool = A::VIEWS;

    #[inline(always)]
    fn check<S: Shape>(&self, readable: Readable<'_>) -> Result<Option<S>> {
        self.a.check(readable)
    }

    #[inline(always)]
    fn visit(&self, visitor: &mut impl Visitor) {
        self.a.visit(visitor);
    }

    #[inline(always)]
    unsafe fn at<C: Cursor>(&self, cursor: &C, slot: usize) -> U {
        // SAFETY: the caller's promise covers the operand.
        (self.function)(unsafe { self.a.at(&AnyAngle(cursor), slot) })
    }
}

/// A cursor, or a machine, under which trigonometric functions take any angle. A loop may first try
/// a form that is wrong for large ones, and a closure must not see those values.
struct AnyAngle<X>(X);

impl<M: Machine> Machine for AnyAngle<M> {
    const FMA: bool = M::FMA;
    const F16C: bool = M::F16C;
}

impl<C: Cursor> Cursor for AnyAngle<&C> {
    type Machine = AnyAngle<C::Machine>;

    #[inline(always)]
    unsafe fn source<T: Element>(&self, volume: &Volume, slot: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.source(volume, slot) }
    }

    #[inline(always)]
    unsafe fn view<T: Element>(&self, volume: &Volume, slot: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.view(volume, slot) }
    }

    #[inline(always)]
    unsafe fn target<T: Element>(&self, index: usize) -> *mut T {
        // SAFETY: the caller's promise.
        unsafe { self.0.target(index) }
    }

    #[inline(always)]
    unsafe fn position(&self, volume: &Volume, slot: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.0.position(volume, slot) }
    }
}

impl<N: Node, D: Host, S: Shape> Expr<N, D, S> {
    /// As [`Matrix::map_fn`].
    #[inline(always)]
    pub fn map_fn<U: Element, F: Fn(N::Elem) -> U + Copy + Send + Sync>(
        self,
        function: F,
    ) -> Expr<impl Node<Elem = U>, D, S> {
        Expr::new(Call { a: self.node, function, result: PhantomData })
    }
}

impl<T: Element, D: Host, S: Shape> Matrix<T, D, S> {
    /// `function` of each element, as an expression. For a GPU, write a
    /// [`Custom`](crate::Custom) operation instead.
    ///
    /// The function may be called on several threads, in any order, and more than once for an
    /// element; `select` calls it for the elements that it drops too. Pass one that owns something,
    /// and so is not `Copy`, by reference.
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// let levels = [0.0f32, 0.25, 1.0];
    /// let codes = Matrix::new([[2u8, 0, 1]]);
    /// let doubled = codes.map_fn(|code| levels[usize::from(code)]) * 2.0;
    /// assert_eq!(doubled.eval()?, Matrix::new([[2.0, 0.0, 0.5]]));
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    #[doc(alias = "mapv", alias = "vectorize")]
    #[inline(always)]
    pub fn map_fn<U: Element, F: Fn(T) -> U + Copy + Send + Sync>(
        &self,
        function: F,
    ) -> Expr<impl Node<Elem = U> + use<'_, T, D, S, U, F>, D, S> {
        self.expr().map_fn(function)
    }
}

impl<'a, T: Element, D: Host, S: Shape> View<'a, T, D, S> {
    /// As [`Matrix::map_fn`].
    #[inline(always)]
    pub fn map_fn<U: Element, F: Fn(T) -> U + Copy + Send + Sync>(
        &self,
        function: F,
    ) -> Expr<impl Node<Elem = U> + use<'a, T, D, S, U, F>, D, S> {
        self.expr().map_fn(function)
    }
}

impl<T: Element, D: Host, S: Shape> ViewMut<'_, T, D, S> {
    /// As [`Matrix::map_fn`].
    #[inline(always)]
    pub fn map_fn<U: Element, F: Fn(T) -> U + Copy + Send + Sync>(
        &self,
        function: F,
    ) -> Expr<impl Node<Elem = U> + use<'_, T, D, S, U, F>, D, S> {
        self.as_view().map_fn(function)
    }
}
