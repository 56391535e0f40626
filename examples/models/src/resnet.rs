//! ResNet-18, or a deeper one of the same blocks, as timm stores it.

use std::path::Path;

use fusemat::Result;
use fusemat::nn::{BatchNorm, Init, Linear, Parameters};
use fusemat::prelude::*;

type Four = (usize, usize, usize, usize);
type Maps<D> = Matrix<f32, D, Four>;

/// A convolution, with the batch norm after it folded into its filters and its bias.
struct Layer<D: Backend> {
    filters: Filters<f32, D>,
    bias: Matrix<f32, D, (usize,)>,
}

impl<D: Backend> Layer<D> {
    /// Takes and gives maps whose channels come last. What follows runs as the convolution's epilogue.
    fn forward<X: Elementwise<Elem = f32, Device = D>>(
        &self,
        x: X,
    ) -> Result<Expr<impl Node<Elem = f32>, D, Four>> {
        let sums = x.convolve(&self.filters)?;
        Ok(sums + self.bias.broadcast(sums.shape()?)?)
    }
}

struct Block<D: Backend> {
    first: Layer<D>,
    second: Layer<D>,
    /// What brings the input to the size of the output, where they differ.
    shortcut: Option<Layer<D>>,
}

pub struct ResNet<D: Backend> {
    stem: Layer<D>,
    blocks: Vec<Block<D>>,
    head: (Linear, Parameters<f32, D>),
}

impl<D: Backend> ResNet<D> {
    /// A row of logits for each image. The axes are image, channel, row and column, and the channels are
    /// normalised as in training.
    pub fn classify(&self, images: &Maps<D>) -> Result<Matrix<f32, D>> {
        let (channels_last, channels_first) = ([0, 2, 3, 1], [0, 3, 1, 2]);
        let large = self.stem.forward(images.permute(channels_last)?)?.relu().eval()?;
        let (count, rows, cols, channels) = large.shape();
        let mut x =
            Matrix::zeros(images.device(), (count, rows.div_ceil(2), cols.div_ceil(2), channels))?;
        let pool = Pool::new(3, 3).stride(2, 2).padding(1, 1);
        large.permute(channels_first)?.max_pool2d_into(pool, x.permute_mut(channels_first)?)?;
        drop(large);
        for Block { first, second, shortcut } in &self.blocks {
            let inner = first.forward(&x)?.relu().eval()?;
            if let Some(shortcut) = shortcut {
                let smaller = shortcut.forward(&x)?.eval()?;
                x = smaller;
            }
            let change = second.forward(&inner)?;
            x.update(|x| (x + change).relu())?;
        }
        let (count, .., channels) = x.shape();
        let features = x.along([1, 2]).mean()?.reshape((count, channels))?;
        self.head.0.forward(&self.head.1, &features)?.eval()
    }

    /// Reads a `model.safetensors` of the Hugging Face hub.
    pub fn load(device: &D, path: &Path) -> Result<Self> {
        let mut params = Parameters::open(device, path)?;
        let (names, p, mut blocks) = (params.unused(), &mut params, Vec::new());
        let stem = folded(p, "", ["conv1", "bn1"], 2)?;
        for block in names.iter().filter_map(|name| name.strip_suffix(".conv1.weight")) {
            let block = format!("{block}.");
            let shrinks = names.contains(&format!("{block}downsample.0.weight"));
            let first = folded(p, &block, ["conv1", "bn1"], 1 + usize::from(shrinks))?;
            let second = folded(p, &block, ["conv2", "bn2"], 1)?;
            let shortcut = shrinks.then(|| folded(p, &block, ["downsample.0", "downsample.1"], 2));
            blocks.push(Block { first, second, shortcut: shortcut.transpose()? });
        }
        // The head has a store of its own, so that the unfolded filters can go.
        let mut params = Parameters::open(device, path)?;
        let (classes, features) = params.stored_shape("fc.weight")?;
        let head = Linear::new(&mut params, "fc", features, classes)?;
        params.pack().map(|()| Self { stem, blocks, head: (head, params) })
    }
}

/// Loads a convolution and its batch norm.
fn folded<D: Backend>(
    p: &mut Parameters<f32, D>,
    block: &str,
    [conv, norm]: [&str; 2],
    stride: usize,
) -> Result<Layer<D>> {
    let name = format!("{block}{conv}.weight");
    let shape @ (outputs, _, rows, cols): Four = p.stored_shape(&name)?;
    let weight = p.add(&name, shape, Init::Const(0.0))?;
    let [scale, bias] =
        BatchNorm::new(p, &format!("{block}{norm}"), outputs, 1e-5)?.scale_and_shift(p)?;
    let scale = scale.reshape((outputs, 1, 1, 1))?;
    let settings = Conv::new().stride(stride, stride).padding(rows / 2, cols / 2);
    Ok(Layer { filters: (p.get(weight)? * scale.broadcast(shape)?).pack_filters(settings)?, bias })
}
