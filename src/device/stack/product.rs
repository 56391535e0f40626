//! Products as plain loops, which static sizes unroll.

use crate::device::Product;
use crate::element::{Number, cast, combine, ops};

/// # Safety
/// As for `Primitives::matmul`.
#[inline(always)]
pub unsafe fn matmul<T: Number>(product: &Product<T>) {
    let Product { a, b, c, .. } = *product;
    for row in 0..c.rows {
        for col in 0..c.cols {
            // SAFETY: each position is inside its region, and `c` is ours alone.
            unsafe {
                let term = |k| {
                    combine::<ops::Mul, T::Wide>(
                        cast(*a.element::<T>(row, k)),
                        cast(*b.element::<T>(k, col)),
                    )
                };
                let mut sum = term(0);
                for k in 1..a.cols {
                    sum = combine::<ops::Add, _>(sum, term(k));
                }
                product.store(row, col, sum);
            }
        }
    }
}
