//! The store of a model's named weights.

use core::fmt;
use core::ops::Range;
use std::collections::BTreeMap;
use std::path::Path;
use std::string::String;
use std::vec;
use std::vec::Vec;

use super::fail;
use super::source::{Source, read};
use crate::io::Safetensors;
use crate::node::fresh_id;
use crate::prelude::*;
use crate::shape::{Shown, check_sizes, pad};
use crate::{Result, shape};

pub(super) type Vector<T, D> = Matrix<T, D, (usize,)>;

/// How a new parameter is filled, unless it comes from a file.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// One value everywhere.
    Const(f64),
    /// Normal numbers with a mean of 0 and this standard deviation.
    Normal(f64),
    /// Uniform numbers between minus and plus this bound.
    Uniform(f64),
}

impl Init {
    /// PyTorch's default for a layer whose outputs each add up that many inputs.
    pub(super) fn for_fan_in(inputs: usize) -> Self {
        Self::Uniform((inputs.max(1) as f64).sqrt().recip())
    }
}

/// Where one parameter of shape `S` lies in its [`Parameters`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param<S = (usize, usize)> {
    store: usize,
    pub(super) block: usize,
    pub(super) start: usize,
    shape: S,
}

impl<S: Shape> Param<S> {
    /// The shape of the parameter.
    pub fn shape(&self) -> S {
        self.shape
    }

    /// The range of the parameter's elements in memory where its block starts at `offset`.
    pub(super) fn range(&self, offset: usize) -> Range<usize> {
        let (rows, cols) = self.shape.dims();
        offset + self.start..offset + self.start + rows * cols
    }
}

/// A named part of a block, as a file has it.
#[derive(Clone)]
pub(super) struct Tensor {
    pub axes: Vec<usize>,
    pub block: usize,
    pub range: Range<usize>,
}

pub(super) enum Place<T: Float, D: Backend> {
    Own(Vector<T, D>),
    /// At this offset in the one matrix that a tape watches.
    #[cfg_attr(not(feature = "grad"), expect(dead_code, reason = "only training makes it"))]
    Flat(usize),
    Packed(Packed<T, D>),
    /// The transposed matrix. `T` is then computed in `f32`.
    Quantized(Quantized<D>),
    /// A running statistic, whose small changes a half float would lose.
    Wide(Vector<T::Wide, D>),
}

/// What is known of a block besides its elements.
#[derive(Clone)]
pub(super) struct About {
    /// The name of the block's first tensor.
    pub name: String,
    pub len: usize,
    /// Whether the block has one axis, as a bias and the gain of a norm do.
    #[cfg_attr(not(feature = "grad"), expect(dead_code, reason = "only training reads it"))]
    pub is_vector: bool,
    pub is_frozen: bool,
    /// For the weights of a linear layer: their shape, and whether each row belongs to one output.
    pub factor: Option<((usize, usize), bool)>,
    /// For the table of an embedding: its shape.
    pub table: Option<(usize, usize)>,
}

/// The elements of one tensor, or of several that a layer has joined.
pub(super) struct Block<T: Float, D: Backend> {
    pub about: About,
    pub place: Place<T, D>,
}

/// The weights of a model, by name. They have any rank, and are all of the type `T`.
///
/// Layers add their weights to it. Those are random if the store is [`new`](Self::new), and come
/// from a safetensors file if it was [`open`](Self::open)ed.
#[doc(alias = "VarMap", alias = "VarBuilder", alias = "state_dict")]
pub struct Parameters<T: Float, D: Backend = Cpu> {
    pub(super) id: usize,
    device: D,
    random: Random,
    pub(super) file: Option<Source>,
    pub(super) tensors: BTreeMap<String, Tensor>,
    pub(super) blocks: Vec<Block<T, D>>,
    /// All weights that are trained, once a tape watches them.
    pub(super) flat: Option<Vector<T, D>>,
}

impl<T: Float, D: Backend> Parameters<T, D> {
    /// An empty store, whose weights will be drawn from that seed.
    pub fn new(device: &D, seed: u64) -> Self {
        let (id, device, random) = (fresh_id(), device.clone(), Random::new(seed));
        Self {
            id,
            device,
            random,
            file: None,
            tensors: BTreeMap::new(),
            blocks: vec![],
            flat: None,
        }
    }

    /// An empty store, whose weights will be read from a safetensors file or from the index of its
    /// shards. Each is converted to `T`.
    ///
    /// # Errors
    /// As for [`Safetensors::open`].
    pub fn open(device: &D, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            file: Some(Source::Safetensors(Safetensors::open(path)?)),
            ..Self::new(device, 0)
        })
    }

    /// Like [`open`](Self::open), for a GGUF file. Its quantised tensors stay as they are, and then
    /// behave as [`quantize`](Self::quantize)d ones do. The others are converted to `T`.
    ///
    /// # Errors
    /// As for [`Gguf::open`](crate::io::Gguf::open).
    #[cfg(feature = "gguf")]
    pub fn open_gguf(device: &D, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { file: Some(Source::Gguf(crate::io::Gguf::open(path)?)), ..Self::new(device, 0) })
    }

    /// The device of the weights.
    pub fn device(&self) -> &D {
        &self.device
    }

    /// The names of the weights, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// The number of elements in all weights.
    #[doc(alias = "numel")]
    pub fn count(&self) -> usize {
        self.blocks.iter().map(|block| block.about.len).sum()
    }

    /// The names in the opened file that no layer has taken so far, sorted.
    pub fn unused(&self) -> Vec<String> {
        let names = self.file.iter().flat_map(Source::names);
        names.filter(|name| !self.tensors.contains_key(name)).collect()
    }

    /// The shape of a tensor in the opened file, for a model whose sizes are not known otherwise.
    ///
    /// # Errors
    /// The store has no file, the file lacks the tensor, or the tensor's shape is not an `S`.
    pub fn stored_shape<S: Shape>(&mut self, name: &str) -> Result<S> {
        let Some(file) = &mut self.file else {
            fail!(NotFound, "these parameters have no file to give the shape of {name:?}");
        };
        shape_of(name, &file.axes(name)?)
    }

    /// The block type of a tensor in the opened file. It is `None` if the tensor is plain, or if the
    /// store has no file. Only tensors of one type can be [joined](super::Linear::joined).
    ///
    /// # Errors
    /// The file lacks the tensor, or has it in a block type that this crate cannot read.
    pub fn stored_quantization(&mut self, name: &str) -> Result<Option<Quantization>> {
        self.file.as_mut().map_or(Ok(None), |file| file.quantization(name))
    }

    /// Adds a parameter.
    ///
    /// # Errors
    /// The name is taken, or a tape already watches the store. The opened file lacks the tensor, or
    /// has it in another shape.
    #[doc(alias = "register_parameter")]
    pub fn add<S: Shape>(&mut self, name: &str, shape: S, init: Init) -> Result<Param<S>> {
        self.add_joined(&[(name, shape.sizes().as_ref())], shape, init)
    }

    /// Adds tensors that follow each other in memory, and together have the given shape.
    pub(super) fn add_joined<S: Shape>(
        &mut self,
        parts: &[(&str, &[usize])],
        shape: S,
        init: Init,
    ) -> Result<Param<S>> {
        let len = self.check_new::<T>(parts)?;
        #[cfg(feature = "gguf")]
        if let Some(file) = &mut self.file
            && let Some(quantized) = file.quantized(&self.device, parts)?
        {
            let place = Place::quantized(parts[0].0, quantized)?;
            return Ok(Param { store: self.id, block: self.push(parts, place), start: 0, shape });
        }
        let place = Place::Own(self.filled(parts, len, init)?);
        Ok(Param { store: self.id, block: self.push(parts, place), start: 0, shape })
    }

    /// Adds a running statistic, which is saved but not trained.
    pub(super) fn add_wide(&mut self, name: &str, len: usize, init: Init) -> Result<usize> {
        let parts = [(name, &[len][..])];
        self.check_new::<T::Wide>(&parts)?;
        let place = Place::Wide(self.filled(&parts, len, init)?);
        Ok(self.push(&parts, place))
    }

    /// Checks that tensors of `U` may be added, and counts their elements.
    fn check_new<U>(&self, parts: &[(&str, &[usize])]) -> Result<usize> {
        let mut len = 0usize;
        for (index, &(name, axes)) in parts.iter().enumerate() {
            if self.tensors.contains_key(name) || parts[..index].iter().any(|part| part.0 == name) {
                fail!(Unsupported, "two parameters are called {name:?}");
            } else if self.flat.is_some() {
                fail!(Unsupported, "{name:?} would not be trained; add it before the optimiser");
            }
            check_sizes(axes, size_of::<U>())?;
            len = len.saturating_add(axes.iter().product());
        }
        Ok(len)
    }

    fn filled<U: Float>(
        &mut self,
        parts: &[(&str, &[usize])],
        len: usize,
        init: Init,
    ) -> Result<Vector<U, D>> {
        let (device, random) = (&self.device, &mut self.random);
        match (&mut self.file, init) {
            (Some(file), _) if parts.len() == 1 => {
                read(device, file.array(parts[0].0)?, parts[0].1)
            }
            (Some(file), _) => {
                let each = parts.iter().map(|(name, axes)| read(device, file.array(name)?, axes));
                let each = each.collect::<Result<Vec<Vector<U, D>>>>()?;
                Matrix::concatenate(0, &Vec::from_iter(each.iter().map(Matrix::as_view)))
            }
            (None, Init::Const(value)) => Matrix::full(device, (len,), U::lit(value)),
            (None, Init::Normal(deviation)) => {
                let normal = random.normal::<U::Wide, _, _>(device, (len,));
                (normal * U::Wide::lit(deviation)).cast().eval()
            }
            (None, Init::Uniform(bound)) => {
                let unit = random.uniform::<U::Wide, _, _>(device, (len,));
                (unit * U::Wide::lit(2.0 * bound) - U::Wide::lit(bound)).cast().eval()
            }
        }
    }

    fn push(&mut self, parts: &[(&str, &[usize])], place: Place<T, D>) -> usize {
        let (block, mut len) = (self.blocks.len(), 0);
        for &(name, axes) in parts {
            let range = len..len + axes.iter().product::<usize>();
            len = range.end;
            self.tensors.insert(name.into(), Tensor { axes: axes.into(), block, range });
        }
        let (name, is_vector) = (parts[0].0.into(), parts[0].1.len() == 1);
        let about = About { name, len, is_vector, is_frozen: false, factor: None, table: None };
        self.blocks.push(Block { about, place });
        block
    }

    /// The parameter of that name.
    ///
    /// # Errors
    /// There is none, or its shape is not an `S`.
    pub fn find<S: Shape>(&self, name: &str) -> Result<Param<S>> {
        let Some(Tensor { axes, block, range }) = self.tensors.get(name) else {
            fail!(NotFound, "no parameter is called {name:?}");
        };
        Ok(Param {
            store: self.id,
            block: *block,
            start: range.start,
            shape: shape_of(name, axes)?,
        })
    }

    pub(super) fn block<S>(&self, param: Param<S>) -> Result<&Block<T, D>> {
        match self.blocks.get(param.block) {
            Some(block) if param.store == self.id => Ok(block),
            _ => fail!(InvalidExpression, "this layer's weights are in other Parameters"),
        }
    }

    /// The values of a parameter, to use in an expression.
    ///
    /// # Errors
    /// The parameter is in another store, is [packed](Self::pack) or quantised, or is a running statistic.
    pub fn get<S: Shape>(&self, param: Param<S>) -> Result<View<'_, T, D, S>> {
        let (memory, offset) = self.memory(self.block(param)?)?;
        memory.slice((param.range(offset),))?.reshape(param.shape)
    }

    /// The values of a parameter, to write to. If a tape watches them, write inside `paused`.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub fn get_mut<S: Shape>(&mut self, param: Param<S>) -> Result<ViewMut<'_, T, D, S>> {
        self.block(param)?;
        self.part_mut(param.block, param.range(0))?.reshape(param.shape)
    }

    /// The matrix that a block lies in, and the block's offset there.
    pub(super) fn memory<'a>(
        &'a self,
        block: &'a Block<T, D>,
    ) -> Result<(&'a Vector<T, D>, usize)> {
        match (&block.place, &self.flat, &block.about.name) {
            (Place::Own(own), ..) => Ok((own, 0)),
            (Place::Flat(offset), Some(flat), _) => Ok((flat, *offset)),
            (Place::Packed(_), _, name) => {
                fail!(Unsupported, "{name:?} is packed, so only its layer can use it; pack last")
            }
            (Place::Quantized(_), _, name) => {
                fail!(
                    Unsupported,
                    "{name:?} is quantised, so only a Linear or an Embedding can use it"
                )
            }
            (.., name) => fail!(Unsupported, "{name:?} is a running statistic of a BatchNorm"),
        }
    }

    pub(super) fn part_mut(
        &mut self,
        block: usize,
        range: Range<usize>,
    ) -> Result<ViewMut<'_, T, D, (usize,)>> {
        let offset = self.memory(&self.blocks[block])?.1;
        let memory = match &mut self.blocks[block].place {
            Place::Own(own) => own,
            _ => self.flat.as_mut().expect("`memory` has found the block there"),
        };
        memory.slice_mut((offset + range.start..offset + range.end,))
    }

    /// Keeps an optimiser from changing each parameter whose name `is_frozen` accepts.
    ///
    /// # Errors
    /// A tape already watches the store, or only some of the tensors that a layer has joined are
    /// chosen. Nothing is frozen then.
    #[doc(alias = "requires_grad")]
    pub fn freeze(&mut self, is_frozen: impl Fn(&str) -> bool) -> Result<()> {
        if self.flat.is_some() {
            fail!(Unsupported, "these parameters are already trained; freeze before the optimiser");
        }
        for (name, tensor) in &self.tensors {
            let first = &self.blocks[tensor.block].about.name;
            if is_frozen(name) != is_frozen(first) {
                fail!(Unsupported, "{first:?} and {name:?} are joined, so freeze both or neither");
            }
        }
        for Block { about, .. } in &mut self.blocks {
            about.is_frozen |= is_frozen(&about.name);
        }
        Ok(())
    }

    /// A copy on any device, which no tape watches. The same layers work with it.
    ///
    /// # Errors
    /// The weights are packed, or the copy cannot be allocated.
    pub fn to_device<E: Backend>(&self, device: &E) -> Result<Parameters<T, E>> {
        let copy = |block: &Block<T, D>| {
            let place = match &block.place {
                Place::Wide(wide) => Place::Wide(wide.to_device(device)?),
                Place::Quantized(quantized) => Place::Quantized(quantized.to_device(device)?),
                _ => {
                    let (memory, offset) = self.memory(block)?;
                    Place::Own(
                        memory.slice((offset..offset + block.about.len,))?.to_device(device)?,
                    )
                }
            };
            Ok(Block { about: block.about.clone(), place })
        };
        let blocks =
            self.device.unrecorded(|| self.blocks.iter().map(copy).collect::<Result<_>>())?;
        let (tensors, random) = (self.tensors.clone(), self.random.clone());
        Ok(Parameters { id: self.id, tensors, blocks, random, ..Parameters::new(device, 0) })
    }

    /// Checks that an input's axis has the size that a layer's weights are for.
    pub(super) fn check_input<S: Shape>(
        &self,
        param: Param<S>,
        (input, axis): (impl Shape, usize),
        size: usize,
    ) -> Result<()> {
        let (name, sizes) = (&self.block(param)?.about.name, input.sizes());
        if sizes.as_ref().get(axis) != Some(&size) {
            let shown = Shown(sizes.as_ref());
            fail!(
                ShapeMismatch,
                "{name:?} needs an input whose axis {axis} is {size}, not {shown}"
            );
        }
        Ok(())
    }
}

fn shape_of<S: Shape>(name: &str, axes: &[usize]) -> Result<S> {
    let shape =
        (axes.len() == S::RANK).then(|| <S as shape::sealed::Shape>::of_padded(pad(axes, 1)));
    match shape {
        Some(shape) if shape.sizes().as_ref() == axes => Ok(shape),
        _ => {
            let wanted = core::any::type_name::<S>();
            fail!(ShapeMismatch, "{name:?} has the shape {axes:?}, which is not a {wanted}")
        }
    }
}

impl<T: Float, D: Backend> fmt::Debug for Parameters<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.tensors.iter().map(|(name, each)| (name, &each.axes))).finish()
    }
}
