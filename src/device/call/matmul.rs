//! Matrix products.

use core::marker::PhantomData;

use super::Primitive;
use crate::element::{Number, one};
use crate::layout::{Batch, Layout2d};
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
use {
    super::{Call, Consumer},
    crate::element::cast,
    crate::error::Result,
    crate::ir::Value,
};

/// `c = alpha * a·b + beta * c`, where a `beta` of 0 means that `c` is not read.
#[derive(Clone, Copy, Debug)]
pub struct Product<T> {
    pub a: Layout2d,
    pub b: Layout2d,
    pub c: Layout2d,
    pub alpha: T,
    pub beta: T,
    /// Whether `b` lies in [`panels`](crate::device::panels).
    #[cfg_attr(not(feature = "cpu"), allow(dead_code, reason = "only `Cpu` has panels"))]
    pub packed: bool,
}

impl<T: Number> Product<T> {
    /// `c = a·b`.
    #[inline(always)]
    pub fn of([c, a, b]: [Layout2d; 3]) -> Self {
        Self { a, b, c, alpha: one(), beta: T::NIL, packed: false }
    }
}

#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
impl Product<Value> {
    /// `c = a·b`, for the type of `c`.
    pub fn untyped([c, a, b]: [Layout2d; 3]) -> Self {
        Self { a, b, c, alpha: Value::one(c.kind.wide()), beta: Value::default(), packed: false }
    }
}

/// A product in each slice of a batch, which has the strides of `c`, `a` and `b`.
///
/// The matrices have sizes that agree, and are not empty. `a` and `c` hold `T`, and `b` holds `U`, which
/// [`Multiplies`](crate::Multiplies) it. `c` holds values unless `beta` is 0. If `T` is computed in
/// `f32` and the batch is one slice, `b` may instead be quantised, whatever `U` is.
pub struct Matmul<'a, T, U> {
    pub product: &'a Product<T>,
    #[cfg_attr(
        not(feature = "cpu"),
        allow(dead_code, reason = "`Stack` takes one slice at a time")
    )]
    pub batch: &'a Batch<'a>,
    right: PhantomData<U>,
}

impl<'a, T: Number, U: Number> Matmul<'a, T, U> {
    #[inline(always)]
    pub fn new(product: &'a Product<T>, batch: &'a Batch<'a>) -> Self {
        Self { product, batch, right: PhantomData }
    }
}

impl<T: Number, U: Number> Primitive for Matmul<'_, T, U> {
    #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
    unsafe fn lower<C: Consumer>(self, consumer: C) -> Result<()> {
        let mut own @ Product { a, b, c, alpha, beta, packed } = *self.product;
        // Either zero must become the one whose bits are all 0.
        let [alpha, beta] = [alpha, if beta == T::NIL { T::NIL } else { beta }]
            .map(|factor| Value::of(cast::<T, T::Working>(factor)));
        // SAFETY: the three matrices are on the consumer's device.
        unsafe {
            [&mut own.a, &mut own.b, &mut own.c].into_iter().for_each(|matrix| C::redirect(matrix));
            consumer.take(
                Call::Matmul(Product { a, b, c, alpha, beta, packed }, *self.batch),
                Matmul::<T, U>::new(&own, self.batch),
            )
        }
    }
}
