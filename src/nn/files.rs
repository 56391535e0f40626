//! Saves and loads a whole store of parameters.

use std::path::Path;
use std::vec::Vec;

use super::fail;
use super::parameters::{Parameters, Place, Tensor, Vector};
use super::source::read;
use crate::Result;
use crate::io::{Bundle, Safetensors};
use crate::prelude::*;

/// What the names of an optimiser's state start with.
pub(super) const OPTIMISER: &str = "optimizer.";

/// The new values of one tensor.
enum Loaded<T: Float, D: Backend> {
    Weights(Vector<T, D>),
    Wide(Vector<T::Wide, D>),
}

impl<T: Float, D: Backend> Parameters<T, D> {
    /// Writes all weights to a safetensors file.
    ///
    /// # Errors
    /// The weights are packed or quantised, or the file cannot be written. An old file stays whole then.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.device().unrecorded(|| self.bundle()?.write_safetensors(path))
    }

    pub(super) fn bundle(&self) -> Result<Bundle<'_>> {
        let mut bundle = Bundle::new().with_metadata([("format", "pt")]);
        for (name, Tensor { axes, block, range }) in &self.tensors {
            bundle = match &self.blocks[*block].place {
                Place::Wide(wide) => bundle.with_axes(name, wide, axes),
                _ => {
                    let (memory, offset) = self.memory(&self.blocks[*block])?;
                    let values = memory.slice((offset + range.start..offset + range.end,))?;
                    bundle.with_axes(name, values, axes)
                }
            };
        }
        Ok(bundle)
    }

    /// Replaces all weights by those in a safetensors file. It reads them all before it replaces
    /// any, so it needs memory for a second copy; [`open`](Self::open) does not.
    ///
    /// # Errors
    /// The file cannot be read, lacks a weight, has one in another shape, or has one that the model
    /// lacks. An optimiser's state and PyTorch's `num_batches_tracked` are ignored. Packed weights
    /// are an error too. No weight changes in any of these cases.
    #[doc(alias = "load_state_dict")]
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.load_from(&mut Safetensors::open(&path)?, path.as_ref())
    }

    pub(super) fn load_from(&mut self, file: &mut Safetensors, path: &Path) -> Result<()> {
        let (device, mut loaded) = (self.device().clone(), Vec::new());
        for (name, Tensor { axes, block, range }) in &self.tensors {
            let values = match &self.blocks[*block].place {
                Place::Wide(_) => Loaded::<T, D>::Wide(read(&device, file.array(name)?, axes)?),
                _ => {
                    self.memory(&self.blocks[*block])?;
                    Loaded::Weights(read(&device, file.array(name)?, axes)?)
                }
            };
            loaded.push((*block, range.clone(), values));
        }
        let is_known = |name: &str| {
            self.tensors.contains_key(name)
                || name.starts_with(OPTIMISER)
                || name.ends_with(".num_batches_tracked")
        };
        if let Some(name) = file.names().iter().find(|name| !is_known(name)) {
            fail!(InvalidFile, "{} has the tensor {name:?}, which the model lacks", path.display());
        }
        device.unrecorded(|| {
            for (block, range, values) in loaded {
                match values {
                    Loaded::Weights(values) => self.part_mut(block, range)?.assign(&values)?,
                    Loaded::Wide(values) => self.blocks[block].place = Place::Wide(values),
                }
            }
            Ok(())
        })
    }
}
