//! The node of a product inside a statement, on each device that has a heap.

use super::leaf::Leaf;
use super::sealed::Sealed;
use super::stage::{Place, Scope, Stager};
use super::tree::lowered;
use super::{Cursor, Factors, Node, Numbers, Parts, Readable, Visitor, for_each_source};
use crate::element::{Kind, Repr};
use crate::error::Result;
use crate::layout::{Layout, Layout2d};
use crate::shape::Shape;

/// A product that the device computes before its epilogue, whole or tile by tile.
#[derive(Clone, Copy, Debug)]
pub struct Multiplied<L, R, S>(Factors<L, R, S>);

impl<L, R, S> From<Factors<L, R, S>> for Multiplied<L, R, S> {
    #[inline(always)]
    fn from(factors: Factors<L, R, S>) -> Self {
        Self(factors)
    }
}

impl<L, R, S> Sealed for Multiplied<L, R, S> {}

impl<L: Numbers, R: Numbers, S: Shape> Multiplied<L, R, S> {
    #[inline(always)]
    fn dense(&self, base: *mut u8) -> Layout {
        Layout::contiguous(Layout2d::dense(base.cast::<L::Elem>(), (0, 0)), self.0.sizes)
    }
}

impl<L: Numbers, R: Numbers, S: Shape> Node for Multiplied<L, R, S> {
    type Elem = L::Elem;
    type Staged<P: Place> = Leaf<'static, L::Elem, false>;
    const SOURCES: usize = 1;
    const COST: usize = L::Elem::KIND.cost(2);
    const PARTS: Parts = Parts { products: 1, ..Parts::NONE };

    #[inline(always)]
    fn check<X: Shape>(&self, _: Readable<'_>) -> Result<Option<X>> {
        self.0.check()
    }

    /// The source is never read. It has the product's layout, and identifies the right factor's
    /// device as that factor's first source does.
    #[inline(always)]
    fn visit(&self, visitor: &mut impl Visitor) {
        let mut first = None;
        for_each_source(&(self.0.right, ()), |source| first = first.or(Some(source.slice)));
        let mut source = self.dense(first.map_or(core::ptr::null_mut(), |first| first.base));
        if first.is_some_and(|first| first.kind == Kind::Position) {
            source.slice.kind = Kind::Position;
        }
        visitor.product(&self.0);
        visitor.source(&source);
    }

    unsafe fn at<C: Cursor>(&self, _: &C, _: usize) -> L::Elem {
        unreachable!("a device runs the staged tree")
    }

    #[inline]
    unsafe fn staged<P: Place>(&self, stager: &mut impl Stager, _: impl Scope) -> Self::Staged<P> {
        let viewport = stager.viewport();
        // SAFETY: the viewport's products outlive the stager. A product that is not among them is
        // the one whose tiles the device puts in the place of this leaf.
        unsafe { Leaf::new(viewport.of(&self.dense((*viewport.products).base(self.0.key)))) }
    }

    lowered!(|Self(Factors { key, left, right, inner, .. }), graph, Device| {
        let sliding = right.sliding();
        graph.lower_once::<Device, _>(
            crate::ir::Name::Keyed(key.hash, L::Elem::KIND),
            |graph| [left.lower::<Device>(graph), right.lower::<Device>(graph)],
            |graph, factors| {
                let routine = const {
                    match R::SLIDES {
                        true => Device::convolution_routine::<L::Elem> as fn() -> _,
                        false => Device::product_routine::<L::Elem, R::Elem>,
                    }
                };
                let how = crate::ir::Multiplication { inner: *inner, sliding, routine: routine() };
                graph.product(factors, how, L::Elem::KIND)
            },
        )
    });
}
