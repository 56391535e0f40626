//! How a reduction is put together, checked and run.

use super::Expr;
use crate::device::Backend;
use crate::element::op::{Op, Predicate};
use crate::element::{Element, Kind, Number, Repr, ops};
use crate::error::{Result, refuse};
use crate::matrix::{AsViewMut, Matrix};
use crate::node::{Axis, Binary, Cast, Finish, Fold, Locate, Monoid, Node, Scalar, Unary};
use crate::region::Region;
use crate::shape::{Const, Shape, may_agree};

/// A reduction that is ready to run.
pub(super) struct Plan<N, F> {
    pub(super) node: N,
    pub(super) fold: F,
    /// The fewest elements that have a result, and the error for fewer.
    pub(super) needs: (usize, &'static str),
}

impl<N: Node, F: Fold<In = N::Elem>> Plan<N, F> {
    /// # Safety
    /// The node was checked, has that size and reads only matrices on a `D`. `target` is on a `D`
    /// too, holds `F::Out`, has the size of the result and is not used by anything else.
    #[inline(always)]
    unsafe fn run<D: Backend>(
        &self,
        device: &D,
        dims: (usize, usize),
        axis: Axis,
        target: Region,
    ) -> Result<()> {
        let count = axis.split(dims).1;
        // SAFETY: the caller's promise; a scalar fits any destination.
        unsafe {
            if target.is_empty() {
                Ok(())
            } else if count < self.needs.0 {
                refuse!(Empty, self.needs.1, dims.0, dims.1, self.needs.0)
            } else if count == 0 {
                device.run_pass(&(Scalar(self.fold.finish(self.fold.nothing(), 0)), ()), &[target])
            } else {
                device.reduce(&self.node, dims, &self.fold, axis, target)
            }
        }
    }

    /// The plan's node is `source`'s with operations around it, here and in the other methods.
    #[inline(always)]
    pub(super) fn matrix<M: Node, D: Backend, S: Shape, R: Shape>(
        self,
        source: &Expr<M, D, S>,
        axis: Axis,
    ) -> Result<Matrix<F::Out, D, R>> {
        let (device, shape) = source.locate()?;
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
    pub(super) fn write<M: Node, D: Backend, S: Shape, R: Shape, X: AsViewMut<F::Out, D>>(
        self,
        source: &Expr<M, D, S>,
        axis: Axis,
        mut target: X,
    ) -> Result<()> {
        const {
            assert!(
                may_agree::<R, X::Shape>(None),
                "the destination has another static size than the reduction's result"
            )
        };
        let (dims, target) = (source.locate()?.1.dims(), target.lend_mut());
        let (wanted, found) = (axis.split(dims).0, target.dims());
        if wanted != found {
            let text = "this reduction of a {}×{} matrix is {}×{}, but its destination is {}×{}";
            refuse!(ShapeMismatch, text, dims.0, dims.1, wanted.0, wanted.1, found.0, found.1);
        }
        // SAFETY: `locate` checked the tree, and the destination is a mutable borrow of that size.
        unsafe { self.run(target.device(), dims, axis, target.region()) }
    }

    #[inline(always)]
    pub(super) fn value<M: Node, D: Backend, S: Shape>(
        self,
        source: &Expr<M, D, S>,
    ) -> Result<F::Out> {
        let mut value = [F::Out::NIL];
        if const { D::HOST } {
            let (device, shape) = source.locate()?;
            // SAFETY: `locate` checked the tree, and a host takes any memory.
            unsafe {
                self.run(
                    device,
                    shape.dims(),
                    Axis::All,
                    Region::dense(value.as_mut_ptr(), (1, 1)),
                )?
            };
        } else {
            self.matrix::<M, D, S, Single>(source, Axis::All)?.copy_to_slice(&mut value)?;
        }
        Ok(value[0])
    }
}

pub(super) type Single = (Const<1>, Const<1>);
pub(super) type Wide<T> = <T as Repr>::Wide;
pub(super) type Part<T> = <T as Number>::Real;

/// Combines by `O` in the type that `Out` is computed in.
#[inline(always)]
#[expect(clippy::type_complexity, reason = "the type spells out the plan")]
pub(super) fn monoid<O: Op, Out: Element, N: Node>(
    node: N,
    start: f32,
    finish: Finish,
    needs: (usize, &'static str),
) -> Plan<Cast<Wide<Out>, N>, Monoid<O, Wide<Out>, Out>> {
    Plan { node: Cast::new(node), fold: Monoid::new(start, finish), needs }
}

/// The magnitudes `O` of a node's elements, in the type that they are computed in.
#[inline(always)]
pub(super) fn measured<O: Op, N: Node>(node: N) -> Unary<O, Cast<Wide<N::Elem>, N>> {
    Unary::new(Cast::new(node))
}

pub(super) const ANY_COUNT: (usize, &str) = (0, "");

/// A number that casts to the least value of `T`.
pub(super) const fn lowest<T: Element>() -> f32 {
    if matches!(T::KIND, Kind::Bool) { 0.0 } else { f32::NEG_INFINITY }
}

#[inline(always)]
#[expect(clippy::type_complexity, reason = "the type spells out the plan")]
pub(super) fn locate<P: Predicate, N: Node>(
    node: N,
    worst: f32,
) -> Plan<Cast<Wide<N::Elem>, N>, Locate<P, Wide<N::Elem>>> {
    let needs = (
        1,
        "cannot find the place of an extreme in a {}×{} matrix: there are no elements to compare",
    );
    Plan { node: Cast::new(node), fold: Locate::new(worst), needs }
}

/// The products of two nodes, in the type that their sum is computed in.
#[inline(always)]
pub(super) fn products<A: Node, B: Node<Elem = A::Elem>, D, S>(
    a: A,
    b: B,
) -> Expr<impl Node<Elem = Wide<<A::Elem as Element>::Total>>, D, S> {
    Expr::new(Binary::<ops::Mul, _, _>::new(Cast::new(a), Cast::new(b)))
}
