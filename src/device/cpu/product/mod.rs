//! Matrix products of every type, with epilogues, and convolution and attention as products.

mod attention;
mod blocks;
mod convolution;
mod epilogue;
mod im2col;
mod left;
mod microkernels;
mod pack;
mod pairs;
pub(super) mod quantized;
mod small;
mod vector;

use core::marker::PhantomData;
use core::ops::Range;

use super::batch;
use super::kernel::RawView;
use super::workspace::Workspace;
use crate::device::call::Product;
use crate::device::panels;
use crate::element::op::Machine;
use crate::element::{Class, Number, cast, cast_on, one};
use crate::error::Result;
use crate::layout::{Batch, Layout2d};
use crate::simd::{self, Loop};
#[cfg(feature = "grad")]
pub(super) use attention::attention_gradient;
use blocks::{Operands, Plan, Types};
pub(super) use convolution::Convolution;
pub(super) use epilogue::{Epilogue, tile_slots};
pub(super) use im2col::convolve;
use microkernels::Coefficient;
use pack::Right;

/// # Safety
/// The product and the batch make a valid [`Matmul`](crate::device::call::Matmul) on `Cpu`.
#[inline]
pub(super) unsafe fn run<T: Number, U: Number>(
    product: &Product<T>,
    batch: &Batch<'_>,
) -> Result<()> {
    // SAFETY: the product is valid, and `Small` gets only an unpacked one whose factors both hold
    // `T`.
    unsafe {
        if T::KIND == U::KIND
            && product.b.kind == T::KIND
            && !product.packed
            && small::suits(product)
        {
            small::run(product, batch, simd::dispatch::<small::Small<T>>());
            return Ok(());
        }
        run_blocked::<T, U>(product, batch)
    }
}

/// # Safety
/// The product and the batch make a valid [`Matmul`](crate::device::call::Matmul) on `Cpu`.
#[inline(never)]
unsafe fn run_blocked<T: Number, U: Number>(first: &Product<T>, batch: &Batch<'_>) -> Result<()> {
    let Product { a, b, c, alpha, beta, packed } = *first;
    if batch.is_one()
        && let Some(height) = left::band_height(&a, &b)
    {
        // SAFETY: each band is a valid product, whose left factor has dense rows.
        return unsafe {
            left::in_bands(a, height, &|rows, a| {
                run_blocked::<T, U>(&Product { a, c: c.part(rows, 0..c.cols), ..*first }, batch)
            })
        };
    }
    // The microkernels scale only by real numbers.
    let is_direct = size_of::<T>() == panels::sum_size(T::KIND)
        && (T::KIND.class() != Class::Complex
            || [alpha, beta].map(|x| cast::<f64, T>(cast(x))) == [alpha, beta]);
    let factors = (Coefficient::of(alpha), (beta != T::NIL).then(|| Coefficient::of(beta)));
    let operands = |[c, a, b]: [Layout2d; 3]| Operands {
        a: RawView::of(&a),
        b: right(b, packed),
        c: is_direct.then(|| (RawView::of(&c), factors.0, factors.1)),
        finish: &|_, _, _| (),
    };
    let plan = Plan::new(Types::of::<T, U>(), &operands([c, a, b]), [c.rows, a.cols, c.cols]);
    let store = simd::dispatch::<Store<T>>();
    let multiply = |slice, work, workspace: &Workspace| {
        let slices = batch.slices(slice, [c, a, b]);
        // SAFETY: `sums` has a sum for each element of this part of `c`, and no other thread has
        // the part.
        let finish = |rows: Range<usize>, cols: Range<usize>, sums| unsafe {
            store(&(Product { c: slices[0].part(rows, cols), ..*first }, sums));
        };
        // SAFETY: the plan was made for slices of these sizes, and this call alone has this one.
        unsafe { plan.run(&Operands { finish: &finish, ..operands(slices) }, work, workspace) }
    };
    plan.with_workspace(&mut |workspace| {
        batch::share(batch.loops.count(), plan.work(), &|slice, work| {
            multiply(slice, work, workspace)
        });
    })
}

fn right(b: Layout2d, packed: bool) -> Right<'static> {
    match packed {
        _ if b.kind.is_quantized() => Right::Quantized(quantized::Weights::of(&b)),
        true => Right::Packed(b),
        false => Right::Strided(RawView::of(&b)),
    }
}

/// Reads a microkernel's sum of products of `T`, as the type that `T` is computed in.
///
/// # Safety
/// The address holds such a sum.
#[inline(always)]
unsafe fn read_sum<T: Number, M: Machine>(sum: *const u8) -> T::Working {
    // SAFETY: the address holds a sum, which is an `i32` for narrower integers and otherwise a
    // `T::Working`.
    unsafe {
        if const { size_of::<T::Working>() < 4 } {
            cast_on::<i32, _, M>(*sum.cast())
        } else {
            *sum.cast()
        }
    }
}

/// Scales the sums, converts them to `T`, and stores them in all of a product's `c`.
struct Store<T>(PhantomData<T>);

impl<T: Number> Loop for Store<T> {
    type Args = (Product<T>, RawView);

    /// # Safety
    /// There is a sum for each element of `c`, which is host memory that nothing else uses.
    #[inline(always)]
    unsafe fn run<M: Machine>(&(product, sums): &Self::Args) {
        let (Product { c, alpha, beta, .. }, size) = (product, panels::sum_size(T::KIND));
        let is_plain = alpha == one() && beta == T::NIL && c.col_stride == 1;
        for row in 0..c.rows {
            // SAFETY: each position is inside both `c` and the sums, and nothing else uses `c`.
            unsafe {
                if is_plain && sums.has_dense_rows() {
                    let (from, to) = (sums.address(row, 0), c.element::<T>(row, 0));
                    for col in 0..c.cols {
                        to.add(col)
                            .write(cast_on::<_, T, M>(read_sum::<T, M>(from.add(col * size))));
                    }
                } else {
                    for col in 0..c.cols {
                        product.store(row, col, read_sum::<T, M>(sums.address(row, col)));
                    }
                }
            }
        }
    }
}
