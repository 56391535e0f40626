//! A gradient passes through quantised weights to the left factor.

#[expect(dead_code, reason = "the conformance suite has each block type")]
#[path = "../common/blocks.rs"]
mod blocks;

use fusemat::Result;
use fusemat::prelude::*;

use crate::check::is_sampled;

pub fn quantized<D: Backend>(tape: &Tape<D>) -> Result<()> {
    // The backward pass dequantises the second factor in two pieces.
    let all = [(Quantization::Q4_K, 256, 19), (Quantization::Q4_0, 32, 33_000)];
    for &(of, depth, cols) in &all[..if is_sampled::<D>() { 1 } else { 2 }] {
        let (blocks, weights) = blocks::random_blocks(of, (depth, cols));
        let term = |row: usize, k: usize| ((row * 5 + k * 3) % 7) as f32 - 3.0;
        let x = Matrix::from_fn(tape, (2, depth), term)?;
        tape.watch(&x)?;
        // The VJP of the square computes the product again, after the factor has been dropped.
        let loss = {
            let w = Quantized::from_blocks(tape, of, (depth, cols), &blocks)?;
            x.times(&w).powi(2).along([0, 1]).sum()?
        };
        let found = tape.backward(&loss)?.of(&x)?.to_vec()?;

        let weight = |k: usize, col: usize| f64::from(weights[k * cols + col]);
        for (row, found) in found.chunks(depth).enumerate() {
            let sum = |col| (0..depth).map(|k| f64::from(term(row, k)) * weight(k, col)).sum();
            let products: Vec<f64> = (0..cols).map(sum).collect();
            for (k, &found) in found.iter().enumerate() {
                let terms =
                    products.iter().enumerate().map(|(col, sum)| 2.0 * sum * weight(k, col));
                let (expected, size) =
                    (terms.clone().sum::<f64>(), terms.map(f64::abs).sum::<f64>());
                assert!(
                    (f64::from(found) - expected).abs() <= 1e-4 * size,
                    "{of}: {found}, not {expected}"
                );
            }
        }
    }
    Ok(())
}
