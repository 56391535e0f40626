//! The right factor of a convolution inside a statement.

use super::leaf::Leaf;
use super::sealed::Sealed;
use super::stage::{Place, Scope, Stager};
use super::tree::lowered;
use super::{Cursor, Node, Readable, Visitor};
use crate::element::Element;
use crate::error::Result;
use crate::layout::Sliding;
use crate::shape::Shape;

/// A matrix of filters, which makes its product a convolution.
#[derive(Clone, Copy, Debug)]
pub struct SlidingFilters<T: 'static>(pub Leaf<'static, T>, pub Sliding);

impl<T> Sealed for SlidingFilters<T> {}

impl<T: Element> Node for SlidingFilters<T> {
    type Elem = T;
    type Staged<P: Place> = Self;
    const SOURCES: usize = 1;
    const COST: usize = 0;
    const PLAIN: bool = true;
    const SLIDES: bool = true;

    #[inline(always)]
    fn check<S: Shape>(&self, readable: Readable<'_>) -> Result<Option<S>> {
        self.0.check(readable)
    }

    #[inline(always)]
    fn visit(&self, visitor: &mut impl Visitor) {
        self.0.visit(visitor);
    }

    unsafe fn at<C: Cursor>(&self, _: &C, _: usize) -> T {
        unreachable!("a product reads a plain factor where it lies")
    }

    unsafe fn staged<P: Place>(&self, _: &mut impl Stager, _: impl Scope) -> Self {
        unreachable!("a product reads a plain factor where it lies")
    }

    lowered!(|node, graph, L| node.0.lower::<L>(graph));

    #[inline(always)]
    fn sliding(&self) -> Option<Sliding> {
        Some(self.1)
    }
}
