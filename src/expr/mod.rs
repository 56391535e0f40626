//! Lazy expressions: how they are built, and how they are evaluated.

mod along;
mod assign;
mod choice;
mod closure;
#[cfg(feature = "cpu")]
mod convolve;
mod cross_entropy;
mod elementwise;
pub(crate) mod functions;
mod generate;
mod in_type;
mod nan;
mod operand;
mod per_row;
mod plan;
mod plans;
mod product;
#[cfg(feature = "cpu")]
mod quantize;
mod reduce;
mod scan;
#[cfg(feature = "cpu")]
mod sorting;
mod to_view;
mod together;
#[cfg(feature = "fft")]
mod transform;
mod triangle;
mod update_at;

pub use along::Along;
pub use elementwise::Elementwise;
pub use generate::{Random, arange, axis_index, col_index, linspace, row_index};
pub use operand::Operand;
pub(crate) use operand::for_each_array;
pub use per_row::PerRow;
pub use reduce::Reduce;
#[cfg(feature = "cpu")]
pub use sorting::{Quantiles, Selection};
#[cfg(feature = "cpu")]
pub(crate) use sorting::{bin_edges, bins_to_count};
pub use to_view::ToView;
pub(crate) use to_view::with_views;
pub use together::{Update2, Update3, Update4};
#[cfg(feature = "fft")]
pub use transform::Fourier;
pub use update_at::Sources;

use core::fmt;
use core::marker::PhantomData;

use crate::device::Backend;
use crate::device::call::Assign;
use crate::element::Kind;
use crate::error::{Result, or_panic, refuse, refused};
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::node::{Node, check_tree, for_each_source};
use crate::shape::{Shape, assert_convertible, check_conversion};

/// An element-wise computation that has not run yet. It borrows its operands, and is `Copy`.
///
/// It runs as one pass when it is assigned or given to [`eval`](Self::eval). Building it never
/// fails: a mismatch inside it is reported when it runs, before anything is written.
///
/// A function that returns one is a reusable transformation:
///
/// ```
/// use fusemat::prelude::*;
///
/// fn blend<'a, T: Float, D: Backend, S: Shape>(
///     a: &'a Matrix<T, D, S>,
///     w: &'a Matrix<T, D, S>,
/// ) -> Expr<impl Node<Elem = T> + 'a, D, S> {
///     (scalar(T::lit(1.0)) - w) * a
/// }
///
/// let (a, w) = (Matrix::new([[8.0f32, 4.0]]), Matrix::new([[0.25, 0.5]]));
/// assert_eq!((blend(&a, &w) + 1.0).eval()?, Matrix::new([[7.0, 3.0]]));
/// # Ok::<(), fusemat::Error>(())
/// ```
#[doc(alias = "adds", alias = "subs", alias = "muls", alias = "divs", alias = "Zip")]
#[must_use = "an expression does nothing until it is assigned or evaluated"]
pub struct Expr<N, D, S> {
    /// Each matrix that the tree reads is on a `D`, and has a size that fits `S`.
    pub(crate) node: N,
    place: PhantomData<fn() -> (D, S)>,
}

impl<N: Copy, D, S> Clone for Expr<N, D, S> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<N: Copy, D, S> Copy for Expr<N, D, S> {}

impl<N, D, S> fmt::Debug for Expr<N, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(core::any::type_name::<Self>())
    }
}

impl<N, D, S> Expr<N, D, S> {
    /// Callers build `node` only from operands of the same `D` and `S`.
    #[inline(always)]
    pub(crate) fn new(node: N) -> Self {
        Self { node, place: PhantomData }
    }
}

impl<N: Node, D: Backend, S: Shape> Expr<N, D, S> {
    /// Runs the expression into a new matrix, on the device of its first operand.
    ///
    /// # Errors
    /// Its operands do not agree, none of them is a matrix, or the result cannot be allocated.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eval(self) -> Result<Matrix<N::Elem, D, S>> {
        if const { Matrix::<N::Elem, D, S>::LARGE } {
            return self.eval_in_place();
        }
        let (device, shape) = match self.locate() {
            Ok(place) => place,
            Err(error) => return refused(error),
        };
        // SAFETY: the tree was checked, reads no destination, and fills a new matrix of its size.
        unsafe {
            Matrix::create(
                device,
                shape,
                #[inline(always)]
                |new| {
                    device.run(Assign::<_, S::Dynamic>::new(
                        &(self.node, ()),
                        &[Layout::dense(new, shape)],
                    ))
                },
            )
        }
    }

    /// `eval` on a device whose matrices are their elements, with no second copy of the result.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eval_in_place(&self) -> Result<Matrix<N::Elem, D, S>> {
        match self.locate() {
            Ok((device, shape)) => {
                // The loop borrows a copy of the tree, so that the optimiser sees through the
                // checks early.
                let pass = (self.node, ());
                // SAFETY: a `LARGE` matrix is `INLINE` and static. The tree was checked, reads no
                // destination, and fills the matrix.
                unsafe {
                    Matrix::create_in_place(
                        shape,
                        #[inline(always)]
                        |new| {
                            or_panic(device.run(Assign::<_, S::Dynamic>::new(
                                &pass,
                                &[Layout::dense(new, shape)],
                            )))
                        },
                    )
                }
            }
            Err(error) => refused(error),
        }
    }

    /// The shape of its result.
    ///
    /// # Errors
    /// Its operands do not agree, or none of them is a matrix.
    pub fn shape(&self) -> Result<S> {
        self.locate().map(|place| place.1)
    }

    /// Converts between static and dynamic shapes of the same size.
    ///
    /// # Errors
    /// The size differs, or the operands do not agree.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn with_shape<S2: Shape>(self, shape: S2) -> Result<Expr<N, D, S2>> {
        const { assert_convertible::<S, S2>() };
        if let Some(own) = self.node.check::<S>(None)? {
            check_conversion(own, shape)?;
        }
        Ok(Expr::new(self.node))
    }

    /// Checks an expression that has no destination, and finds its device and shape.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn locate(&self) -> Result<(&D, S)> {
        match check_tree(&self.node) {
            Ok(shape) => self.place(shape),
            Err(error) => Err(error),
        }
    }

    /// The device and shape of a checked expression.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn place(&self, shape: Option<S>) -> Result<(&D, S)> {
        let (Some(shape), Some(device)) = (shape, self.first_device()) else {
            refuse!(
                InvalidExpression,
                "an expression that reads no matrix has no device or shape; assign it to a matrix"
            );
        };
        // SAFETY: a checked tree that reads no destination borrows each device that it names.
        Ok((unsafe { &*device }, shape))
    }

    /// The device of the first source. The operands must agree.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn first_device(&self) -> Option<*const D> {
        let mut first = None;
        for_each_source(&(self.node, ()), |layout| first = first.or(Some(layout.slice)));
        let first = first?;
        Some(match first.kind {
            Kind::Position => first.base.cast_const().cast(),
            // SAFETY: the layout is on a `D`, and is borrowed while the expression lives.
            _ => unsafe { D::owner(&first) },
        })
    }
}
