//! Matrix products: the gemm crate for the types that it has, and a plain loop for the rest.

use core::marker::PhantomData;
use core::ops::Range;

use super::simd::{self, Compiled, Loop};
use super::small_product::{self, Small};
use super::walk::pieces;
use super::{planes, threads};
use crate::device::Product;
use crate::element::op::Machine;
use crate::element::{Element, Kind, Number, Repr, cast, combine, ops};
use crate::error::{Result, refuse};
use crate::volume::Batch;

/// The most rows and columns of the result in one call, which bounds its working memory.
const BLOCK: usize = 2048;

/// The most rows or columns that a thread takes at a time.
const PART: usize = 256;

/// # Safety
/// As for `Primitives::matmul`.
pub(super) unsafe fn run<T: Number>(product: &Product<T>, batch: &Batch<'_>) -> Result<()> {
    let Product { a, b, c, .. } = *product;
    let work = c.len().saturating_mul(a.cols).saturating_mul(size_of::<T>()) / 4 * 3;
    if small_product::suits(product) {
        // SAFETY: the caller's promise.
        unsafe { small_product::run(product, batch, simd::dispatch::<Small<T>>()) };
        return Ok(());
    }
    let threads = threads::count_for(work.saturating_mul(batch.loops.count()));
    let multiply: Compiled<Product<T>> = if const {
        matches!(T::KIND, Kind::F32 | Kind::F64 | Kind::C32 | Kind::C64)
    } {
        check_room(
            threads * (c.rows.min(BLOCK) + c.cols.min(BLOCK)) * a.cols.min(1024) * size_of::<T>(),
            c.dims(),
        )?;
        tuned
    } else {
        simd::dispatch::<Plain<T>>()
    };
    planes::share(batch.loops.count(), work, &|plane, work| {
        let [c, a, b] = batch.planes(plane, [c, a, b]);
        // SAFETY: the caller's promise covers each plane, and no other thread has it.
        unsafe { run_plane(&Product { a, b, c, ..*product }, work, multiply) }
    });
    Ok(())
}

/// # Safety
/// As for `Primitives::matmul`, of one plane.
unsafe fn run_plane<T: Number>(product: &Product<T>, work: usize, multiply: Compiled<Product<T>>) {
    let (Product { a, b, c, .. }, threads) = (*product, threads::count_for(work));
    let run_block = |rows: Range<usize>, cols: Range<usize>| {
        let part = Product {
            a: a.part(rows.clone(), 0..a.cols),
            b: b.part(0..b.rows, cols.clone()),
            c: c.part(rows, cols),
            ..*product
        };
        // SAFETY: a part of a product is a product, and parts of `c` are disjoint.
        unsafe { multiply(&part) }
    };
    let run_part = |rows: Range<usize>, cols: Range<usize>| {
        for rows in pieces(rows, BLOCK) {
            pieces(cols.clone(), BLOCK).for_each(|cols| run_block(rows.clone(), cols));
        }
    };
    // Each part packs the whole of one factor again, so parts are large, but not so few that a
    // slow thread keeps the others waiting for long.
    let grain = |len: usize| len.div_ceil(threads).next_multiple_of(16).min(PART);
    if c.rows >= c.cols {
        threads::share(c.rows, grain(c.rows), work, &|rows| run_part(rows, 0..c.cols));
    } else {
        threads::share(c.cols, grain(c.cols), work, &|cols| run_part(0..c.rows, cols));
    }
}

/// The gemm crate aborts if it cannot allocate its packed factors, so this tries first.
fn check_room(bytes: usize, (rows, cols): (usize, usize)) -> Result<()> {
    let mut trial = std::vec::Vec::<u8>::new();
    if bytes >= 1 << 20 && trial.try_reserve_exact(bytes).is_err() {
        refuse!(
            OutOfMemory,
            "cannot allocate {} bytes of working memory for a {}×{} product",
            bytes,
            rows,
            cols
        );
    }
    // The optimiser may take an unused allocation to succeed.
    core::hint::black_box(&trial);
    Ok(())
}

/// # Safety
/// As for [`run`], and `T` is `f32`, `f64` or complex.
unsafe fn tuned<T: Element>(product: &Product<T>) {
    let Product { a, b, c, alpha, beta } = *product;
    let at = |region: crate::region::Region| region.address(0, 0).cast::<T>();
    // SAFETY: the caller's promise; gemm's complex types are num-complex's. It takes each column
    // stride before the row stride, and calls the factor of the old `c` alpha.
    unsafe {
        gemm::gemm(
            c.rows,
            c.cols,
            a.cols,
            at(c),
            c.col_stride,
            c.row_stride,
            beta != T::NIL,
            at(a),
            a.col_stride,
            a.row_stride,
            at(b),
            b.col_stride,
            b.row_stride,
            beta,
            alpha,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

/// Sums a few rows of the result at a time, from a dense copy of a block of the right factor.
struct Plain<T>(PhantomData<T>);

impl<T: Number> Loop for Plain<T> {
    type Args = Product<T>;

    #[inline(always)]
    unsafe fn run<M: Machine>(product: &Product<T>) {
        const SIDE: usize = 32;
        let Product { a, b, c, .. } = *product;
        let blocks = |len: usize| pieces(0..len, SIDE);
        let mut right = [[T::Wide::NIL; SIDE]; SIDE];
        for (rows, cols) in
            blocks(c.rows).flat_map(|rows| blocks(c.cols).map(move |cols| (rows.clone(), cols)))
        {
            let mut sums = [[T::Wide::NIL; SIDE]; SIDE];
            // SAFETY: each position is inside its region, and `c` is ours alone.
            unsafe {
                for inner in blocks(a.cols) {
                    for (copy, k) in right.iter_mut().zip(inner.clone()) {
                        for (copy, col) in copy.iter_mut().zip(cols.clone()) {
                            *copy = cast(*b.element::<T>(k, col));
                        }
                    }
                    for (sums, row) in sums.iter_mut().zip(rows.clone()) {
                        for (right, k) in right.iter().zip(inner.clone()) {
                            let left = cast(*a.element::<T>(row, k));
                            for (sum, &right) in sums.iter_mut().zip(right) {
                                *sum = combine::<ops::Add, _>(
                                    *sum,
                                    combine::<ops::Mul, T::Wide>(left, right),
                                );
                            }
                        }
                    }
                }
                for (sums, row) in sums.iter().zip(rows) {
                    sums.iter()
                        .zip(cols.clone())
                        .for_each(|(&sum, col)| product.store(row, col, sum));
                }
            }
        }
    }
}
