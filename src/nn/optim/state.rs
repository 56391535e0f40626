//! What every optimiser does: clipping, wide copies of half floats, and checkpoints.

use core::ops::Range;
use std::format;
use std::path::Path;
use std::string::ToString;
use std::vec::Vec;

use crate::Result;
use crate::io::Safetensors;
use crate::nn::fail;
use crate::nn::files::OPTIMISER;
use crate::nn::parameters::{Parameters, Place, Vector};
use crate::nn::source::read;
use crate::prelude::*;

/// The key of the number of steps in a checkpoint's metadata.
const STEP: &str = "optimizer.step";
/// The name of the wide copy in a checkpoint.
const MASTER: &str = "master";

type Wide<T, D> = Vector<<T as Float>::Wide, Tape<D>>;
type PartMut<'a, T, D> = ViewMut<'a, T, Tape<D>, (usize,)>;

/// An optimiser's memory. Each matrix but `clip` has the layout of the watched weights.
#[derive(Debug)]
pub(super) struct State<T: Float, D: Backend, const N: usize> {
    /// The running means, and their names in a checkpoint.
    means: [Wide<T, D>; N],
    names: [&'static str; N],
    /// The weights with all their digits, if `T` is a half float.
    master: Option<Wide<T, D>>,
    /// The factor of the gradient, which stays on the device.
    clip: Wide<T, D>,
    max_norm: Option<f64>,
    /// The ranges of the weights, each with its weight decay.
    groups: Vec<(Range<usize>, f64)>,
    store: usize,
    pub steps: u64,
}

/// The weights that have one weight decay, with all that a step needs for them.
pub(super) struct Group<'a, T: Float, D: Backend, const N: usize> {
    pub weights: PartMut<'a, T, D>,
    pub master: Option<PartMut<'a, T::Wide, D>>,
    pub means: [PartMut<'a, T::Wide, D>; N],
    pub gradient: View<'a, T, Tape<D>, (usize,)>,
    pub clip: View<'a, T::Wide, Tape<D>, (usize,)>,
    pub decay: f64,
}

/// The wide copy of a weight, unless something else has written the weight since the last step.
pub(super) fn current<T: Float, D: Backend, S: Shape>(
    weight: Expr<impl Node<Elem = T>, D, S>,
    master: Expr<impl Node<Elem = T::Wide>, D, S>,
) -> Expr<impl Node<Elem = T::Wide>, D, S> {
    select(master.cast::<T>().equal(weight), master, weight.cast::<T::Wide>())
}

/// Refuses a setting that is negative, or is not below `limit`.
pub(super) fn check_setting(name: &str, value: f64, limit: f64) -> Result<()> {
    if !(0.0..limit).contains(&value) {
        fail!(OutOfRange, "{name} is {value}, but must be at least 0 and less than {limit}");
    }
    Ok(())
}

impl<T: Float, D: Backend, const N: usize> State<T, D, N> {
    pub const HAS_MASTER: bool = size_of::<T>() < size_of::<T::Wide>();

    pub fn new(
        params: &mut Parameters<T, Tape<D>>,
        names: [&'static str; N],
        (decay, decay_vectors): (f64, bool),
        max_norm: Option<f64>,
    ) -> Result<Self> {
        check_setting("weight_decay", decay, f64::INFINITY)?;
        check_setting("max_grad_norm", max_norm.unwrap_or(0.0), f64::INFINITY)?;
        params.watch()?;
        let (tape, flat) = (params.device(), params.flat.as_ref().expect("it is watched"));
        let len = flat.shape().0;
        if len == 0 {
            fail!(Empty, "there is no parameter to train; add the layers before the optimiser");
        }
        let split = if decay_vectors || decay == 0.0 { len } else { params.first_vector(flat) };
        let groups = [(0..split, decay), (split..len, 0.0)];
        let master = Self::HAS_MASTER.then(|| tape.paused(|| flat.cast().eval())).transpose()?;
        Ok(Self {
            means: each(|_| Matrix::zeros(tape, (len,)))?,
            names,
            master,
            clip: Matrix::ones(tape, (1,))?,
            max_norm,
            groups: groups.into_iter().filter(|group| !group.0.is_empty()).collect(),
            store: params.id,
            steps: 0,
        })
    }

    /// Checks that these are the parameters that the optimiser was made for. A copy from `to_device`
    /// has the same `id`, but is either not watched or may have frozen other weights.
    fn check(&self, params: &Parameters<T, Tape<D>>) -> Result<()> {
        let shape = params.flat.as_ref().map(Matrix::shape);
        if params.id != self.store || shape != Some(self.means[0].shape()) {
            fail!(InvalidExpression, "this optimiser was made for other Parameters");
        }
        Ok(())
    }

    /// Calls `update` for each group of weights, in a pause of the tape.
    pub fn step(
        &mut self,
        params: &mut Parameters<T, Tape<D>>,
        gradients: &Gradients<D>,
        update: impl Fn(Group<'_, T, D, N>) -> Result<()>,
    ) -> Result<()> {
        self.check(params)?;
        let (tape, flat) = (params.device().clone(), params.flat.as_mut().expect("it was checked"));
        let gradient = gradients.of(&*flat)?;
        tape.paused(|| {
            if let Some(most) = self.max_norm {
                gradient.cast::<T::Wide>().along([0]).norm_l2_into(&mut self.clip)?;
                let [most, tiny, one] = [most, 1e-6, 1.0].map(T::Wide::lit);
                self.clip.update(|norm| minimum(scalar(most) / (norm + tiny), one))?;
            }
            for (range, decay) in &self.groups {
                let (part, mut means) = (|| (range.clone(),), self.means.iter_mut());
                update(Group {
                    weights: flat.slice_mut(part())?,
                    master: self.master.as_mut().map(|all| all.slice_mut(part())).transpose()?,
                    means: each(|_| means.next().expect("there are N").slice_mut(part()))?,
                    gradient: gradient.slice(part())?,
                    clip: self.clip.broadcast((range.len(),))?,
                    decay: *decay,
                })?;
            }
            self.steps += 1;
            Ok(())
        })
    }

    pub fn save(&self, params: &Parameters<T, Tape<D>>, path: &Path) -> Result<()> {
        self.check(params)?;
        let mut bundle = params.bundle()?.with_metadata([(STEP, self.steps.to_string())]);
        let master = self.master.iter().map(|master| (&MASTER, master));
        for (kind, values) in self.names.iter().zip(&self.means).chain(master) {
            for (name, axes, range) in trained(params) {
                let name = format!("{OPTIMISER}{kind}.{name}");
                bundle = bundle.with_axes(&name, values.slice((range,))?, axes);
            }
        }
        params.device().paused(|| bundle.write_safetensors(path))
    }

    pub fn load(&mut self, params: &mut Parameters<T, Tape<D>>, path: &Path) -> Result<()> {
        self.check(params)?;
        let mut file = Safetensors::open(path)?;
        let Some(steps) = file.metadata().get(STEP).and_then(|steps| steps.parse().ok()) else {
            fail!(
                InvalidFile,
                "{} has no optimiser's state: its metadata lacks {STEP}",
                path.display()
            );
        };
        // A run in `f32` saves no wide copy, because its weights have all their digits.
        let prefix = format!("{OPTIMISER}{MASTER}.");
        let has_master = file.names().iter().any(|name| name.starts_with(&prefix));
        let mut load = |prefix: &str| {
            let mut values = Matrix::zeros(params.device(), self.means[0].shape())?;
            for (name, axes, range) in trained(params) {
                let part = read(params.device(), file.array(&format!("{prefix}{name}"))?, axes)?;
                values.slice_mut((range,))?.assign(&part)?;
            }
            Ok::<Wide<T, D>, crate::Error>(values)
        };
        let means = each(|index| load(&format!("{OPTIMISER}{}.", self.names[index])))?;
        let master =
            Self::HAS_MASTER.then(|| load(if has_master { &prefix } else { "" })).transpose()?;
        params.load_from(&mut file, path)?;
        (self.means, self.master, self.steps) = (means, master, steps);
        Ok(())
    }
}

/// The name and the axes of each trained tensor, and its range in the watched matrix.
fn trained<T: Float, D: Backend>(
    params: &Parameters<T, D>,
) -> impl Iterator<Item = (&str, &[usize], Range<usize>)> {
    params.tensors.iter().filter_map(|(name, tensor)| {
        let Place::Flat(offset) = params.blocks[tensor.block].place else { return None };
        Some((&name[..], &tensor.axes[..], offset + tensor.range.start..offset + tensor.range.end))
    })
}

/// An array of results, or the first error.
fn each<R, const N: usize>(make: impl FnMut(usize) -> Result<R>) -> Result<[R; N]> {
    let results: [Result<R>; N] = core::array::from_fn(make);
    match results.iter().find_map(|result| result.as_ref().err()) {
        Some(error) => Err(error.clone()),
        None => Ok(results.map(|result| result.expect("none is an error"))),
    }
}
