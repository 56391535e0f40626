//! The examples' models, whole, beside the runtimes. benches/run says where their weights are.

mod candle_gpt2;
mod candle_resnet;
#[expect(dead_code, reason = "the program uses the rest")]
#[path = "../../../examples/models/src/gpt2.rs"]
mod gpt2;
pub mod quantized;
#[path = "../../../examples/models/src/resnet.rs"]
mod resnet;

use std::cell::LazyCell;
use std::path::PathBuf;

use fusemat::Multiplies;
use fusemat::prelude::*;

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::{CANDLE, ONNX, Row, TORCH, input};

/// Each run adds the tokens from `past` to `len`, and gives the logits of the next one.
fn text<'a, W: Float + Multiplies<f32>>(
    (ours, theirs): (&'a gpt2::Gpt2<W, Cpu>, &'a candle_gpt2::Gpt2),
    (past, len): (usize, usize),
) -> Row<'a> {
    let tokens: Vec<u32> = (0..len as u32).map(|place| (place * 7919 + 13) % 50_000).collect();
    let (mut text, mut cache) = (ours.text(len).unwrap(), theirs.cache(len).unwrap());
    let first = theirs.extend(&mut cache, 0, &tokens[..past.max(1)]).unwrap();
    ours.extend(&mut text, &tokens[..past.max(1)]).unwrap();
    // The peers' weights are `f32` in each row.
    let mut row = Row::within(if size_of::<W>() == 2 { 1.0 } else { 1e-3 });
    let (new, same) = (tokens[past..].to_vec(), tokens[past..].to_vec());
    row.add(OURS, &text.logits.clone(), move |logits| {
        text.len = past;
        ours.extend(&mut text, &new).unwrap();
        std::mem::swap(logits, &mut text.logits);
    });
    row.add(CANDLE, &first, move |logits| {
        *logits = theirs.extend(&mut cache, past, &same).unwrap()
    });
    row
}

pub fn run(foreign: &Foreign) {
    let path = |name| std::env::var_os(name).map(PathBuf::from);
    let (Some(gpt2), Some(resnet)) = (path("FUSEMAT_GPT2"), path("FUSEMAT_RESNET")) else { return };
    let (cpu, mut table) =
        (Cpu::new(), Table::new("Whole models", &[ONNX, TORCH, CANDLE]).patient(20));
    let ours = LazyCell::new(|| gpt2::Gpt2::<f32, _>::load(&cpu, &gpt2, &|_| ()).unwrap());
    let theirs = LazyCell::new(|| candle_gpt2::Gpt2::load(&gpt2).unwrap());
    for (label, span) in [
        ("GPT-2, a prompt of 16 tokens", (0, 16)),
        ("GPT-2, a prompt of 128 tokens", (0, 128)),
        ("GPT-2, the token after 128", (128, 129)),
    ] {
        if table.wants(label) {
            text((&ours, &theirs), span).finish::<f32>(
                &mut table,
                label,
                foreign,
                "model-gpt2",
                span,
            );
        }
    }
    let (label, span) = ("the same with our weights in `bf16`", (128, 129));
    if table.wants(label) {
        let ours = gpt2::Gpt2::<bf16, _>::load(&cpu, &gpt2, &|_| ()).unwrap();
        text((&ours, &theirs), span).finish::<f32>(&mut table, label, foreign, "model-gpt2", span);
    }
    for (label, count) in [("ResNet-18, 1 image", 1), ("ResNet-18, 16 images", 16)] {
        if table.wants(label) {
            let (ours, theirs) = (
                resnet::ResNet::load(&cpu, &resnet).unwrap(),
                candle_resnet::ResNet::load(&resnet).unwrap(),
            );
            let (shape, dims) = ((count, 3, 224, 224), (count, 3 * 224 * 224));
            let images = Matrix::from_slice(&cpu, shape, &input::<f32>(0, dims)).unwrap();
            let same = candle_core::Tensor::from_slice(
                images.as_slice(),
                shape,
                &candle_core::Device::Cpu,
            )
            .unwrap();
            let mut row = Row::within(1e-3);
            row.add(OURS, &Matrix::zeros(&cpu, (0, 0)).unwrap(), move |y| {
                *y = ours.classify(&images).unwrap()
            });
            row.candle(&same.clone(), move |_| theirs.classify(&same));
            row.finish::<f32>(&mut table, label, foreign, "model-resnet", dims);
        }
    }
}
