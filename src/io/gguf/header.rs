//! The header of a GGUF file: its metadata, and where its tensors lie.
//!
//! gguf-rs-lib reads each value and each tensor's description. Its reader of whole files will not do,
//! since it refuses version 2, and keys with a hyphen such as `gpt-oss.block_count`.

use std::collections::BTreeMap;
use std::format;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::string::String;
use std::vec::Vec;

use gguf_rs_lib::GGUFError;
use gguf_rs_lib::format::{GGUFTensorType, GGUFValueType, MetadataValue, TensorInfo};

use super::super::error;
use super::super::file::io_error;
use super::GgufValue;
use crate::error::{Error, Result};

/// The most bytes of a header. This is the limit of safetensors too.
const MAX_HEADER: u64 = 100_000_000;
/// The most values in its metadata, with the elements of arrays. Each takes 32 bytes in memory.
const MAX_VALUES: usize = 8_000_000;

#[derive(Debug)]
pub(super) struct Tensor {
    /// The outermost axis comes first, which is the reverse of the file's order.
    pub axes: Vec<usize>,
    pub of_type: GGUFTensorType,
    /// Where its bytes start in the file, and how many there are.
    pub start: u64,
    pub len: u64,
}

pub(super) struct Header {
    pub metadata: BTreeMap<String, GgufValue>,
    pub tensors: BTreeMap<String, Tensor>,
}

fn damaged(cause: GGUFError) -> Error {
    match cause {
        GGUFError::Io(cause) => io_error(cause),
        GGUFError::UnexpectedEof => error!(InvalidFile, "it is cut short"),
        cause => error!(InvalidFile, "its header is damaged, or too new: {cause}"),
    }
}

fn bytes<const N: usize>(reader: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes).map_err(io_error)
}

pub(super) fn read(file: &mut (impl Read + Seek)) -> Result<Header> {
    let all = file.seek(SeekFrom::End(0)).map_err(io_error)?;
    if all == 0 {
        return Err(error!(InvalidFile, "it is empty"));
    }
    file.rewind().map_err(io_error)?;
    let mut reader = BufReader::new(file).take(MAX_HEADER);
    let (metadata, described) =
        read_lists(&mut reader, all).map_err(|cause| match reader.limit() {
            0 => error!(InvalidFile, "its header has more than {MAX_HEADER} bytes"),
            _ => cause,
        })?;
    let alignment = metadata.get("general.alignment").map_or(Some(32), GgufValue::as_usize);
    let Some(alignment) = alignment.filter(|&bytes| bytes > 0) else {
        return Err(error!(InvalidFile, "its general.alignment is no positive integer"));
    };
    let first = (MAX_HEADER - reader.limit()).div_ceil(alignment as u64) * alignment as u64;
    let mut tensors = BTreeMap::new();
    for info in described {
        let tensor = locate(&info, first, all)?;
        if tensors.insert(info.name.clone(), tensor).is_some() {
            return Err(error!(InvalidFile, "it has two tensors called {:?}", info.name));
        }
    }
    Ok(Header { metadata, tensors })
}

/// Reads the metadata and the descriptions of the tensors, from a file of `all` bytes.
fn read_lists(
    reader: &mut impl Read,
    all: u64,
) -> Result<(BTreeMap<String, GgufValue>, Vec<TensorInfo>)> {
    let magic = bytes::<4>(reader)?;
    if &magic != b"GGUF" {
        let start = magic.escape_ascii();
        return Err(error!(InvalidFile, "it is no GGUF file: it begins with \"{start}\""));
    }
    match u32::from_le_bytes(bytes(reader)?) {
        2 | 3 => (),
        0x0200_0000 | 0x0300_0000 => {
            return Err(error!(
                Unsupported,
                "it is big-endian, and only little-endian GGUF is read"
            ));
        }
        other => return Err(error!(Unsupported, "it is GGUF of version {other}, not 2 or 3")),
    }
    let (tensors, keys) = (u64::from_le_bytes(bytes(reader)?), u64::from_le_bytes(bytes(reader)?));
    // No entry has fewer than eight bytes.
    if tensors.saturating_add(keys) > all / 8 {
        let claim = format!("{tensors} tensors and {keys} keys");
        return Err(error!(
            InvalidFile,
            "its header claims {claim}, but it is cut after {all} bytes"
        ));
    }
    let (mut metadata, mut values) = (BTreeMap::new(), 0);
    for _ in 0..keys {
        let key = MetadataValue::read_from(reader, GGUFValueType::String).map_err(damaged)?;
        let key = String::from(key.as_str().expect("it was read as a text"));
        let of_type =
            GGUFValueType::from_u32(u32::from_le_bytes(bytes(reader)?)).map_err(damaged)?;
        let value = MetadataValue::read_from(reader, of_type).map_err(damaged)?;
        values += count(&value);
        if values > MAX_VALUES {
            return Err(error!(InvalidFile, "its metadata has more than {MAX_VALUES} values"));
        } else if metadata.insert(key.clone(), GgufValue::of(value)).is_some() {
            return Err(error!(InvalidFile, "it has the key {key:?} twice"));
        }
    }
    let described = (0..tensors).map(|_| TensorInfo::read_from(reader).map_err(damaged));
    Ok((metadata, described.collect::<Result<_>>()?))
}

fn count(value: &MetadataValue) -> usize {
    1 + if let MetadataValue::Array(all) = value { all.values.iter().map(count).sum() } else { 0 }
}

/// Finds a tensor in a file of `all` bytes, whose first tensor starts at `first`.
fn locate(info: &TensorInfo, first: u64, all: u64) -> Result<Tensor> {
    let TensorInfo { name, dimensions, tensor_type, offset, .. } = info;
    let of_type = GGUFTensorType::from_u32(*tensor_type).map_err(damaged)?;
    let axes: Option<Vec<usize>> =
        dimensions.iter().rev().map(|&size| size.try_into().ok()).collect();
    let len = info.checked_element_count().and_then(|count| of_type.checked_calculate_size(count));
    let (Some(axes), Some(len)) = (axes, len) else {
        return Err(error!(InvalidFile, "{name:?} has the sizes {dimensions:?}, which overflow"));
    };
    let start = first.saturating_add(*offset);
    if len > 0 && start.saturating_add(len) > all {
        let claim = format!("{len} bytes of {name:?} from byte {start} on");
        return Err(error!(InvalidFile, "its header claims {claim}, but it is cut after {all}"));
    }
    Ok(Tensor { axes, of_type, start, len })
}
