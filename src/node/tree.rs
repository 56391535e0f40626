//! The trait [`Node`], and the traits through which a node describes itself and runs its stages.

use core::marker::PhantomData;

use super::cursor::Cursor;
use super::key::Key;
use super::parts::{Needs, Parts};
use super::viewport::Viewport;
use crate::element::op::Spec;
use crate::element::{Element, Kind, Number, Repr, cast_on};
use crate::error::Result;
use crate::layout::{Layout, Sliding};
use crate::reduction::{ReduceOp, Reduction};
use crate::shape::{Shape, Sizes};

/// The structure of an [`Expr`](crate::Expr). Name it as `impl Node<Elem = T>` in a function that
/// returns an expression.
pub trait Node: sealed::Sealed + Copy + Send + Sync {
    /// The type of the elements that it gives.
    type Elem: Element;

    /// What [`Self::staged`] gives.
    #[doc(hidden)]
    type Staged<P: Place>: Node<Elem = Self::Elem>;

    /// How many matrices the tree reads, repeats included.
    #[doc(hidden)]
    const SOURCES: usize;

    /// The work for one element, in the units of [`Kind::cost`].
    #[doc(hidden)]
    const COST: usize;

    /// Whether the tree has a trigonometric function or `powi`; see `Machine::ANY_ANGLE`.
    #[doc(hidden)]
    const ANGLES: bool = false;

    /// Whether the tree reads a view, which may be broadcast.
    #[doc(hidden)]
    const VIEWS: bool = false;

    /// Whether the tree only gives the elements of one matrix, unchanged.
    #[doc(hidden)]
    const PLAIN: bool = false;

    #[doc(hidden)]
    const PARTS: Parts = Parts::NONE;

    /// Whether the node implements [`Self::factors`].
    #[doc(hidden)]
    const FACTORS: bool = false;

    /// Whether the node is the filters of a convolution, and so has a [`Self::sliding`].
    #[doc(hidden)]
    const SLIDES: bool = false;

    /// Finds whatever would make evaluation wrong, given the destinations that may be read. Returns
    /// the tree's shape as an `S`, which all of its sources fit. A tree of scalars has no shape.
    #[doc(hidden)]
    fn check<S: Shape>(&self, readable: Readable<'_>) -> Result<Option<S>>;

    /// Visits operands before their operation, from left to right.
    #[doc(hidden)]
    fn visit(&self, visitor: &mut impl Visitor);

    /// Computes the element under the cursor. `slot` counts the sources to the left of this node.
    ///
    /// # Safety
    /// The tree passed [`Self::check`] and its audit, and has no stage. The cursor is inside all of
    /// its sources.
    #[doc(hidden)]
    unsafe fn at<C: Cursor>(&self, cursor: &C, slot: usize) -> Self::Elem;

    /// [`Self::at`] in the type that the node is computed in, so that a chain of operations on half
    /// floats need not convert at each one.
    ///
    /// # Safety
    /// As for [`Self::at`].
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn wide<C: Cursor>(&self, cursor: &C, slot: usize) -> Working<Self> {
        // SAFETY: the tree is checked and has no stage, and the cursor is inside its sources.
        cast_on::<_, _, C::Machine>(unsafe { self.at(cursor, slot) })
    }

    /// For the terms of a dot product: the two numbers whose product is [`Self::at`].
    ///
    /// # Safety
    /// As for [`Self::at`].
    #[doc(hidden)]
    unsafe fn factors<C: Cursor>(&self, _cursor: &C, _slot: usize) -> [Self::Elem; 2] {
        unreachable!("it is not the terms of a dot product")
    }

    /// Gives the tree's stages to the stager, and returns the rest of the tree, cut down to the
    /// stager's viewport.
    ///
    /// # Safety
    /// The tree passed [`Self::check`] and its audit, and the viewport is inside the tree's sizes.
    /// The result is used only while the tree, the stager and the destinations' old values in the
    /// viewport are unchanged.
    #[doc(hidden)]
    unsafe fn staged<P: Place>(
        &self,
        stager: &mut impl Stager,
        scope: impl Scope,
    ) -> Self::Staged<P>;

    /// Writes the tree into a graph, and returns its value. Each source is then
    /// [redirected](crate::ir::Lowering::redirect).
    ///
    /// # Safety
    /// The tree passed [`Self::check`] and its audit, and its matrices are on the device that `L`
    /// is for.
    #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
    #[doc(hidden)]
    unsafe fn lower<L: crate::ir::Lowering>(
        &mut self,
        _graph: &mut crate::ir::Graph,
    ) -> crate::ir::Id {
        unreachable!("only a host has this node")
    }

    /// How the node slides over the left factor of its product.
    #[doc(hidden)]
    #[inline(always)]
    fn sliding(&self) -> Option<Sliding> {
        None
    }

    /// The node's value, if the node is a scalar.
    #[doc(hidden)]
    #[inline(always)]
    fn constant(&self) -> Option<Self::Elem> {
        None
    }
}

/// Defines `Node::lower`, if an enabled feature needs it.
macro_rules! lowered {
    (|$node:pat_param, $graph:pat_param, $lowering:ident| $body:expr) => {
        #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
        #[inline]
        #[allow(unused_unsafe, reason = "a scalar or a variable reads no matrix")]
        unsafe fn lower<$lowering: $crate::ir::Lowering>(
            &mut self,
            $graph: &mut $crate::ir::Graph,
        ) -> $crate::ir::Id {
            let $node = self;
            // SAFETY: each operand is a part of the same checked tree, on the same device.
            unsafe { $body }
        }
    };
}
pub(super) use lowered;

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// The type that a node is computed in.
pub(super) type Working<N> = <<N as Node>::Elem as Repr>::Working;

/// The destinations whose old values a tree may read; `None` while they are not known.
pub type Readable<'a> = Option<&'a [Layout]>;

/// Receives a tree in postfix order, as a stack machine would.
pub trait Visitor: Sized {
    fn source(&mut self, layout: &Layout);

    /// A source that may have any strides.
    #[inline(always)]
    fn view<T: Element>(&mut self, layout: &Layout) {
        self.source(layout);
    }

    /// The results of a stage, which repeat along each row.
    #[inline(always)]
    fn column<T: Element>(&mut self, layout: &Layout) {
        self.source(layout);
    }

    #[inline(always)]
    fn scalar<T: Element>(&mut self, _value: T) {}

    /// A scalar that is held in a matrix.
    #[inline(always)]
    fn held(&mut self, _place: &crate::layout::Layout2d) {}

    #[inline(always)]
    fn token(&mut self, _token: Token) {}

    /// A node that the other methods cannot tell from another of its type, such as a closure.
    #[inline(always)]
    fn opaque(&mut self) {}

    /// Takes the last value as a variable, for use in the body.
    #[inline(always)]
    fn bind(&mut self, _id: usize, _kind: Kind, body: &impl Node) {
        body.visit(self);
    }

    #[inline(always)]
    fn variable(&mut self, _id: usize, _kind: Kind) {}

    /// A reduction of each row of the terms.
    #[inline(always)]
    fn stage(&mut self, _stage: Stage, terms: &impl Node) {
        terms.visit(self);
    }

    /// A matrix product, for which the next source stands.
    #[inline(always)]
    fn product<L: Numbers, R: Numbers, S: Shape>(&mut self, _factors: &Factors<L, R, S>) {}
}

/// What a tree does besides reading sources and scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    /// Pushes the old value of a destination.
    Current { index: usize },
    /// Replaces an operation's operands by its result.
    Apply { spec: &'static Spec, result: Kind },
    /// Converts one value.
    Cast { result: Kind },
    /// Replaces a condition and two values by the chosen value.
    Select,
}

/// What a [`Visitor`] is told of a [`RowReduction`](super::stage::RowReduction), beside its terms.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub key: Key,
    /// What is done with the terms, and the type of the result.
    pub task: (ReduceOp, Kind),
    pub needs: Needs,
}

/// A tree of numbers.
pub trait Numbers: Node<Elem: Number> {}

impl<N: Node<Elem: Number>> Numbers for N {}

/// A tree of shape `S`, and a tree of two axes to multiply its rows by. Each device wraps this in a
/// node of its own.
#[derive(Clone, Copy, Debug)]
pub struct Factors<L, R, S> {
    pub key: Key,
    pub left: L,
    pub right: R,
    /// Whether the right factor is a matrix that lies in panels.
    pub packed: bool,
    /// The sizes of the product, and the rows of the right factor. They mean nothing until
    /// [`Self::check`] has passed.
    pub sizes: Sizes,
    pub inner: usize,
    pub(super) shape: PhantomData<S>,
}

/// Runs the stages of a statement on a host.
pub trait Stager {
    fn viewport(&mut self) -> &mut Viewport;

    /// What [`Self::run_stage`] gave for that key and type.
    fn known(&self, key: Key, kind: Kind) -> Option<Layout>;

    /// Reduces each row, and gives the results repeated along the rows.
    ///
    /// # Safety
    /// The terms are a checked tree in this viewport, with no stage, no free variable and no
    /// destination. The key is not yet known.
    unsafe fn run_stage<N: Node, F: Reduction<In = N::Elem>>(
        &mut self,
        key: Key,
        terms: &N,
        reducer: &F,
    ) -> Layout;
}

/// The variables around a node.
pub trait Scope: Copy {
    /// [`Stager::run_stage`], for terms that may use the scope's variables.
    ///
    /// # Safety
    /// As for [`Stager::run_stage`], but the scope's variables may be free in the terms.
    unsafe fn run_stage<N: Node, F: Reduction<In = N::Elem>>(
        self,
        stager: &mut impl Stager,
        key: Key,
        terms: N,
        reducer: &F,
    ) -> Layout;
}

impl Scope for () {
    #[inline(always)]
    unsafe fn run_stage<N: Node, F: Reduction<In = N::Elem>>(
        self,
        stager: &mut impl Stager,
        key: Key,
        terms: N,
        reducer: &F,
    ) -> Layout {
        // SAFETY: this scope is empty, so the checked terms have no free variable.
        unsafe { stager.run_stage(key, &terms, reducer) }
    }
}

/// Where a staged tree is used, which decides how it reads a destination's old values.
pub trait Place {
    type Old<T: Element, const INDEX: usize>: Node<Elem = T>;

    /// # Safety
    /// The layout holds the destination's old values for as long as the node is used.
    unsafe fn old<T: Element, const INDEX: usize>(layout: Layout) -> Self::Old<T, INDEX>;
}
