//! The nodes that read: a matrix, a scalar, the destination, or the position.

use core::marker::PhantomData;

use super::{Cursor, Extent, Node, Readable, Step, Visitor, sealed::Sealed};
use crate::element::{Element, Kind};
use crate::error::{Result, refuse};
use crate::region::Region;

/// A borrowed view, or else a whole matrix.
#[derive(Clone, Copy, Debug)]
pub struct Leaf<'a, T, const VIEW: bool = true> {
    region: Region,
    borrow: PhantomData<&'a T>,
}

impl<T, const VIEW: bool> Leaf<'_, T, VIEW> {
    /// # Safety
    /// `region` holds initialised values of `T` that nothing changes while the leaf lives. It is
    /// dense, unless this is a `VIEW`.
    #[inline(always)]
    pub(crate) unsafe fn new(region: Region) -> Self {
        Self { region, borrow: PhantomData }
    }
}

impl<T, const VIEW: bool> Sealed for Leaf<'_, T, VIEW> {}

impl<T: Element, const VIEW: bool> Node for Leaf<'_, T, VIEW> {
    type Elem = T;
    const SOURCES: usize = 1;
    const COST: usize = 2 * size_of::<T>();
    const VIEWS: bool = VIEW;
    const PLAIN: bool = true;

    #[inline(always)]
    fn check(&self, _: Readable<'_>) -> Result<Extent> {
        Ok(Some(self.region.dims()))
    }

    #[inline(always)]
    fn visit(&self, visitor: &mut impl Visitor) {
        if const { VIEW } { visitor.view::<T>(&self.region) } else { visitor.source(&self.region) }
    }

    #[inline(always)]
    unsafe fn at<C: Cursor>(&self, cursor: &C, slot: usize) -> T {
        // SAFETY: the caller numbers the sources in visiting order.
        unsafe {
            if const { VIEW } {
                cursor.view(&self.region, slot)
            } else {
                cursor.source(&self.region, slot)
            }
        }
    }
}

/// One value for every position.
#[derive(Clone, Copy, Debug)]
pub struct Scalar<T>(pub(crate) T);

impl<T> Sealed for Scalar<T> {}

impl<T: Element> Node for Scalar<T> {
    type Elem = T;
    const SOURCES: usize = 0;
    const COST: usize = 0;

    #[inline(always)]
    fn check(&self, _: Readable<'_>) -> Result<Extent> {
        Ok(None)
    }

    #[inline(always)]
    fn visit(&self, visitor: &mut impl Visitor) {
        visitor.scalar(self.0);
    }

    #[inline(always)]
    unsafe fn at<C: Cursor>(&self, _: &C, _: usize) -> T {
        self.0
    }

    #[inline(always)]
    fn constant(&self) -> Option<T> {
        Some(self.0)
    }
}

/// The old value of destination number `INDEX`, at the position being written.
///
/// It remembers its destination only to recognise it. One that escapes from `update` can
/// therefore be refused, and never reads through a stale address.
#[derive(Clone, Copy, Debug)]
pub struct Current<T, const INDEX: usize = 0> {
    of: Region,
    element: PhantomData<T>,
}

impl<T: Element, const INDEX: usize> Current<T, INDEX> {
    #[inline(always)]
    pub(crate) fn new(of: Region) -> Self {
        debug_assert_eq!(of.kind, T::KIND);
        Self { of, element: PhantomData }
    }
}

impl<T, const INDEX: usize> Sealed for Current<T, INDEX> {}

impl<T: Element, const INDEX: usize> Node for Current<T, INDEX> {
    type Elem = T;
    const SOURCES: usize = 0;
    const COST: usize = 0;

    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn check(&self, readable: Readable<'_>) -> Result<Extent> {
        if readable.is_some_and(|targets| targets.get(INDEX) != Some(&self.of)) {
            refuse!(
                InvalidExpression,
                "the argument of an update can only be used in the expression that it returns"
            );
        }
        Ok(Some(self.of.dims()))
    }

    #[inline(always)]
    fn visit(&self, visitor: &mut impl Visitor) {
        visitor.step(Step::Current { index: INDEX });
    }

    #[inline(always)]
    unsafe fn at<C: Cursor>(&self, cursor: &C, _: usize) -> T {
        // SAFETY: `check` found that this destination exists, holds `T` and may be read.
        unsafe { cursor.target::<T>(INDEX).read() }
    }
}

/// `row * down + col * across` at each position. Its region's base is the device handle.
#[derive(Clone, Copy, Debug)]
pub struct Position<'a> {
    region: Region,
    device: PhantomData<&'a ()>,
}

impl<'a> Position<'a> {
    #[inline(always)]
    pub(crate) fn new<D>(device: &'a D, dims: (usize, usize), down: usize, across: usize) -> Self {
        // A single column may be read as one row, whose step is then the one across.
        let (row_stride, col_stride) =
            (down as isize, if dims.1 == 1 { down } else { across } as isize);
        let dense = Region::dense((&raw const *device).cast::<u8>(), dims);
        Self {
            region: Region { row_stride, col_stride, kind: Kind::Position, ..dense },
            device: PhantomData,
        }
    }
}

impl Sealed for Position<'_> {}

impl Node for Position<'_> {
    type Elem = u64;
    const SOURCES: usize = 1;
    const COST: usize = 16;

    #[inline(always)]
    fn check(&self, _: Readable<'_>) -> Result<Extent> {
        crate::shape::element_count::<u8>(self.region.dims())?;
        Ok(Some(self.region.dims()))
    }

    #[inline(always)]
    fn visit(&self, visitor: &mut impl Visitor) {
        visitor.source(&self.region);
    }

    #[inline(always)]
    unsafe fn at<C: Cursor>(&self, cursor: &C, slot: usize) -> u64 {
        // SAFETY: the caller numbers the sources in visiting order.
        unsafe { cursor.position(&self.region, slot) }
    }
}
