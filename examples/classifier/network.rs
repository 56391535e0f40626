//! A two-layer perceptron and its Adam optimiser, on any device.

use std::path::Path;

use fusemat::Result;
use fusemat::io::{Bundle, Safetensors};
use fusemat::prelude::*;

/// What each layer's weights and biases are called in a file.
const NAMES: [[&str; 2]; 2] = [["hidden.weight", "hidden.bias"], ["output.weight", "output.bias"]];

/// Weights or biases, with their gradient and Adam's two averages.
struct Parameter<D: Backend> {
    value: Matrix<f32, D>,
    gradient: Matrix<f32, D>,
    mean: Matrix<f32, D>,
    square: Matrix<f32, D>,
}

impl<D: Backend> Parameter<D> {
    fn new(value: Matrix<f32, D>) -> Result<Self> {
        let zeros = || Matrix::zeros(value.device(), value.shape());
        Ok(Self { gradient: zeros()?, mean: zeros()?, square: zeros()?, value })
    }

    /// One pass over all four matrices. `step` counts from 1.
    fn descend(&mut self, rate: f32, step: i32) -> Result<()> {
        let (gradient, rate) =
            (&self.gradient, rate * (1.0 - 0.999f32.powi(step)).sqrt() / (1.0 - 0.9f32.powi(step)));
        (&mut self.value, &mut self.mean, &mut self.square).update(|value, mean, square| {
            let (mean, square) =
                (mean * 0.9 + gradient * 0.1, square * 0.999 + gradient * gradient * 0.001);
            (value - mean * rate / (square.sqrt() + 1e-8), mean, square)
        })
    }
}

/// The working memory for batches of one size.
pub struct Batch<D: Backend> {
    hidden: Matrix<f32, D>,
    scores: Matrix<f32, D>,
    hidden_error: Matrix<f32, D>,
    score_error: Matrix<f32, D>,
}

pub struct Network<D: Backend> {
    /// The weights and the biases of each layer.
    layers: [[Parameter<D>; 2]; 2],
    steps: i32,
}

impl<D: Backend> Network<D> {
    pub fn new(
        device: &D,
        [inputs, hidden, classes]: [usize; 3],
        random: &mut Random,
    ) -> Result<Self> {
        let mut drawn = |shape, spread: f32| {
            Parameter::new((random.normal::<f32, _, _>(device, shape) * spread).eval()?)
        };
        let mut layer = |from: usize, to| -> Result<_> {
            Ok([drawn((from, to), (2.0 / from as f32).sqrt())?, drawn((1, to), 0.1)?])
        };
        Ok(Self { layers: [layer(inputs, hidden)?, layer(hidden, classes)?], steps: 0 })
    }

    pub fn load(device: &D, path: &Path) -> Result<Self> {
        let mut file = Safetensors::open(path)?;
        let mut layer = |[weights, biases]: [&str; 2]| -> Result<_> {
            Ok([
                Parameter::new(file.array(weights)?.load(device)?)?,
                Parameter::new(file.array(biases)?.load(device)?)?,
            ])
        };
        Ok(Self { layers: [layer(NAMES[0])?, layer(NAMES[1])?], steps: 0 })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let named = NAMES.as_flattened().iter().zip(self.layers.as_flattened());
        named
            .fold(Bundle::new(), |all, (name, part)| all.with(name, &part.value))
            .write_safetensors(path)
    }

    /// Makes the network multiply its inputs by `factor` itself.
    pub fn scale_inputs(&mut self, factor: f32) {
        self.layers[0][0].value *= factor;
    }

    pub fn batch(&self, rows: usize) -> Result<Batch<D>> {
        let outputs = |layer: usize| {
            let biases = &self.layers[layer][1].value;
            Matrix::zeros(biases.device(), (rows, biases.dims().1))
        };
        Ok(Batch {
            hidden: outputs(0)?,
            scores: outputs(1)?,
            hidden_error: outputs(0)?,
            score_error: outputs(1)?,
        })
    }

    fn forward(&self, inputs: &Matrix<f32, D>, batch: &mut Batch<D>) -> Result<()> {
        let [[w1, b1], [w2, b2]] = &self.layers;
        inputs.matmul_into(&w1.value, &mut batch.hidden)?;
        let biases = b1.value.broadcast(batch.hidden.shape())?;
        batch.hidden.update(|sum| (sum + biases).relu())?;
        batch.scores.assign(b2.value.broadcast(batch.scores.shape())?)?;
        batch.scores.gemm(1.0, &batch.hidden, &w2.value, 1.0)
    }

    /// The likeliest class of each row.
    pub fn predict(&self, inputs: &Matrix<f32, D>) -> Result<Matrix<u64, D>> {
        let mut batch = self.batch(inputs.dims().0)?;
        self.forward(inputs, &mut batch)?;
        batch.scores.rowwise().argmax()?.with_shape((inputs.dims().0, 1))
    }

    /// One step on the cross-entropy, for a column of labels. It allocates no matrix and waits
    /// for nothing.
    pub fn train(
        &mut self,
        inputs: &Matrix<f32, D>,
        labels: &Matrix<u64, D>,
        batch: &mut Batch<D>,
        rate: f32,
    ) -> Result<()> {
        self.forward(inputs, batch)?;
        let Batch { hidden, scores, hidden_error, score_error } = batch;
        let shape = scores.shape();
        let is_label =
            col_index(inputs.device(), shape).equal(labels.broadcast(shape)?).cast::<f32>();
        scores.rowwise().softmax_into(&mut *score_error)?;
        score_error.update(|chance| (chance - is_label) / shape.0 as f32)?;
        score_error.matmul_into(self.layers[1][0].value.t(), &mut *hidden_error)?;
        hidden_error.update(|error| if_positive(&*hidden, error, 0.0))?;

        self.steps += 1;
        for ([weights, biases], (input, error)) in
            self.layers.iter_mut().zip([(inputs, &*hidden_error), (&*hidden, &*score_error)])
        {
            input.t().matmul_into(error, &mut weights.gradient)?;
            error.colwise().sum_into(&mut biases.gradient)?;
            weights.descend(rate, self.steps)?;
            biases.descend(rate, self.steps)?;
        }
        Ok(())
    }
}
