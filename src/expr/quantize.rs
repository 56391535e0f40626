//! Rounds a matrix to quantised blocks, on the host.

use super::Expr;
use crate::device::Backend;
use crate::element::{Float, Quantization, cast};
use crate::error::{Error, ErrorKind, Result};
use crate::matrix::quantized::{block_sizes, zero_bytes};
use crate::matrix::{Quantized, View};
use crate::node::{Node, for_each_source};
use crate::shape::Shape;

/// About how many weights are on the host at a time.
const PIECE: usize = 1 << 16;

pub(super) fn quantize<N: Node<Elem: Float>, D: Backend, S: Shape>(
    expr: Expr<N, D, S>,
    quantization: Quantization,
) -> Result<Quantized<D>> {
    if const { N::PLAIN } {
        let mut source = None;
        for_each_source(&(expr.node, ()), |layout| source = Some(*layout));
        // SAFETY: a plain tree is its one source, which it borrows and which has two axes.
        return of_view::<N::Elem, D>(
            unsafe { View::of(source.expect("it reads a matrix")) },
            quantization,
        );
    }
    let matrix = expr.eval()?;
    of_view(matrix.view(.., ..)?, quantization)
}

fn of_view<T: Float, D: Backend>(
    weights: View<'_, T, D>,
    quantization: Quantization,
) -> Result<Quantized<D>> {
    let Some(round) = quantization.rounding() else {
        let text = format_args!(
            "quantize makes only Q8_0 and Q4_0; {quantization} comes from a GGUF file or from Quantized::from_blocks"
        );
        return Err(Error::with_text(ErrorKind::Unsupported, text));
    };
    let (shape @ (rows, _), size) = (weights.shape(), quantization.block_bytes());
    let [all, column] = block_sizes(quantization, shape)?;
    let (mut blocks, step) = (zero_bytes(all)?, (PIECE / rows.max(1)).max(16));
    for (first, piece) in (0..).step_by(step).zip(blocks.chunks_mut((step * column).max(1))) {
        let columns = weights.view(.., first..first + piece.len() / column)?;
        let floats = columns.t().to_vec()?;
        let mut each = floats.as_chunks::<32>().0.iter().zip(piece.chunks_mut(size));
        if let Some(index) = each.position(|(floats, block)| !round(&floats.map(cast), block)) {
            let (row, col) = (32 * index % rows, first + 32 * index / rows);
            let text = format_args!(
                "rows {row}..{} of column {col} have a weight that is NaN, or too large for {quantization}",
                row + 32
            );
            return Err(Error::with_text(ErrorKind::OutOfRange, text));
        }
    }
    Quantized::from_blocks(weights.device(), quantization, shape, &blocks)
}
