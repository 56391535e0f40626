//! The values of a GGUF file's metadata.

use std::string::String;
use std::vec::Vec;

use gguf_rs_lib::format::MetadataValue;

/// A value in the [`metadata`](super::Gguf::metadata) of a GGUF file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum GgufValue {
    /// A truth value.
    Bool(bool),
    /// An integer of any of the format's eight types.
    Integer(i128),
    /// An `f32` or an `f64`.
    Float(f64),
    /// A text.
    String(String),
    /// Values of one type.
    Array(Vec<GgufValue>),
}

impl GgufValue {
    pub(super) fn of(value: MetadataValue) -> Self {
        match value {
            MetadataValue::Bool(value) => Self::Bool(value),
            MetadataValue::U8(value) => Self::Integer(value.into()),
            MetadataValue::I8(value) => Self::Integer(value.into()),
            MetadataValue::U16(value) => Self::Integer(value.into()),
            MetadataValue::I16(value) => Self::Integer(value.into()),
            MetadataValue::U32(value) => Self::Integer(value.into()),
            MetadataValue::I32(value) => Self::Integer(value.into()),
            MetadataValue::U64(value) => Self::Integer(value.into()),
            MetadataValue::I64(value) => Self::Integer(value.into()),
            MetadataValue::F32(value) => Self::Float(value.into()),
            MetadataValue::F64(value) => Self::Float(value),
            MetadataValue::String(text) => Self::String(text),
            MetadataValue::Array(all) => {
                Self::Array(all.values.into_iter().map(Self::of).collect())
            }
        }
    }

    /// The value, if it is a truth value.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = *self { Some(value) } else { None }
    }

    /// The value, if it is an integer that fits a `usize`.
    pub fn as_usize(&self) -> Option<usize> {
        if let Self::Integer(value) = *self { value.try_into().ok() } else { None }
    }

    /// The value, if it is a float.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Float(value) = *self { Some(value) } else { None }
    }

    /// The value, if it is a text.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The values, if it is an array.
    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(values) = self { Some(values) } else { None }
    }
}
