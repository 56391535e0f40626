//! GGUF, the format of llama.cpp's models.

mod header;
mod value;

use std::collections::BTreeMap;
use std::format;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::string::String;
use std::vec::Vec;

use gguf_rs_lib::format::GGUFTensorType as Type;

use super::error;
use super::file::{self, about, io_error};
use super::stored::{Encoding, Header, Input, Stored};
use crate::device::Backend;
use crate::element::{Kind, Quantization};
use crate::error::Result;
use crate::matrix::Quantized;
use crate::matrix::quantized::zero_bytes;
use header::Tensor;
pub use value::GgufValue;

const TYPES: [(Type, Kind); 13] = [
    (Type::F32, Kind::F32),
    (Type::F16, Kind::F16),
    (Type::BF16, Kind::Bf16),
    (Type::F64, Kind::F64),
    (Type::I8, Kind::I8),
    (Type::I16, Kind::I16),
    (Type::I32, Kind::I32),
    (Type::I64, Kind::I64),
    (Type::Q8_0, Kind::Q8_0),
    (Type::Q4_0, Kind::Q4_0),
    (Type::Q5_0, Kind::Q5_0),
    (Type::Q4_K, Kind::Q4K),
    (Type::Q6_K, Kind::Q6K),
];

/// An open GGUF file, of version 2 or 3.
///
/// A tensor's axes are in NumPy's order, which is the reverse of the file's. So the weights of a
/// linear layer are outputs×inputs.
///
/// ```no_run
/// use fusemat::io::Gguf;
/// use fusemat::prelude::*;
///
/// let (dev, mut file) = (Cpu::new(), Gguf::open("model.gguf")?);
/// println!("{:?}", file.metadata().get("general.architecture"));
/// let gain: Matrix<f32> = file.array("blk.0.ffn_norm.weight")?.load_cast(&dev)?;
/// let up = file.quantized("blk.0.ffn_up.weight", &dev)?;
/// let y = gain.times(&up).eval()?;
/// # Ok::<(), fusemat::Error>(())
/// ```
pub struct Gguf<R = File> {
    origin: String,
    reader: R,
    header: header::Header,
}

impl<R> core::fmt::Debug for Gguf<R> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Gguf").field("origin", &self.origin).finish_non_exhaustive()
    }
}

impl Gguf {
    /// Reads a file's header.
    ///
    /// # Errors
    /// The file cannot be opened, is of another format, or holds less than its header claims.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (file, origin) = file::open(path.as_ref())?;
        Self::new(file, origin)
    }
}

impl<R: Read + Seek> Gguf<R> {
    /// Like [`open`](Gguf::open), from the whole of a reader.
    ///
    /// # Errors
    /// As for `open`.
    pub fn from_reader(reader: R) -> Result<Self> {
        Self::new(reader, file::READER.into())
    }

    fn new(mut reader: R, origin: String) -> Result<Self> {
        let header = about(&origin, || header::read(&mut reader))?;
        Ok(Self { origin, reader, header })
    }

    /// The names of its tensors, sorted.
    pub fn names(&self) -> Vec<String> {
        self.header.tensors.keys().cloned().collect()
    }

    /// Its keys and values, such as a model's sizes and its tokens.
    pub fn metadata(&self) -> &BTreeMap<String, GgufValue> {
        &self.header.metadata
    }

    /// A tensor, and what errors call it.
    fn tensor(&self, name: &str) -> Result<(&Tensor, String)> {
        let found = self.header.tensors.get(name);
        let tensor =
            about(&self.origin, || found.ok_or_else(|| file::no_such_array(name, &self.names())))?;
        Ok((tensor, format!("{}, tensor {name:?}", self.origin)))
    }

    fn kind(&self, name: &str) -> Result<Kind> {
        let (Tensor { of_type, .. }, origin) = self.tensor(name)?;
        TYPES.iter().find(|known| known.0 == *of_type).map(|known| known.1).ok_or_else(|| {
            let held = of_type.name();
            error!(
                Unsupported,
                "{origin}: it holds {held}, but the block types that fusemat reads are Q8_0, Q4_0, Q5_0, Q4_K and Q6_K"
            )
        })
    }

    /// The length of each axis of a tensor.
    ///
    /// # Errors
    /// There is no tensor of that name.
    pub fn axes(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.tensor(name)?.0.axes)
    }

    /// A tensor's block type, or `None` if it holds plain elements.
    ///
    /// # Errors
    /// There is no tensor of that name, or it has another block type.
    pub fn quantization(&self, name: &str) -> Result<Option<Quantization>> {
        self.kind(name).map(|kind| kind.is_quantized().then(|| Quantization::of(kind)))
    }

    /// Finds a tensor of plain elements.
    ///
    /// # Errors
    /// There is no tensor of that name, or it is quantised.
    pub fn array(&mut self, name: &str) -> Result<Stored<'_>> {
        let (kind, (&Tensor { ref axes, start, len, .. }, origin)) =
            (self.kind(name)?, self.tensor(name)?);
        if kind.is_quantized() {
            let held = kind.name();
            return Err(error!(
                TypeMismatch,
                "{origin}: it holds {held}; read it with Gguf::quantized"
            ));
        }
        let (encoding, axes) = (Encoding::Element(kind), axes.clone());
        about(&origin, || self.reader.seek(SeekFrom::Start(start)).map_err(io_error))?;
        let header = Header { encoding, axes, fortran_order: false, big_endian: false };
        Stored::new(origin, header, Input::Lent(&mut self.reader), Some(len))
    }

    /// Reads a quantised tensor of outputs×inputs, as a right factor of inputs×outputs. If the tensor
    /// has more axes, the leading ones count as outputs.
    ///
    /// # Errors
    /// There is no tensor of that name, it is plain or has another block type, or memory runs out.
    pub fn quantized<D: Backend>(&mut self, name: &str, device: &D) -> Result<Quantized<D>> {
        self.quantized_side_by_side(&[name], device)
    }

    /// Reads tensors with one block type and the same inputs as one factor.
    pub(crate) fn quantized_side_by_side<D: Backend>(
        &mut self,
        names: &[&str],
        device: &D,
    ) -> Result<Quantized<D>> {
        let (mut parts, mut outputs, mut all) = (Vec::new(), 0usize, 0u64);
        let (kind, inputs) =
            (self.kind(names[0])?, *self.axes(names[0])?.last().expect("it has an axis"));
        for name in names {
            let (own, (tensor, origin)) = (self.kind(name)?, self.tensor(name)?);
            let [held, first] = [own, kind].map(Kind::name);
            if own != kind {
                let other = names[0];
                return Err(error!(
                    TypeMismatch,
                    "{origin}: it holds {held}, so it cannot be joined to {other:?}, which holds {first}"
                ));
            } else if !own.is_quantized() {
                return Err(error!(
                    TypeMismatch,
                    "{origin}: it holds {held}; read it with Gguf::array"
                ));
            }
            let leading = tensor.axes.iter().rev().skip(1);
            outputs =
                outputs.saturating_add(leading.fold(1, |count, &size| size.saturating_mul(count)));
            all = all.saturating_add(tensor.len);
            parts.push((tensor.start, tensor.len as usize));
        }
        about(self.tensor(names[0])?.1, || {
            let mut blocks = zero_bytes(all.try_into().unwrap_or(usize::MAX))?;
            let mut rest = &mut blocks[..];
            for (start, len) in parts {
                let own = rest.split_off_mut(..len).expect("the lengths add up");
                self.reader.seek(SeekFrom::Start(start)).map_err(io_error)?;
                self.reader.read_exact(own).map_err(io_error)?;
            }
            Quantized::from_blocks(device, Quantization::of(kind), (inputs, outputs), &blocks)
        })
    }
}
