//! A transformer's work along rows, beside the runtimes that have a kernel written for each.

use fusemat::prelude::*;

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::{COPY, Dims, ONNX, Row, TORCH, matrix, show};
use crate::tasks::layer_norm;

fn norm<'a>(dims: Dims) -> Row<'a> {
    let (x, gain, bias) = (matrix(0, dims), matrix(2, (1, dims.1)), matrix(1, (1, dims.1)));
    let mut row = Row::moving::<f32>(2, dims);
    row.add(OURS, &x.clone(), move |y| layer_norm(&x, &gain, &bias, y).unwrap());
    row
}

/// The mask is added, and hides the last quarter of each row.
fn masked_softmax<'a>(dims: Dims) -> Row<'a> {
    let hidden = |_, col| if col < dims.1 / 4 * 3 { 0.0 } else { f32::NEG_INFINITY };
    let (x, mask) = (matrix(0, dims), Matrix::from_fn(&Cpu::new(), (1, dims.1), hidden).unwrap());
    let mut row = Row::moving::<f32>(2, dims);
    row.add(OURS, &x.clone(), move |y| {
        (&x + mask.broadcast(dims).unwrap()).rowwise().softmax_into(y).unwrap()
    });
    row
}

pub fn run(foreign: &Foreign) {
    let table = &mut Table::new("Fused rows", &[ONNX, TORCH, COPY]);
    for dims in [(4096, 768), (128, 384)] {
        let works: [(_, _, fn(_) -> _); 2] =
            [("layer norm", "rows-norm", norm), ("masked softmax", "rows-softmax", masked_softmax)];
        for (text, name, fill) in works {
            let label = format!("{text} {}", show(dims));
            if table.wants(&label) {
                fill(dims).finish::<f32>(table, &label, foreign, name, dims);
            }
        }
    }
}
