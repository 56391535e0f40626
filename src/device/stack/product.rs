//! Products as plain loops, which static sizes unroll.

use crate::device::Product;
use crate::element::{Number, Repr, cast, combine, ops};

/// # Safety
/// As for `Primitives::matmul`.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn matmul<T: Number>(product: &Product<T>) {
    let Product { a, b, c, .. } = product;
    for row in 0..c.rows {
        for col in 0..c.cols {
            // Adding to -0.0 changes nothing, not even the sign of a zero.
            let mut sum = combine::<ops::Neg, T::Wide>(Repr::NIL, Repr::NIL);
            // SAFETY: each position is inside its region, and `c` is ours alone.
            unsafe {
                for k in 0..a.cols {
                    let (left, right) = (*a.element::<T>(row, k), *b.element::<T>(k, col));
                    let term = combine::<ops::Mul, T::Wide>(cast(left), cast(right));
                    sum = combine::<ops::Add, _>(sum, term);
                }
                product.store(row, col, sum);
            }
        }
    }
}
