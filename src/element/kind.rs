//! Element types as run-time values.

/// Names an element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
    /// Not an element: a layout of this kind has no memory, and gives each element's number.
    Position,
    /// Not elements either: a layout of one of these five kinds is a quantised right factor, and
    /// lies as `device/quantized.rs` says.
    Q8_0,
    Q4_0,
    Q5_0,
    Q4K,
    Q6K,
}

/// The groups of element types that share one definition of each operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Boolean,
    Int,
    Float,
    Complex,
}

impl Kind {
    /// The size of one element in bytes.
    #[inline(always)]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
            Self::Position => 0,
            Self::Q8_0 | Self::Q4_0 | Self::Q5_0 | Self::Q4K | Self::Q6K => 1,
        }
    }

    #[inline(always)]
    pub const fn class(self) -> Class {
        match self {
            Self::Bool => Class::Boolean,
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => Class::Float,
            Self::C32 | Self::C64 => Class::Complex,
            _ => Class::Int,
        }
    }

    /// The name of the Rust type.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 | Self::Position => "u64",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::C32 => "Complex<f32>",
            Self::C64 => "Complex<f64>",
            Self::Q8_0 => "Q8_0",
            Self::Q4_0 => "Q4_0",
            Self::Q5_0 => "Q5_0",
            Self::Q4K => "Q4_K",
            Self::Q6K => "Q6_K",
        }
    }

    /// The type of the real part.
    pub const fn part(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            _ => self,
        }
    }

    /// The type of the values that a layout of this kind gives.
    pub const fn value(self) -> Self {
        match self {
            Self::Position => Self::U64,
            _ if self.is_quantized() => Self::F32,
            _ => self,
        }
    }

    #[inline(always)]
    pub const fn is_quantized(self) -> bool {
        matches!(self, Self::Q8_0 | Self::Q4_0 | Self::Q5_0 | Self::Q4K | Self::Q6K)
    }

    /// The type that it is computed in.
    pub const fn wide(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    #[inline(always)]
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// The cost per element of `instructions` vector instructions on this type, in bytes of
    /// vector register processed. Half floats also pay for their conversions.
    pub const fn cost(self, instructions: usize) -> usize {
        if self.is_half() { (instructions + 12) * 4 } else { instructions * self.size() }
    }
}
