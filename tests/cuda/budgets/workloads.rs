//! The workloads and their budgets.

use fusemat::Result;
use fusemat::prelude::*;

use crate::budget::Limit::{self, *};
use crate::measure::{Measured, Meter};

/// Two numbers, which each workload reads in its own way.
type Size = [usize; 2];

pub struct Workload {
    pub name: &'static str,
    /// A usual size, and one of multiples of 8 that are no powers of two.
    pub sizes: [Size; 2],
    /// Makes the operands, and hands the work itself to [`Meter::measure`].
    pub work: fn(&mut Meter, Size) -> Result<Measured>,
    /// Each input once and each output once.
    pub least_bytes: fn(Size) -> usize,
    pub budget: fn(Size) -> Vec<Limit>,
}

const SQUARES: [Size; 2] = [[512, 512], [504, 520]];
const ROWS: [Size; 2] = [[4096, 768], [1000, 776]];
/// A product's depth and outputs.
const WEIGHTS: [Size; 2] = [[4096, 896], [1000, 904]];
/// The tokens and the width of a head.
const HEADS: [Size; 2] = [[128, 64], [136, 120]];

/// A reduction `$reduce` of `$x`, which has `$outputs` results.
macro_rules! reduction {
    ($name:literal, $outputs:expr, |$x:ident| $reduce:expr) => {
        Workload {
            name: $name,
            sizes: SQUARES,
            work: |meter, [rows, cols]| {
                let $x = meter.random((rows, cols))?;
                meter.measure(|| $reduce)
            },
            least_bytes: |[rows, cols]| 4 * (rows * cols + $outputs([rows, cols])),
            budget: |_| vec![Traffic(1.1), Launches(2), LoadsInFlight(4), Barriers(2)],
        }
    };
}

fn one_each_row([rows, _]: Size) -> usize {
    rows
}

fn one_each_column([_, cols]: Size) -> usize {
    cols
}

fn one(_: Size) -> usize {
    1
}

/// Rows of `f32` times packed `bf16` weights.
fn times_bf16(meter: &mut Meter, rows: usize, [depth, outputs]: Size) -> Result<Measured> {
    let w = meter.random((outputs, depth))?.cast::<bf16>().eval()?.t().pack()?;
    let (x, mut y) = (meter.random((rows, depth))?, meter.random((rows, outputs))?);
    meter.measure(|| y.assign(x.times(&w)))
}

/// One row times quantised weights.
fn times_quantized(
    meter: &mut Meter,
    of: Quantization,
    [depth, outputs]: Size,
) -> Result<Measured> {
    let blocks = vec![0x11; quantized_bytes(of, [depth, outputs])];
    let w = Quantized::from_blocks(&meter.gpu, of, (depth, outputs), &blocks)?;
    let (x, mut y) = (meter.random((1, depth))?, meter.random((1, outputs))?);
    meter.measure(|| y.try_add_assign(x.times(&w)).map(drop))
}

fn quantized_bytes(of: Quantization, [depth, outputs]: Size) -> usize {
    depth / of.block_len() * of.block_bytes() * outputs
}

macro_rules! row_times {
    ($name:literal, $of:ident) => {
        Workload {
            name: $name,
            sizes: [[4096, 256], [1280, 200]],
            work: |meter, size| times_quantized(meter, Quantization::$of, size),
            least_bytes: |size| quantized_bytes(Quantization::$of, size),
            budget: |[_, outputs]| vec![WeightTraffic(1.1), Launches(1), Warps(outputs / 4)],
        }
    };
}

/// Causal attention of two heads.
fn attend<T: Float>(meter: &mut Meter, [tokens, width]: Size) -> Result<Measured> {
    let [q, k, v] = [(); 3].map(|()| meter.random((2, tokens, width))?.cast::<T>().eval());
    let (q, k, v) = (q?, k?, v?);
    meter.measure(|| q.attention(&k, &v, Attention::new().causal()))
}

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "axpy",
        sizes: SQUARES,
        work: |meter, [rows, cols]| {
            let (x, mut y) = (meter.watched("x", (rows, cols))?, meter.watched("y", (rows, cols))?);
            meter.measure(|| y.try_add_assign(&x * 1.5).map(drop))
        },
        least_bytes: |[rows, cols]| 3 * 4 * rows * cols,
        budget: |_| vec![Traffic(1.1), Launches(1), WideLoads(&["x", "y"])],
    },
    Workload {
        name: "axpy_broadcast_column",
        sizes: SQUARES,
        work: |meter, [rows, cols]| {
            let (x, mut y) = (meter.watched("x", (rows, cols))?, meter.watched("y", (rows, cols))?);
            let column = meter.random((rows, 1))?;
            meter.measure(|| y.try_add_assign(&x * column.broadcast(x.shape())?).map(drop))
        },
        least_bytes: |[rows, cols]| 4 * (3 * rows * cols + rows),
        budget: |_| vec![Traffic(1.1), Launches(1), WideLoads(&["x", "y"])],
    },
    Workload {
        name: "axpy_shifted_view",
        sizes: SQUARES,
        work: |meter, [rows, cols]| {
            let (x, mut y) = (meter.watched("x", (rows, cols))?, meter.watched("y", (rows, cols))?);
            let wider = meter.random((rows, cols + 8))?;
            meter.measure(|| y.try_add_assign(&x * wider.view(.., 1..=cols)?).map(drop))
        },
        least_bytes: |[rows, cols]| 4 * 4 * rows * cols,
        budget: |_| vec![Launches(1), WideLoads(&["x", "y"])],
    },
    reduction!("sum", one, |x| x.sum()),
    reduction!("row_sums", one_each_row, |x| x.rowwise().sum()),
    reduction!("column_sums", one_each_column, |x| x.colwise().sum()),
    reduction!("norm", one, |x| x.norm_l2()),
    reduction!("row_norms", one_each_row, |x| x.rowwise().norm_l2()),
    reduction!("variance", one, |x| x.variance(0)),
    reduction!("row_variances", one_each_row, |x| x.rowwise().variance(0)),
    Workload {
        name: "softmax",
        sizes: ROWS,
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            meter.measure(|| x.rowwise().softmax())
        },
        least_bytes: |[rows, cols]| 2 * 4 * rows * cols,
        budget: |_| vec![Traffic(1.1), Launches(1), Barriers(0)],
    },
    Workload {
        name: "layer_norm",
        sizes: ROWS,
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            let centred = &x - x.per_row().mean();
            meter
                .measure(|| (centred / ((centred * centred).per_row().mean() + 1e-5).sqrt()).eval())
        },
        least_bytes: |[rows, cols]| 2 * 4 * rows * cols,
        budget: |_| vec![Traffic(1.1), Launches(1), Barriers(0)],
    },
    Workload {
        name: "row_cumsum",
        sizes: SQUARES,
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            meter.measure(|| x.rowwise().cumsum())
        },
        least_bytes: |[rows, cols]| 2 * 4 * rows * cols,
        budget: |_| vec![Traffic(1.6), Launches(3)],
    },
    Workload {
        name: "whole_cumsum",
        sizes: SQUARES,
        work: |meter, [rows, cols]| {
            let x = meter.random((1, rows * cols))?;
            meter.measure(|| x.rowwise().cumsum())
        },
        least_bytes: |[rows, cols]| 2 * 4 * rows * cols,
        budget: |_| vec![Traffic(1.6), Launches(3)],
    },
    Workload {
        name: "sort",
        sizes: [[1, 65_536], [1, 60_008]],
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            meter.measure(|| x.rowwise().sort())
        },
        least_bytes: |[rows, cols]| 2 * 4 * rows * cols,
        budget: |_| vec![Traffic(16.0), Launches(14)],
    },
    Workload {
        name: "top_50",
        sizes: [[64, 3141], [72, 3000]],
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            meter.measure(|| x.rowwise().top_k(50))
        },
        least_bytes: |[rows, cols]| rows * (4 * cols + 50 * (4 + 8)),
        budget: |_| vec![Traffic(6.0), Launches(2)],
    },
    Workload {
        name: "compress_half",
        sizes: SQUARES,
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            meter.measure(|| x.compress(x.greater(0.0)))
        },
        least_bytes: |[rows, cols]| (4 + 2) * rows * cols,
        budget: |_| vec![Traffic(2.5), Launches(3)],
    },
    Workload {
        name: "histogram_256",
        sizes: SQUARES,
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            meter.measure(|| x.histogram(256, -1.0, 1.0))
        },
        least_bytes: |[rows, cols]| 4 * rows * cols + 8 * 256,
        budget: |_| vec![Traffic(1.5), Launches(3)],
    },
    Workload {
        name: "rfft",
        // 840 has each of the radices 2, 3, 5 and 7.
        sizes: [[1024, 1000], [520, 840]],
        work: |meter, [rows, cols]| {
            let x = meter.random((rows, cols))?;
            meter.measure(|| x.rowwise().rfft())
        },
        least_bytes: |[rows, cols]| rows * (4 * cols + 8 * (cols / 2 + 1)),
        budget: |_| vec![Traffic(4.0), Launches(1)],
    },
    Workload {
        name: "max_pool_gradient",
        sizes: [[32, 32], [24, 40]],
        work: |meter, [channels, side]| {
            let tape = Tape::new(&meter.gpu);
            let images = meter.random((8, channels, side, side))?.to_device(&tape)?;
            tape.watch(&images)?;
            meter.measure(|| {
                let maps = images.max_pool2d(Pool::new(2, 2))?;
                tape.backward(&maps.along([0, 1, 2, 3]).sum()?)
            })
        },
        // The images and the maps, and a gradient for each.
        least_bytes: |[channels, side]| 2 * (4 + 1) * 8 * channels * side * side,
        budget: |_| vec![Traffic(3.0), Launches(6), NoAllocationsOrWaits],
    },
    Workload {
        name: "row_times_bf16",
        sizes: WEIGHTS,
        work: |meter, size| times_bf16(meter, 1, size),
        least_bytes: |[depth, outputs]| 2 * depth * outputs,
        budget: |[_, outputs]| vec![WeightTraffic(1.1), Launches(1), Warps(outputs / 4)],
    },
    row_times!("row_times_q8_0", Q8_0),
    row_times!("row_times_q4_0", Q4_0),
    row_times!("row_times_q5_0", Q5_0),
    row_times!("row_times_q4_k", Q4_K),
    row_times!("row_times_q6_k", Q6_K),
    Workload {
        name: "32_rows_times_bf16",
        sizes: WEIGHTS,
        work: |meter, size| times_bf16(meter, 32, size),
        least_bytes: |[depth, outputs]| 2 * depth * outputs + 4 * 32 * (depth + outputs),
        budget: |[depth, outputs]| vec![CublasOrTensorCores(32 * depth * outputs)],
    },
    Workload {
        name: "attention_permuted_heads",
        sizes: [[128, 64], [72, 40]],
        // Two sequences of four heads, which lie side by side in each token's row.
        work: |meter, [tokens, width]| {
            let [q, k, v, out] = [(); 4].map(|()| meter.random((2, tokens, 4, width)));
            let (q, k, v, mut out) = (q?, k?, v?, out?);
            meter.measure(|| {
                let scores = q.permute([0, 2, 1, 3])?.batch_matmul(k.permute([0, 2, 3, 1])?)?;
                let shares = (&scores * 0.125).rowwise().softmax()?;
                shares.batch_matmul_into(v.permute([0, 2, 1, 3])?, out.permute_mut([0, 2, 1, 3])?)
            })
        },
        least_bytes: |[tokens, width]| 4 * 4 * (2 * tokens * 4 * width),
        budget: |[tokens, width]| vec![CublasOrFused(2 * (2 * 4) * tokens * tokens * width)],
    },
    Workload {
        name: "attention_f32",
        sizes: HEADS,
        work: |meter, size| attend::<f32>(meter, size),
        least_bytes: |[tokens, width]| 4 * 4 * (2 * tokens * width),
        budget: |_| vec![Launches(1)],
    },
    Workload {
        name: "attention_bf16",
        sizes: HEADS,
        work: |meter, size| attend::<bf16>(meter, size),
        least_bytes: |[tokens, width]| 2 * 4 * (2 * tokens * width),
        budget: |[tokens, width]| {
            vec![Traffic(4.0), Launches(1), CublasOrTensorCores(2 * tokens * tokens * width)]
        },
    },
    Workload {
        name: "attention_bf16_gradient",
        sizes: HEADS,
        work: |meter, [tokens, width]| {
            let tape = Tape::new(&meter.gpu);
            let x = meter.random((2, tokens, width))?.cast::<bf16>().eval()?.to_device(&tape)?;
            tape.watch(&x)?;
            meter.measure(|| {
                let mixed = x.attention(&x, &x, Attention::new().causal())?;
                tape.backward(&mixed.along([0, 1, 2]).sum()?)
            })
        },
        least_bytes: |[tokens, width]| 2 * 4 * (2 * tokens * width),
        budget: |[tokens, width]| {
            vec![CublasOrTensorCores(9 * tokens * tokens * width), NoAllocationsOrWaits]
        },
    },
    Workload {
        name: "attention_of_one_query",
        sizes: [[4096, 64], [2056, 72]],
        work: |meter, [keys, width]| {
            let halves = |sizes| meter.random(sizes)?.cast::<bf16>().eval();
            let [q, k, v] = [(4, 1, width), (1, keys, width), (1, keys, width)].map(halves);
            let (q, k, v) = (q?, k?, v?);
            meter.measure(|| q.attention(&k, &v, Attention::new().causal()))
        },
        // Four heads share the keys and the values, which are read once.
        least_bytes: |[keys, width]| 2 * 2 * keys * width,
        budget: |[keys, _]| vec![Traffic(1.3), Launches(2), Warps(keys / 128)],
    },
    Workload {
        name: "convolve_3x3_with_epilogue",
        sizes: [[32, 32], [40, 24]],
        work: |meter, [channels, side]| {
            let [images, maps] = [(); 2].map(|()| meter.random((2, side, side, channels)));
            let filters = meter
                .random((channels, channels, 3, 3))?
                .pack_filters(Conv::new().padding(1, 1))?;
            let (images, mut maps) = (images?, maps?);
            let sums = images.convolve(&filters)?;
            meter.measure(|| maps.update(|maps| (maps + sums).relu()))
        },
        least_bytes: |[channels, side]| 4 * channels * (3 * 2 * side * side + 9 * channels),
        budget: |_| vec![Traffic(6.0), Launches(1), NoAllocationsOrWaits],
    },
    Workload {
        name: "conv_3x3",
        sizes: [[64, 64], [72, 72]],
        work: |meter, [channels, side]| {
            let images = meter.random((2, channels, side, side))?;
            let filters = meter.random((channels, channels, 3, 3))?;
            meter.measure(|| images.conv2d(&filters, Conv::new().padding(1, 1)))
        },
        least_bytes: |[channels, side]| 4 * channels * (2 * 2 * side * side + 9 * channels),
        // Each pixel is read for nine taps, and the filters once for each tile of 128 pixels.
        budget: |_| vec![Traffic(8.0), Launches(1), LoadsInFlight(4)],
    },
];
