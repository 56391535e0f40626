//! Matrix products.

use crate::device::{Backend, Product};
use crate::element::{Number, one};
use crate::error::{Result, refuse};
use crate::matrix::{AsView, AsViewMut, Matrix, View, ViewMut};
use crate::node::Scalar;
use crate::region::Region;
use crate::shape::{Const, Shape, may_agree, sealed};

/// The size of a product, if its factors have one.
#[inline(always)]
fn product_dims<A: Shape, B: Shape>(a: Region, b: Region) -> Result<(usize, usize)> {
    const {
        assert!(
            may_agree::<(A::Cols, Const<1>), (B::Rows, Const<1>)>(None),
            "matmul needs as many columns on the left as rows on the right"
        );
    };
    if a.cols != b.rows {
        let text = "cannot take the matrix product of a {}×{} matrix and a {}×{} matrix: {} columns meet {} rows";
        refuse!(ShapeMismatch, text, a.rows, a.cols, b.rows, b.cols, a.cols, b.rows);
    }
    Ok((a.rows, b.cols))
}

/// # Safety
/// As for `Primitives::matmul`, except that any size may be 0.
#[inline(always)]
unsafe fn run<T: Number, D: Backend>(device: &D, product: Product<T>) -> Result<()> {
    let Product { a, c, alpha, beta, .. } = product;
    // SAFETY: the caller's promise; `c` is read only if `beta` says that it has values.
    unsafe {
        match (c.is_empty(), a.cols == 0 || alpha == T::NIL, beta == T::NIL) {
            (true, ..) => Ok(()),
            (_, true, true) => device.run_pass(&(Scalar(T::NIL), ()), &[c]),
            (_, true, false) => ViewMut::<T, D>::new(c).try_mul_assign(beta).map(drop),
            _ => device.matmul(&product),
        }
    }
}

macro_rules! factors {
    ($($type:ty),*) => {$(
        impl<T: Number, D: Backend, S: Shape> $type {
            /// The matrix product. Transposed and pitched views are read where they lie.
            ///
            /// Integers wrap, and half floats accumulate in `f32`. Static inner dimensions that
            /// differ do not compile.
            ///
            /// ```
            /// # use fusemat::prelude::*;
            /// let x = Matrix::new([[1.0f32, 2.0, 3.0], [0.0, 1.0, 0.0]]);
            /// assert_eq!(x.matmul(x.t())?, Matrix::new([[14.0, 2.0], [2.0, 1.0]]));
            /// # Ok::<(), fusemat::Error>(())
            /// ```
            ///
            /// # Errors
            /// The inner dimensions differ, or the result cannot be allocated.
            #[inline(always)]
            pub fn matmul<B: AsView<T, D>>(&self, other: B) -> Result<Matrix<T, D, (S::Rows, <B::Shape as Shape>::Cols)>> {
                let (a, b, device) = (self.as_view().region(), other.lend().region(), self.device());
                let shape = sealed::Shape::of_dims(product_dims::<S, B::Shape>(a, b)?);
                // SAFETY: the sizes agree, and with a `beta` of 0 the product fills the new matrix.
                unsafe { Matrix::create(device, shape, #[inline(always)] |c| run(device, Product { a, b, c, alpha: one(), beta: T::NIL })) }
            }

            /// Writes [`matmul`](Self::matmul) into an existing matrix or view.
            ///
            /// # Errors
            /// The sizes do not agree. Nothing is written then.
            #[inline(always)]
            pub fn matmul_into(&self, other: impl AsView<T, D>, mut target: impl AsViewMut<T, D>) -> Result<()> {
                target.lend_mut().gemm(one(), self.as_view(), other, T::NIL)
            }
        }
    )*};
}
factors!(Matrix<T, D, S>, View<'_, T, D, S>, ViewMut<'_, T, D, S>);

macro_rules! destinations {
    ($($type:ty),*) => {$(
        impl<T: Number, D: Backend, S: Shape> $type {
            /// `self = alpha * a·b + beta * self`. As in BLAS, what is multiplied by a factor of
            /// 0 is not read, so it may be NaN.
            ///
            /// # Errors
            /// The sizes do not agree. Nothing is written then.
            #[doc(alias = "general_mat_mul", alias = "addmm")]
            #[inline(always)]
            pub fn gemm<A: AsView<T, D>, B: AsView<T, D>>(&mut self, alpha: T, a: A, b: B, beta: T) -> Result<()> {
                const {
                    assert!(
                        may_agree::<S, (<A::Shape as Shape>::Rows, <B::Shape as Shape>::Cols)>(None),
                        "the destination has another static size than the product"
                    );
                };
                let target = self.as_view_mut();
                let (a, b, c) = (a.lend().region(), b.lend().region(), target.region());
                let (rows, cols) = product_dims::<A::Shape, B::Shape>(a, b)?;
                if (rows, cols) != c.dims() {
                    refuse!(ShapeMismatch, "cannot write a {}×{} product into a {}×{} matrix", rows, cols, c.rows, c.cols);
                }
                // SAFETY: the sizes agree, and we are borrowed mutably, so we overlap no factor.
                unsafe { run(target.device(), Product { a, b, c, alpha, beta }) }
            }
        }
    )*};
}
destinations!(Matrix<T, D, S>, ViewMut<'_, T, D, S>);
