//! Operations along rows or columns whose result has the shape of their operand.
//!
//! A matrix is read where it lies. An expression is stored in the destination first, and worked on
//! in place.

use super::Along;
use crate::device::Backend;
use crate::element::range::Part;
use crate::element::{Class, Element, Float, Number};
use crate::error::Result;
use crate::matrix::{AsViewMut, Matrix};
use crate::node::{Axis, Cast, Node, Pass, for_each_source};
use crate::region::Region;
use crate::shape::Shape;

/// A primitive that fills each row of its second region from that of its first.
type Scan<D> = unsafe fn(&D, Region, Region) -> Result<()>;

/// The parts of complex numbers add up by themselves.
///
/// # Safety
/// As for `Primitives::cumsum`, but `T` may be complex.
#[inline(always)]
unsafe fn cumsum<T: Element, D: Backend>(device: &D, source: Region, lines: Region) -> Result<()> {
    let part = |whole: Region, index: isize| Region {
        offset: 2 * whole.offset + index,
        row_stride: whole.row_stride.wrapping_mul(2),
        col_stride: whole.col_stride.wrapping_mul(2),
        kind: whole.kind.part(),
        ..whole
    };
    // SAFETY: the caller's promise; a complex number is its two parts, one after the other.
    unsafe {
        if const { matches!(T::KIND.class(), Class::Complex) } {
            device.cumsum::<Part<T>>(part(source, 0), part(lines, 0))?;
            device.cumsum::<Part<T>>(part(source, 1), part(lines, 1))
        } else {
            device.cumsum::<T>(source, lines)
        }
    }
}

impl<N: Node, D: Backend, S: Shape, R: Shape> Along<N, D, S, R> {
    /// # Safety
    /// The expression was checked against `target`, which is on a `D`, holds `T` and is not used by
    /// anything else. `scan` suits `T`.
    #[inline(always)]
    unsafe fn scan<T: Element>(&self, device: &D, target: Region, scan: Scan<D>) -> Result<()> {
        let (pass, mut source) = ((Cast::<T, _>::new(self.expr.node), ()), target);
        if const { Cast::<T, N>::PLAIN } {
            for_each_source(&pass, |region| source = *region);
        } else {
            // SAFETY: the caller's promise.
            unsafe { device.run_pass(&pass, &[target])? };
        }
        // SAFETY: the caller's promise; the source has the target's size and type.
        unsafe {
            match self.axis {
                _ if target.is_empty() => Ok(()),
                Axis::EachRow => scan(device, source, target),
                _ => scan(device, source.transposed(), target.transposed()),
            }
        }
    }

    /// # Safety
    /// `scan` suits `T`.
    #[inline(always)]
    unsafe fn scanned<T: Element>(self, scan: Scan<D>) -> Result<Matrix<T, D, S>> {
        let (device, shape) = self.expr.locate()?;
        // SAFETY: `locate` checked the tree, and the scan fills the new matrix.
        unsafe {
            Matrix::create(
                device,
                shape,
                #[inline(always)]
                |new| self.scan::<T>(device, new, scan),
            )
        }
    }

    /// # Safety
    /// `scan` suits `T`.
    #[inline(always)]
    unsafe fn scan_into<T: Element>(
        self,
        mut target: impl AsViewMut<T, D>,
        scan: Scan<D>,
    ) -> Result<()> {
        let target = target.lend_mut();
        (self.expr.node, ()).check(target.dims(), Some(&[]))?;
        // SAFETY: the tree was just checked, and the destination is a mutable borrow.
        unsafe { self.scan::<T>(target.device(), target.region(), scan) }
    }

    /// The running sums, with the same bits on every device. Integers give 64 bits.
    #[doc(alias = "accumulate_axis_inplace")]
    #[inline]
    pub fn cumsum(self) -> Result<Matrix<<N::Elem as Element>::Total, D, S>>
    where
        N::Elem: Number,
    {
        // SAFETY: it is the primitive for the result's type.
        unsafe { self.scanned(cumsum::<<N::Elem as Element>::Total, D>) }
    }

    /// Writes [`cumsum`](Self::cumsum) into an existing matrix or view.
    #[inline]
    pub fn cumsum_into(
        self,
        target: impl AsViewMut<<N::Elem as Element>::Total, D, Shape = S>,
    ) -> Result<()>
    where
        N::Elem: Number,
    {
        // SAFETY: it is the primitive for the destination's type.
        unsafe { self.scan_into(target, cumsum::<<N::Elem as Element>::Total, D>) }
    }

    /// `exp(x)` over the sum of those, computed from `x - max` so that nothing overflows.
    #[doc(alias = "softmax_grad", alias = "cce")]
    #[inline]
    pub fn softmax(self) -> Result<Matrix<N::Elem, D, S>>
    where
        N::Elem: Float,
    {
        // SAFETY: it is the primitive for the result's type.
        unsafe { self.scanned(D::softmax::<N::Elem, false>) }
    }

    /// Writes [`softmax`](Self::softmax) into an existing matrix or view.
    #[inline]
    pub fn softmax_into(self, target: impl AsViewMut<N::Elem, D, Shape = S>) -> Result<()>
    where
        N::Elem: Float,
    {
        // SAFETY: it is the primitive for the destination's type.
        unsafe { self.scan_into(target, D::softmax::<N::Elem, false>) }
    }

    /// The logarithm of [`softmax`](Self::softmax), which stays finite where that underflows.
    #[inline]
    pub fn log_softmax(self) -> Result<Matrix<N::Elem, D, S>>
    where
        N::Elem: Float,
    {
        // SAFETY: it is the primitive for the result's type.
        unsafe { self.scanned(D::softmax::<N::Elem, true>) }
    }

    /// Writes [`log_softmax`](Self::log_softmax) into an existing matrix or view.
    #[inline]
    pub fn log_softmax_into(self, target: impl AsViewMut<N::Elem, D, Shape = S>) -> Result<()>
    where
        N::Elem: Float,
    {
        // SAFETY: it is the primitive for the destination's type.
        unsafe { self.scan_into(target, D::softmax::<N::Elem, true>) }
    }
}
