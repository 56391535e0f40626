//! How a reduction is checked and run.

use core::marker::PhantomData;

use super::Expr;
use crate::device::{Backend, mend_products};
use crate::element::{Element, Repr};
use crate::error::{Result, refuse};
use crate::matrix::{AsViewMut, Matrix};
use crate::node::{Axis, Node, Reduction, Scalar};
use crate::region::Region;
use crate::shape::{Const, Shape, may_agree};

pub(super) type Single = (Const<1>, Const<1>);

/// A reduction that is ready to run.
pub(super) struct Plan<N, F, D, S, X = ()> {
    pub terms: Expr<N, D, S>,
    pub fold: F,
    /// The fewest elements that have a result, and the error for fewer.
    pub needs: (usize, &'static str),
    pub factors: X,
}

/// The two trees whose products are a plan's terms, or `()`.
pub(super) trait Factors {
    /// Does again the sums that overflowed, of which a host has seen only the rounded products.
    ///
    /// # Safety
    /// As for `Primitives::reduce` on a host, which has just filled `target`.
    #[inline(always)]
    unsafe fn mend<Out: Element>(&self, _dims: (usize, usize), _axis: Axis, _target: Region) {}
}

impl Factors for () {}

impl<A: Node, B: Node<Elem = A::Elem>> Factors for (A, B) {
    #[inline(always)]
    unsafe fn mend<Out: Element>(&self, dims: (usize, usize), axis: Axis, target: Region) {
        // SAFETY: the caller's promise.
        unsafe { mend_products::<A, B, Out>(self, dims, axis, target) }
    }
}

/// Proof that a result of shape `R` may have the size of a destination of shape `X`. Each public
/// method names [`Self::CHECKED`] itself, so that the compiler blames the line that calls it.
pub(super) struct Fits<R, X>(PhantomData<(R, X)>);

impl<R: Shape, X: Shape> Fits<R, X> {
    pub const CHECKED: Self = {
        assert!(
            may_agree::<R, X>(None),
            "the destination has another static size than the reduction's result"
        );
        Self(PhantomData)
    };
}

impl<N: Node, F: Reduction<In = N::Elem>, D: Backend, S: Shape, X: Factors> Plan<N, F, D, S, X> {
    /// # Safety
    /// The terms were checked and have that size. `target` is on a `D`, holds `F::Out`, has the
    /// size of the result and is not used by anything else.
    #[inline(always)]
    unsafe fn run(
        &self,
        device: &D,
        dims: (usize, usize),
        axis: Axis,
        target: Region,
    ) -> Result<()> {
        let count = axis.split(dims).1;
        if target.is_empty() {
            return Ok(());
        } else if count < self.needs.0 {
            refuse!(Empty, self.needs.1, dims.0, dims.1, self.needs.0)
        }
        // SAFETY: the caller's promise; a scalar fits any destination.
        unsafe {
            if count == 0 {
                return device.run_pass(&(Scalar(self.fold.of_nothing()), ()), &[target]);
            }
            device.reduce(&self.terms.node, dims, &self.fold, axis, target)?;
            if const { D::HOST && F::DOUBTS } {
                self.factors.mend::<F::Out>(dims, axis, target);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn matrix<R: Shape>(self, axis: Axis) -> Result<Matrix<F::Out, D, R>> {
        let (device, shape) = self.terms.locate()?;
        let result = R::of_dims(axis.split(shape.dims()).0);
        // SAFETY: `locate` checked the tree, and the reduction fills the new matrix.
        unsafe {
            Matrix::create(
                device,
                result,
                #[inline(always)]
                |new| self.run(device, shape.dims(), axis, new),
            )
        }
    }

    #[inline(always)]
    pub fn write<R, Y: AsViewMut<F::Out, D>>(
        self,
        axis: Axis,
        mut target: Y,
        _: Fits<R, Y::Shape>,
    ) -> Result<()> {
        let (dims, target) = (self.terms.locate()?.1.dims(), target.lend_mut());
        let (wanted, found) = (axis.split(dims).0, target.dims());
        if wanted != found {
            let text = "this reduction of a {}×{} matrix is {}×{}, but its destination is {}×{}";
            refuse!(ShapeMismatch, text, dims.0, dims.1, wanted.0, wanted.1, found.0, found.1);
        }
        // SAFETY: `locate` checked the tree, and the destination is a mutable borrow of that size.
        unsafe { self.run(target.device(), dims, axis, target.region()) }
    }

    /// The reduction of all elements, on the host.
    #[inline(always)]
    pub fn value(self) -> Result<F::Out> {
        let mut value = [F::Out::NIL];
        if const { D::HOST } {
            let (device, shape) = self.terms.locate()?;
            let target = Region::dense(value.as_mut_ptr(), (1, 1));
            // SAFETY: `locate` checked the tree, and a host takes any memory.
            unsafe { self.run(device, shape.dims(), Axis::All, target)? };
        } else {
            self.matrix::<Single>(Axis::All)?.copy_to_slice(&mut value)?;
        }
        Ok(value[0])
    }
}

impl<N: Node, F: Reduction<In = N::Elem, Out = u64>, D: Backend, S: Shape> Plan<N, F, D, S> {
    /// [`Self::value`] of an index, as a row and a column.
    #[inline(always)]
    pub fn place(self) -> Result<(usize, usize)> {
        let cols = self.terms.locate()?.1.dims().1;
        let index = self.value()? as usize;
        Ok((index / cols, index % cols))
    }
}
