//! The file that a store of parameters takes its weights from.

use std::string::String;
use std::vec::Vec;

use super::fail;
use super::parameters::Vector;
use crate::Result;
#[cfg(feature = "gguf")]
use crate::io::Gguf;
use crate::io::{Safetensors, Stored};
use crate::prelude::*;

pub(super) enum Source {
    Safetensors(Safetensors),
    #[cfg(feature = "gguf")]
    Gguf(Gguf),
}

/// Leading axes of size 1 do not count, so a bias may be stored as a row.
fn have_same_shape(stored: &[usize], wanted: &[usize]) -> bool {
    let is_one = |size: &&usize| **size == 1;
    stored.iter().skip_while(is_one).eq(wanted.iter().skip_while(is_one))
}

/// Reads a tensor that must have those axes, as one axis.
pub(super) fn read<T: Float, D: Backend>(
    device: &D,
    stored: Stored<'_>,
    axes: &[usize],
) -> Result<Vector<T, D>> {
    if !have_same_shape(stored.axes(), axes) {
        fail!(ShapeMismatch, "{stored:?}, but the model needs the shape {axes:?}");
    }
    stored.fold_leading_axes().load_cast(device)
}

impl Source {
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Safetensors(file) => file.names(),
            #[cfg(feature = "gguf")]
            Self::Gguf(file) => file.names(),
        }
    }

    pub fn axes(&mut self, name: &str) -> Result<Vec<usize>> {
        match self {
            Self::Safetensors(file) => Ok(file.array(name)?.axes().into()),
            #[cfg(feature = "gguf")]
            Self::Gguf(file) => file.axes(name).map(Vec::from),
        }
    }

    pub fn array(&mut self, name: &str) -> Result<Stored<'_>> {
        match self {
            Self::Safetensors(file) => file.array(name),
            #[cfg(feature = "gguf")]
            Self::Gguf(file) => file.array(name),
        }
    }

    pub fn quantization(&mut self, name: &str) -> Result<Option<Quantization>> {
        match self {
            Self::Safetensors(file) => file.array(name).map(|_| None),
            #[cfg(feature = "gguf")]
            Self::Gguf(file) => file.quantization(name),
        }
    }

    /// Reads tensors with those names and axes as one factor, unless all are plain.
    #[cfg(feature = "gguf")]
    pub fn quantized<D: Backend>(
        &mut self,
        device: &D,
        parts: &[(&str, &[usize])],
    ) -> Result<Option<Quantized<D>>> {
        let Self::Gguf(file) = self else { return Ok(None) };
        let mut is_plain = true;
        for &(name, axes) in parts {
            let stored = file.axes(name)?;
            if !have_same_shape(stored, axes) {
                fail!(
                    ShapeMismatch,
                    "{name:?} has the shape {stored:?}, but the model needs {axes:?}"
                );
            }
            is_plain &= file.quantization(name)?.is_none();
        }
        let names = Vec::from_iter(parts.iter().map(|part| part.0));
        (!is_plain).then(|| file.quantized_side_by_side(&names, device)).transpose()
    }
}
