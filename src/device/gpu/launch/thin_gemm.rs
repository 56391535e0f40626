//! Generated products whose result has too few tiles to fill a GPU.
//!
//! A product with a few columns is transposed, so that `gemv.c` takes it. A deep product is split
//! along its depth (split-K): the parts are a batch of products, whose sums are then added up.

use super::gemm::{self, FEW_ROWS};
use super::geometry::Windows;
use super::map;
use super::operands::GROUPS;
use crate::device::call::Product;
use crate::device::gpu::runtime::Queue;
use crate::device::schedule::Kernels;
use crate::error::Result;
use crate::ir::{Graph, Operation, Value};
use crate::layout::{Axes, Batch, Layout, Layout2d, Loops};

/// The fewest parts that are worth the launches of a split.
const FEWEST_PARTS: usize = 8;

/// Where a depth can be cut: after each `terms` terms, which are `stride` apart in the right factor.
pub struct Cuts {
    pub terms: usize,
    pub stride: isize,
}

fn has_few_columns(queue: &Queue, a: Layout2d, b: Layout2d) -> bool {
    // `gemv.c` shares the depth between 32 work-items, so it gains nothing on a shallow product.
    !queue.is_cpu() && b.cols <= FEW_ROWS && a.rows > FEW_ROWS && a.cols >= 128 && a.kind == b.kind
}

/// The depth of each part, if the product is worth splitting.
fn part_depth(queue: &Queue, a: Layout2d, b: Layout2d) -> Option<usize> {
    let (groups, shallowest) = match a.rows {
        ..=FEW_ROWS => (b.cols.div_ceil(8), 8192),
        _ => (a.rows.div_ceil(64) * b.cols.div_ceil(64), 256),
    };
    let parts = (GROUPS / groups).min(a.cols / shallowest);
    (!queue.is_cpu() && parts >= FEWEST_PARTS && !b.kind.is_quantized()).then(|| a.cols / parts)
}

/// Whether [`run`] gains enough on these factors to be worth a launch of its own for an epilogue.
pub fn suits(queue: &Queue, a: Layout2d, b: Layout2d) -> bool {
    has_few_columns(queue, a, b) || part_depth(queue, a, b).is_some()
}

/// Runs any product with generated kernels.
pub unsafe fn run(queue: &Queue, product: &Product<Value>, batch: &Batch<'_>) -> Result<()> {
    let Product { a, b, c, .. } = *product;
    // SAFETY: cᵀ = bᵀ·aᵀ is the same product, and the cuts follow the rows of its right factor.
    unsafe {
        if has_few_columns(queue, a, b) {
            let [c, a, b] = [c, b, a].map(Layout2d::transposed);
            let operands = [0, 2, 1].map(|n| batch.operands.get(n).copied().unwrap_or_default());
            let batch = Batch { loops: batch.loops, operands: &operands };
            return run(queue, &Product { a, b, c, ..*product }, &batch);
        }
        // Parts that start at a multiple of 16 keep the alignment of their vectors.
        let cuts = Cuts { terms: 16, stride: b.row_stride.wrapping_mul(16) };
        in_parts(queue, product, batch, Windows::NONE, cuts)
    }
}

/// [`gemm::scaled`], split at some of those cuts if that is worth it.
pub unsafe fn in_parts(
    queue: &Queue,
    product: &Product<Value>,
    batch: &Batch<'_>,
    windows: Windows<'_>,
    cuts: Cuts,
) -> Result<()> {
    let Product { a, b, c, .. } = *product;
    let Some(depth) = part_depth(queue, a, b).filter(|_| batch.is_one()) else {
        // SAFETY: the product is valid.
        return unsafe { gemm::scaled(queue, product, batch, windows) };
    };
    let (depth, wide) = (depth.next_multiple_of(cuts.terms), c.kind.wide());
    let (whole, rest) = (a.cols / depth, a.cols % depth);
    let (parts, right_stride) =
        (a.cols.div_ceil(depth), (depth / cuts.terms) as isize * cuts.stride);
    // The sums of each part are one row here. The element after them is a 1.
    queue.with_temporary(wide, (1, parts * c.len() + 1), &mut |memory| {
        let matrix = |rows, cols, row_stride: usize| Layout2d {
            rows,
            cols,
            row_stride: row_stride as isize,
            ..memory
        };
        let strides = [c.len() as isize, depth as isize * a.col_stride, right_stride];
        // The whole parts are one batch, and a shorter last part is another.
        for (first, count, len) in [(0, whole, depth), (whole, 1, rest)] {
            if count * len > 0 {
                let mut matrices = [
                    matrix(c.rows, c.cols, c.cols),
                    Layout2d { cols: len, ..a },
                    Layout2d { rows: len, ..b },
                ];
                for (matrix, stride) in matrices.iter_mut().zip(strides) {
                    *matrix = matrix.shifted(first as isize * stride);
                }
                // SAFETY: these parts lie inside the factors, and the memory has room for their sums.
                unsafe { batched(queue, &Product::untyped(matrices), (count, strides), windows)? };
            }
        }

        // Each row of `c` is a row of ones times that row of each part.
        let one = matrix(1, 1, 1).shifted((parts * c.len()) as isize);
        let total = Product {
            a: Layout2d { cols: parts, col_stride: 0, ..one },
            b: matrix(parts, c.cols, c.len()),
            c: Layout2d { rows: 1, ..c },
            ..*product
        };
        // SAFETY: the 1 and the sums lie in the memory, and are written before this product reads them.
        unsafe {
            Graph::with(Layout::flat(one).sizes(), &[Layout::flat(one)], |graph| {
                let value = graph.push(Operation::Constant(Value::one(wide)), wide);
                graph.structure.outputs.push(value);
                map::run(queue, graph)
            })?;
            batched(queue, &total, (c.rows, [c.row_stride, 0, c.cols as isize]), Windows::NONE)
        }
    })
}

/// [`gemm::scaled`] for that many products, given the strides of `c`, `a` and `b` between them.
unsafe fn batched(
    queue: &Queue,
    product: &Product<Value>,
    (count, strides): (usize, [isize; 3]),
    windows: Windows<'_>,
) -> Result<()> {
    let operands = strides.map(|stride| [0, 0, 0, 0, 0, stride]);
    let loops = Loops::in_order([1, 1, 1, 1, 1, count], Axes::ALL, &operands);
    // SAFETY: each product of the batch is valid.
    unsafe { gemm::scaled(queue, product, &Batch { loops, operands: &operands }, windows) }
}
