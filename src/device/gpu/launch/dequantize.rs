//! Quantised weights as floats: `kernels/dequantize.c`.

use std::string::String;

use super::operands::{Operands, grid, group_size};
use crate::device::call::Dequantize;
use crate::device::gpu::print::{Signature, Source};
use crate::device::gpu::runtime::Queue;
use crate::device::quantized::{self, WIDTH};
use crate::element::Kind;
use crate::error::Result;
use crate::ir::Structure;
use crate::layout::Batch;

fn print(queue: &Queue, kinds: &[Kind], each: usize, signature: &Signature) -> Result<String> {
    let mut source = Source::new(queue.driver());
    source.operands(
        &Structure { operands: kinds.into(), ..Structure::default() },
        1,
        signature,
        "",
    );
    source.flag("INDEXED", kinds.len() > 2);
    source.define("EACH", each);
    source.decoder(kinds[1], false);
    source.finish(include_str!("../kernels/dequantize.c"))
}

pub unsafe fn run(
    queue: &Queue,
    &Dequantize { factor, indices, target }: &Dequantize,
) -> Result<()> {
    // Eight floats fill a GPU's sector.
    let (count, each) = (2 + usize::from(indices.is_some()), if queue.is_cpu() { 32 } else { 8 });
    let slices = [target, factor, indices.unwrap_or(factor)];
    let items = target.rows.next_multiple_of(WIDTH) * (target.cols / each);
    Operands::of_batch(&slices[..count], &Batch::ONE, |operands| {
        let signature = operands.signature(queue, items.max(quantized::bytes(&factor)));
        let kernel = queue.kernel(&("dequantize", factor.kind, count, signature), || {
            print(queue, &slices.map(|slice| slice.kind)[..count], each, &signature)
        })?;
        let group = group_size(queue, &kernel);
        let shape = (grid(items.div_ceil(group), group), 1);
        // SAFETY: the kernel was printed for this signature, and each index is a column of the factor.
        unsafe {
            operands.bind(queue, &signature, (&[], &[]), 2)?;
            operands.launch(queue, &kernel, shape, &[target.rows, target.cols], &[])
        }
    })
}
