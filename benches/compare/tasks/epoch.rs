//! One pass of gradient descent over operand 0, in batches, for a two-layer perceptron with a
//! softmax. Row `i` has the label `i % 10`, and both weights start as operand 0.

use fusemat::prelude::*;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Axis, Zip};

use crate::measure::OURS;
use crate::row::*;

const BATCH: usize = 256;
const HIDDEN: usize = 128;
const CLASSES: usize = 10;
const STEP: f32 = 0.1 / BATCH as f32;

pub fn train(dims: Dims, measure: &mut dyn FnMut(Row<'_>)) {
    let (first, second, cpu) = ((dims.1, HIDDEN), (HIDDEN, CLASSES), &Cpu::new());
    let labels =
        Array2::from_shape_fn((dims.0, CLASSES), |(row, col)| f32::from(row % CLASSES == col));
    let (flat, batches) = (labels.as_slice().unwrap(), || (0..dims.0).step_by(BATCH));
    let ours = (matrix::<f32>(0, dims), Matrix::from_slice(cpu, labels.dim(), flat).unwrap());
    let tensors = (
        tensor::<f32>(0, dims),
        candle_core::Tensor::from_slice(flat, labels.dim(), &candle_core::Device::Cpu).unwrap(),
    );
    let inputs = array::<f32>(0, dims);

    let mut w2 = matrix::<f32>(0, second);
    let [mut hidden, mut back, mut scores, mut error] =
        [HIDDEN, HIDDEN, CLASSES, CLASSES].map(|cols| matrix::<f32>(0, (BATCH, cols)));
    let mut step = |w1: &mut Matrix<f32>, start: usize| {
        let (x, wanted) =
            (ours.0.view(start..start + BATCH, ..)?, ours.1.view(start..start + BATCH, ..)?);
        hidden.assign(x.times(&*w1).relu())?;
        hidden.matmul_into(&w2, &mut scores)?;
        scores.rowwise().softmax_into(&mut error)?;
        error -= wanted;
        back.assign(if_positive(&hidden, error.times(w2.t()), 0.0))?;
        w2.gemm(-STEP, hidden.t(), &error, 1.0)?;
        w1.gemm(-STEP, x.t(), &back, 1.0)
    };
    let mut row = Row::within(1e-4);
    row.add(OURS, &matrix(0, first), |w1| batches().for_each(|start| step(w1, start).unwrap()));

    let (mut w2, (inputs, labels)) = (array::<f32>(0, second), (&inputs, &labels));
    row.add(OPERATORS, &array(0, first), move |w1| {
        for (x, wanted) in
            inputs.axis_chunks_iter(Axis(0), BATCH).zip(labels.axis_chunks_iter(Axis(0), BATCH))
        {
            let hidden = x.dot(w1).mapv_into(|sum| sum.max(0.0));
            let mut error = hidden.dot(&w2);
            for mut scores in error.rows_mut() {
                let top = scores.fold(f32::NEG_INFINITY, |top, &score| top.max(score));
                scores.mapv_inplace(|score| (score - top).exp());
                scores /= scores.sum();
            }
            error -= &wanted;
            let mut back = error.dot(&w2.t());
            Zip::from(&mut back)
                .and(&hidden)
                .for_each(|back, &h| *back = if h > 0.0 { *back } else { 0.0 });
            general_mat_mul(-STEP, &hidden.t(), &error, 1.0, &mut w2);
            general_mat_mul(-STEP, &x.t(), &back, 1.0, w1);
        }
    });

    let (mut w2, (inputs, labels)) = (tensor::<f32>(0, second), &tensors);
    row.candle(&tensor::<f32>(0, first), move |w1| {
        batches().try_fold(w1.clone(), |w1, start| {
            let x = inputs.narrow(0, start, BATCH)?;
            let hidden = x.matmul(&w1)?.relu()?;
            let error = (candle_nn::ops::softmax_last_dim(&hidden.matmul(&w2)?)?
                - labels.narrow(0, start, BATCH)?)?;
            let back = (error.matmul(&w2.t()?)? * hidden.sign()?)?;
            w2 = (&w2 - (hidden.t()?.matmul(&error)? * f64::from(STEP))?)?;
            w1 - (x.t()?.matmul(&back)? * f64::from(STEP))?
        })
    });
    measure(row);
}
