//! The safetensors format. Its own crate checks and prints the header; the elements are streamed,
//! so that a file need not fit in the host's memory.

use core::cmp::Reverse;
use std::format;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::string::String;
use std::vec::Vec;

use safetensors::tensor::{Dtype, Metadata, TensorInfo};

use super::file::{self, about, io_error};
use super::stored::{Input, Layout, Stored};
use super::{Bundle, error};
use crate::element::Kind;
use crate::error::Result;

const TYPES: [(Kind, Dtype); 14] = [
    (Kind::Bool, Dtype::BOOL),
    (Kind::I8, Dtype::I8),
    (Kind::I16, Dtype::I16),
    (Kind::I32, Dtype::I32),
    (Kind::I64, Dtype::I64),
    (Kind::U8, Dtype::U8),
    (Kind::U16, Dtype::U16),
    (Kind::U32, Dtype::U32),
    (Kind::U64, Dtype::U64),
    (Kind::F16, Dtype::F16),
    (Kind::Bf16, Dtype::BF16),
    (Kind::F32, Dtype::F32),
    (Kind::F64, Dtype::F64),
    (Kind::C32, Dtype::C64),
];

/// The format's limit on the text of a header.
const MAX_HEADER: u64 = 100_000_000;

/// An open safetensors file.
///
/// ```
/// use fusemat::io::{Bundle, Safetensors};
/// use fusemat::prelude::*;
///
/// let path = std::env::temp_dir().join("fusemat-weights.safetensors");
/// let (weights, bias) = (Matrix::new([[1.0f32, 2.0], [3.0, 4.0]]), Matrix::new([[0.5f32, 0.25]]));
/// Bundle::new().with("weights", &weights).with_axes("bias", &bias, &[2]).write_safetensors(&path)?;
///
/// let loaded: Matrix<f32> = Safetensors::open(&path)?.array("bias")?.load(&Cpu::new())?;
/// assert_eq!(loaded, bias);
/// # Ok::<(), fusemat::Error>(())
/// ```
#[derive(Debug)]
pub struct Safetensors<R = File> {
    origin: String,
    reader: R,
    header: Metadata,
    /// Where the elements start.
    start: u64,
    names: Vec<String>,
}

impl Safetensors {
    /// Reads a file's header.
    ///
    /// # Errors
    /// The file cannot be opened, is cut, or is of another format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        file::open(path.as_ref()).and_then(|(file, origin)| Self::new(file, origin))
    }
}

/// The header, and where it ends.
fn read_header(reader: &mut (impl Read + Seek)) -> Result<(Metadata, u64)> {
    let (all, mut first) = (reader.seek(SeekFrom::End(0)).map_err(io_error)?, [0; 8]);
    if all == 0 {
        return Err(error!(InvalidFile, "it is empty"));
    }
    reader.rewind().and_then(|()| reader.read_exact(&mut first)).map_err(io_error)?;
    let len = u64::from_le_bytes(first);
    if len > MAX_HEADER {
        return Err(error!(
            InvalidFile,
            "it is no safetensors file: it begins with \"{}\"",
            first.escape_ascii()
        ));
    }
    let Some(left) = all.checked_sub(8 + len) else {
        return Err(error!(
            InvalidFile,
            "its header claims {len} bytes, but it is cut after {all}"
        ));
    };
    let header: Metadata = serde_json::from_reader(std::io::BufReader::new(reader.take(len)))
        .map_err(|cause| error!(InvalidFile, "its header is damaged: {cause}"))?;
    match header.data_len() as u64 {
        claimed if claimed == left => Ok((header, 8 + len)),
        claimed => Err(error!(
            InvalidFile,
            "it is cut or damaged: its header claims {claimed} bytes of tensors, but {left} follow"
        )),
    }
}

impl<R: Read + Seek> Safetensors<R> {
    /// Like [`open`](Safetensors::open), from the whole of a reader.
    ///
    /// # Errors
    /// As for `open`.
    pub fn from_reader(reader: R) -> Result<Self> {
        Self::new(reader, file::READER.into())
    }

    fn new(mut reader: R, origin: String) -> Result<Self> {
        let (header, start) = about(&origin, || read_header(&mut reader))?;
        let mut names = header.offset_keys();
        names.sort();
        Ok(Self { origin, reader, header, start, names })
    }

    /// The names of its tensors, sorted.
    pub fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    /// Finds one tensor.
    ///
    /// # Errors
    /// There is none of that name, or no matrix can hold its element type.
    pub fn array(&mut self, name: &str) -> Result<Stored<'_>> {
        let found = self.header.info(name).ok_or_else(|| file::no_such_array(name, &self.names));
        let TensorInfo { dtype, shape, data_offsets: (from, to) } = about(&self.origin, || found)?;
        let origin = format!("{}, tensor {name:?}", self.origin);
        let Some(&(kind, _)) = TYPES.iter().find(|entry| entry.1 == *dtype) else {
            return Err(error!(TypeMismatch, "{origin}: it holds {dtype}, which no matrix can"));
        };
        about(&origin, || {
            self.reader.seek(SeekFrom::Start(self.start + *from as u64)).map_err(io_error)
        })?;
        let layout = Layout { kind, axes: shape.clone(), fortran_order: false, big_endian: false };
        Stored::new(origin, layout, Input::Lent(&mut self.reader), Some((to - from) as u64))
    }
}

impl Bundle<'_> {
    /// Writes a safetensors file.
    ///
    /// # Errors
    /// Two names are equal, some axes do not fit their matrix, an element type is `Complex<f64>`,
    /// a device reports a fault, or the file cannot be written. An old file stays whole then.
    pub fn write_safetensors(&self, path: impl AsRef<Path>) -> Result<()> {
        file::replace(path.as_ref(), |writer| self.write_safetensors_to(writer))
    }

    /// Like [`write_safetensors`](Self::write_safetensors), to a writer.
    ///
    /// # Errors
    /// As for `write_safetensors`.
    pub fn write_safetensors_to(&self, mut writer: impl Write) -> Result<()> {
        // With the widest elements first, each tensor is aligned for readers that map the file.
        let mut entries: Vec<_> = self.checked()?.iter().collect();
        entries.sort_by_key(|entry| Reverse(entry.kind.size()));
        let (mut tensors, mut end) = (Vec::new(), 0usize);
        for entry in &entries {
            let Some(&(kind, dtype)) = TYPES.iter().find(|known| known.0 == entry.kind) else {
                return Err(error!(
                    Unsupported,
                    "safetensors has no {}; use .npz",
                    entry.kind.name()
                ));
            };
            if entry.name == "__metadata__" {
                return Err(error!(Unsupported, "safetensors reserves the name __metadata__"));
            }
            let start = end;
            end = end.saturating_add(entry.axes.iter().product::<usize>() * kind.size());
            tensors.push((
                entry.name.clone(),
                TensorInfo { dtype, shape: entry.axes.clone(), data_offsets: (start, end) },
            ));
        }
        let header = Metadata::new(None, tensors).map_err(|cause| error!(Overflow, "{cause}"))?;
        let mut text = serde_json::to_vec(&header).map_err(|cause| error!(Io, "{cause}"))?;
        text.resize(text.len().next_multiple_of(8), b' ');
        if text.len() as u64 > MAX_HEADER {
            return Err(error!(Overflow, "the header would have more than {MAX_HEADER} bytes"));
        }
        writer
            .write_all(&[&(text.len() as u64).to_le_bytes(), &text[..]].concat())
            .map_err(io_error)?;
        entries.iter().try_for_each(|entry| (entry.write)(&mut writer))?;
        writer.flush().map_err(io_error)
    }
}
