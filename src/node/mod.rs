//! Expression trees, which know nothing of devices.
//!
//! A tree does three things: it checks itself, it describes itself to a [`Visitor`], and it
//! computes one element through a [`Cursor`]. Hosts use the last; GPUs print what they visit.

mod branch;
pub(crate) mod fold;
mod leaf;
mod pass;

pub use branch::{Binary, Cast, Select, Ternary, Test, Unary};

pub use fold::{Axis, Fold, Reduction};
pub use leaf::{Current, Leaf, Position, Scalar};
pub use pass::{Pass, check_pass, for_each_source};

use crate::element::op::{Machine, Spec};
use crate::element::{Element, Kind, Repr, cast_on};
use crate::error::Result;
use crate::shape::Shape;
use crate::volume::Volume;

/// The structure of an [`Expr`](crate::Expr). Name it as `impl Node<Elem = T>` in a function that
/// returns an expression.
pub trait Node: sealed::Sealed + Copy + Send + Sync {
    /// The type of the elements that it gives.
    type Elem: Element;

    /// How many matrices it reads, repeats included.
    #[doc(hidden)]
    const SOURCES: usize;

    /// The work for one element, in the units of [`Kind::cost`].
    #[doc(hidden)]
    const COST: usize;

    /// Whether it has a trigonometric function or a whole power; see [`Machine::ANY_ANGLE`].
    #[doc(hidden)]
    const ANGLES: bool = false;

    /// Whether it reads a view, which may be broadcast.
    #[doc(hidden)]
    const VIEWS: bool = false;

    /// Whether it only gives the elements of one matrix, unchanged.
    #[doc(hidden)]
    const PLAIN: bool = false;

    /// Finds whatever would make evaluation wrong, given the destinations that may be read. It gives
    /// the tree's shape, of the type that all its sources fit; scalars have none and fit any.
    #[doc(hidden)]
    fn check<S: Shape>(&self, readable: Readable<'_>) -> Result<Option<S>>;

    /// Visits operands before their operation, from left to right.
    #[doc(hidden)]
    fn visit(&self, visitor: &mut impl Visitor);

    /// Computes the element under the cursor. `slot` counts the sources to the left of this node.
    ///
    /// # Safety
    /// The tree passed [`Self::check`], and the cursor is inside all of its sources.
    #[doc(hidden)]
    unsafe fn at<C: Cursor>(&self, cursor: &C, slot: usize) -> Self::Elem;

    /// [`Self::at`] in the type that it is computed in, which spares a chain of operations on half
    /// floats their conversions.
    ///
    /// # Safety
    /// As for [`Self::at`].
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn wide<C: Cursor>(&self, cursor: &C, slot: usize) -> Wide<Self> {
        // SAFETY: the caller's promise.
        cast_on::<_, _, C::Machine>(unsafe { self.at(cursor, slot) })
    }

    /// Its value, if it is a plain scalar.
    #[doc(hidden)]
    #[inline(always)]
    fn constant(&self) -> Option<Self::Elem> {
        None
    }
}

/// [`Node::check`] in a frame of its own. Unoptimised, that takes about 500 bytes for each operation,
/// which should not lie under the loop's.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn check_tree<S: Shape>(node: &impl Node, readable: Readable<'_>) -> Result<Option<S>> {
    node.check(readable)
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// The type that a node is computed in.
type Wide<N> = <<N as Node>::Elem as Repr>::Wide;

/// The destinations whose old values a tree may read; `None` while they are not known.
pub type Readable<'a> = Option<&'a [Volume]>;

/// One position in every operand and destination of a pass on a host.
pub trait Cursor {
    type Machine: Machine;

    /// # Safety
    /// `volume` is source number `slot` of the pass, and holds `T`.
    unsafe fn source<T: Element>(&self, volume: &Volume, slot: usize) -> T;

    /// [`Self::source`], for one that was visited as a view.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    unsafe fn view<T: Element>(&self, volume: &Volume, slot: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.source(volume, slot) }
    }

    /// # Safety
    /// Destination number `index` exists and holds `T`.
    unsafe fn target<T: Element>(&self, index: usize) -> *mut T;

    /// # Safety
    /// As for [`Self::target`].
    #[inline(always)]
    unsafe fn store<T: Element>(&self, index: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.target::<T>(index).write(value) }
    }

    /// The number of this element in a volume of positions, which is source number `slot`.
    ///
    /// # Safety
    /// That source exists.
    unsafe fn position(&self, volume: &Volume, slot: usize) -> u64;

    /// Hears whether an angle here is large; see [`Machine::ANY_ANGLE`].
    #[inline(always)]
    fn note_angle(&self, _large: bool) {}
}

/// Receives a tree in postfix order, as a stack machine would.
pub trait Visitor {
    fn source(&mut self, volume: &Volume);

    /// A source that may have any strides.
    #[inline(always)]
    fn view<T: Element>(&mut self, volume: &Volume) {
        self.source(volume);
    }

    #[inline(always)]
    fn scalar<T: Element>(&mut self, _value: T) {}

    #[inline(always)]
    fn step(&mut self, _step: Step) {}
}

/// What a tree does besides reading sources and scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Pushes the old value of a destination.
    Current { index: usize },
    /// Replaces an operation's operands by its result.
    Apply { spec: &'static Spec, result: Kind },
    /// Converts one value.
    Cast { result: Kind },
    /// Replaces a condition and two values by one of those.
    Select,
}
