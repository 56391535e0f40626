//! ResNet-18 in the layers of `nn`, to train. peers/pytorch_models.py has timm's.

use std::path::Path;

use fusemat::Result;
use fusemat::nn::{BatchNorm, Conv2d, Linear, Parameters};
use fusemat::prelude::*;

pub type Store = Parameters<f32, Tape<Cpu>>;
pub type Maps = Matrix<f32, Tape<Cpu>, (usize, usize, usize, usize)>;

struct Layer(Conv2d, BatchNorm);

impl Layer {
    fn load(p: &mut Store, block: &str, names: [&str; 2], stride: usize) -> Result<Self> {
        let [conv, norm] = names.map(|name| format!("{block}{name}"));
        let (outputs, inputs, rows, cols) = p.stored_shape(&format!("{conv}.weight"))?;
        let settings = Conv::new().stride(stride, stride).padding(rows / 2, cols / 2);
        let conv = Conv2d::no_bias(p, &conv, inputs, outputs, (rows, cols), settings)?;
        Ok(Self(conv, BatchNorm::new(p, &norm, outputs, 1e-5)?))
    }

    fn forward(&self, p: &mut Store, x: &Maps) -> Result<Maps> {
        let maps = self.0.forward(p, x)?;
        self.1.forward_train(p, &maps)
    }
}

pub struct ResNet {
    pub params: Store,
    stem: Layer,
    blocks: Vec<([Layer; 2], Option<Layer>)>,
    head: Linear,
}

impl ResNet {
    pub fn load(tape: &Tape<Cpu>, path: &Path) -> Result<Self> {
        let mut params = Parameters::open(tape, path)?;
        let p = &mut params;
        let stem = Layer::load(p, "", ["conv1", "bn1"], 2)?;
        let block = |index: usize| {
            let (name, shrinks) =
                (&format!("layer{}.{}.", index / 2 + 1, index % 2), matches!(index, 2 | 4 | 6));
            let first = Layer::load(p, name, ["conv1", "bn1"], 1 + usize::from(shrinks))?;
            let second = Layer::load(p, name, ["conv2", "bn2"], 1)?;
            let shortcut =
                shrinks.then(|| Layer::load(p, name, ["downsample.0", "downsample.1"], 2));
            Ok(([first, second], shortcut.transpose()?))
        };
        let blocks = (0..8).map(block).collect::<Result<_>>()?;
        let head = Linear::new(p, "fc", 512, 1000)?;
        Ok(Self { params, stem, blocks, head })
    }

    pub fn loss(
        &mut self,
        images: &Maps,
        labels: &Indices<Tape<Cpu>>,
    ) -> Result<Matrix<f32, Tape<Cpu>>> {
        let (p, pool) = (&mut self.params, Pool::new(3, 3).stride(2, 2).padding(1, 1));
        let mut x = self.stem.forward(p, images)?.relu().eval()?.max_pool2d(pool)?;
        for ([first, second], shortcut) in &self.blocks {
            let inner = first.forward(p, &x)?.relu().eval()?;
            let change = second.forward(p, &inner)?;
            if let Some(shortcut) = shortcut {
                x = shortcut.forward(p, &x)?;
            }
            x = (&x + &change).relu().eval()?;
        }
        let features = x.along([2, 3]).mean()?.reshape((x.shape().0, 512))?;
        self.head
            .forward(p, &features)?
            .eval()?
            .rowwise()
            .cross_entropy(labels)?
            .along([0, 1])
            .mean()
    }
}
