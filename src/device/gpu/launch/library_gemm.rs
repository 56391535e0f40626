//! Matrix products by the driver's library, which is cuBLAS.

use std::vec;

use super::operands::{Operands, grid};
use super::{dequantize, gemm, map, product};
use crate::device::call::{Dequantize, Product};
use crate::device::gpu::buffer::{Buffer, block_of, uses};
use crate::device::gpu::driver::{Gemm, GemmScratch};
use crate::device::gpu::print::Source;
use crate::device::gpu::runtime::{Block, Queue, Use};
use crate::device::quantized;
use crate::device::traversal::Strided;
use crate::element::Kind;
use crate::error::Result;
use crate::ir::{Graph, Structure, Value};
use crate::layout::{Batch, Layout, Layout2d};

/// About how many bytes of a narrow right factor are widened at a time. They stay in a GPU's cache until they are used.
const PANEL_BYTES: usize = 16 << 20;

/// # Safety
/// The matrices lie in live buffers, and are not empty.
unsafe fn describe(product: &Product<Value>, batch: &Batch<'_>) -> Gemm {
    let stride = |matrix: usize| {
        batch.loops.iter().fold(0, |bits, axis| bits | batch.operands[matrix][axis.slot])
    };
    Gemm {
        // SAFETY: each matrix lies in a live buffer, and is not empty.
        matrices: [product.c, product.a, product.b]
            .map(|matrix| (unsafe { block_of(&matrix) }.memory.handle, matrix)),
        count: batch.loops.count(),
        strides: [0, 1, 2].map(stride),
        is_even: batch.loops.len() <= 1,
        alpha: product.alpha,
        beta: product.beta,
    }
}

/// A dense matrix like `b` but for its type and its memory, which are those of `other`.
fn widened(b: Layout2d, other: Layout2d) -> Layout2d {
    let (row_stride, col_stride) =
        if b.reads_down() { (1, b.rows as isize) } else { (b.cols as isize, 1) };
    Layout2d { rows: b.rows, cols: b.cols, row_stride, col_stride, offset: 0, ..other }
}

/// Whether [`try_run`] would take the product of two factors into a dense matrix.
///
/// # Safety
/// The factors lie in live buffers, and are not empty.
pub unsafe fn takes(queue: &Queue, a: Layout2d, b: Layout2d) -> Result<bool> {
    if b.kind.is_quantized() && a.kind != Kind::F32 {
        // A panel of half floats would round the weights.
        return Ok(false);
    }
    let c = Layout2d { cols: b.cols, row_stride: b.cols as isize, col_stride: 1, offset: 0, ..a };
    let product = Product::untyped([c, a, if b.kind == a.kind { b } else { widened(b, a) }]);
    // SAFETY: all three name the factors' buffers.
    let call = unsafe { describe(&product, &Batch::ONE) };
    Ok(queue.retrying_out_of_memory(|| queue.driver().prepare_gemm(&call))?.is_some())
}

/// Launches a product if the library takes it, and says whether it did.
pub unsafe fn try_run(queue: &Queue, product: &Product<Value>, batch: &Batch<'_>) -> Result<bool> {
    let Product { a, b, c, .. } = *product;
    // SAFETY: the product is valid, and the scratch memory is what the library asks for.
    unsafe {
        if b.kind != a.kind {
            let is_worth = a.rows > gemm::FEW_ROWS && batch.is_one() && takes(queue, a, b)?;
            return if is_worth { in_panels(queue, product).map(|()| true) } else { Ok(false) };
        }
        let call = describe(product, batch);
        let Some(needs) = queue.retrying_out_of_memory(|| queue.driver().prepare_gemm(&call))?
        else {
            return Ok(false);
        };
        let (workspace, matrices) = (queue.workspace(needs.workspace)?, [c, a, b]);
        let pointers =
            needs.pointers.then(|| list_pointers(queue, &matrices, batch)).transpose()?;
        let scratch =
            GemmScratch { workspace, pointers: pointers.as_ref().map(|block| block.memory.handle) };
        let reads_pointers = pointers.iter().map(|block| Use { block, writes: false });
        let is_taken = queue.submit(uses(&matrices, 1).chain(reads_pointers), || {
            queue.driver().gemm(queue.handle(), scratch, &call)
        });
        pointers.into_iter().for_each(|block| queue.recycle(block));
        is_taken.inspect(|&is_taken| queue.count_library_launches(is_taken.into()))
    }
}

/// Multiplies by a right factor of a narrower type, which is widened some columns at a time.
unsafe fn in_panels(queue: &Queue, &product: &Product<Value>) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let width = (PANEL_BYTES / (b.rows * a.kind.size())).next_multiple_of(128).max(128).min(b.cols);
    let panel = Buffer::new(queue, a.kind, (b.rows, width))?;
    (0..b.cols).step_by(width).try_for_each(|first| {
        let cols = first..b.cols.min(first + width);
        let (c, is_quantized) = (c.part(0..c.rows, cols.clone()), b.kind.is_quantized());
        let b = if is_quantized { quantized::columns(b, cols) } else { b.part(0..b.rows, cols) };
        let wide = widened(b, panel.layout2d(a.kind, b.dims()));
        // SAFETY: the panel has room for these columns, and is filled before the product reads it.
        unsafe {
            if is_quantized {
                let work = Dequantize { factor: b, indices: None, target: wide.transposed() };
                dequantize::run(queue, &work)?;
            } else {
                Graph::with(Layout::flat(b).sizes(), &[Layout::flat(wide)], |graph| {
                    let narrow = graph.load(&Layout::flat(b));
                    let value = graph.cast(narrow, a.kind);
                    graph.structure.outputs.push(value);
                    map::run(queue, graph)
                })?;
            }
            product::matmul(queue, &Product { b: wide, c, ..product }, &Batch::ONE)
        }
    })
}

/// Memory that will hold the addresses of each `c`, then each `a`, then each `b`. A kernel writes them, since a copy
/// from the host would need pinned memory that outlasts it, or a wait.
unsafe fn list_pointers(
    queue: &Queue,
    matrices: &[Layout2d; 3],
    batch: &Batch<'_>,
) -> Result<Block> {
    let (count, kind) = (batch.loops.count(), matrices[0].kind);
    let block = queue.allocate(count.saturating_mul(3 * size_of::<u64>()))?;
    Operands::of_batch(matrices, batch, |operands| {
        let signature = operands.signature(queue, count);
        let kernel = queue.kernel(&("gemm pointers", kind, signature), || {
            let mut source = Source::new(queue.driver());
            source.operands(
                &Structure { operands: vec![kind; 3], ..Structure::default() },
                1,
                &signature,
                "",
            );
            source.finish(include_str!("../kernels/gemm_pointers.c"))
        })?;
        let group = kernel.group_size.min(128);
        // SAFETY: the kernel was printed for this signature, and writes only three addresses for each product.
        unsafe {
            operands.bind(queue, &signature, (&[], &[]), 2)?;
            operands.launch(
                queue,
                &kernel,
                (grid(count.div_ceil(group), group), 1),
                &[count],
                &[Use { block: &block, writes: true }],
            )
        }
    })?;
    // Like the library's own helper kernels, it is a part of the product's one launch.
    queue.uncount_launch();
    Ok(block)
}
