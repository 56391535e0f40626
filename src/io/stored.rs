//! An array in a file of any format, and how it becomes a matrix.

use core::fmt;
use std::boxed::Box;
use std::fs::File;
use std::io::{self, Read};
use std::string::String;
use std::vec::Vec;

use super::file::{about, io_error};
#[cfg(feature = "safetensors")]
use super::float8::Float8;
use super::{bytes, error};
use crate::device::Backend;
use crate::element::{Class, Element, Kind};
use crate::error::Result;
use crate::layout::{Layout, row_major};
use crate::matrix::Matrix;
use crate::shape::{Deep, MAX_RANK, Shape, Shown, element_count, pad, reserve};

/// How a file stores each element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encoding {
    Element(Kind),
    #[cfg(feature = "safetensors")]
    Float8(Float8),
}

impl Encoding {
    /// The name, and the size in bytes.
    fn describe(self) -> (&'static str, usize) {
        match self {
            Self::Element(kind) => (kind.name(), kind.size()),
            #[cfg(feature = "safetensors")]
            Self::Float8(format) => (format.name, 1),
        }
    }
}

/// What a header says.
#[derive(Debug)]
pub(super) struct Header {
    pub encoding: Encoding,
    pub axes: Vec<usize>,
    pub fortran_order: bool,
    pub big_endian: bool,
}

/// Where the elements come from. Nothing in it that borrows needs a `drop`, so that one statement
/// can take several arrays from one file.
#[cfg_attr(not(feature = "npy"), expect(dead_code))]
pub(super) enum Input<'a> {
    File(File),
    Lent(&'a mut dyn Read),
    /// An entry's number, and the length of its header.
    Entry(&'a mut dyn Archive, usize, u64),
}

impl Input<'_> {
    fn with(self, read: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
        match self {
            Self::File(mut file) => read(&mut file),
            Self::Lent(reader) => read(reader),
            Self::Entry(archive, index, header) => {
                let mut entry = archive.entry(index)?;
                io::copy(&mut entry.by_ref().take(header), &mut io::sink()).map_err(io_error)?;
                read(&mut entry)?;
                match entry.read(&mut [0]).map_err(io_error)? {
                    0 => Ok(()),
                    _ => Err(error!(InvalidFile, "it has more bytes than its header claims")),
                }
            }
        }
    }
}

pub(super) trait Archive {
    /// An entry, whose checksum is compared when a read finds its end.
    fn entry(&mut self, index: usize) -> Result<Box<dyn Read + '_>>;
}

/// An array whose header has been read, and whose elements have not.
///
/// It comes from `Stored::open_npy`, `Npz::array`, `Safetensors::array` or `Gguf::array`. It loads as
/// a matrix with the same number of axes. A matrix of two axes also takes an array of one axis, as a row,
/// and an array of no axes, as 1×1.
pub struct Stored<'a> {
    origin: String,
    header: Header,
    input: Input<'a>,
    /// Whether the elements are known to be there.
    certain: bool,
    merge_leading: bool,
}

impl fmt::Debug for Stored<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} of shape {:?}", self.origin, self.element_type(), self.axes())
    }
}

type Decode<'a, T> = &'a dyn Fn(&mut dyn Read, bool, usize, &mut Vec<T>) -> Result<()>;

impl<'a> Stored<'a> {
    /// Checks that the elements fit in the bytes that are `left`, if that number is known. It also
    /// checks that the axes other than 0 multiply to a size in bytes that fits in a `usize`.
    pub(super) fn new(
        origin: String,
        header: Header,
        input: Input<'a>,
        left: Option<u64>,
    ) -> Result<Self> {
        let ((name, size), axes) = (header.encoding.describe(), &header.axes);
        let claim = format_args!("{origin}: its header claims {name} of shape {axes:?}");
        let bytes = axes.iter().try_fold(size, |bytes, &len| bytes.checked_mul(len.max(1)));
        let Some(bytes) = bytes.map(|bytes| if axes.contains(&0) { 0 } else { bytes }) else {
            return Err(error!(InvalidFile, "{claim}, which is more than memory can hold"));
        };
        if let Some(left) = left
            && left < bytes as u64
        {
            return Err(error!(
                InvalidFile,
                "{claim}, or {bytes} bytes, but it is cut after {left}"
            ));
        }
        // An archive's sizes are only claims.
        let certain = left.is_some() && !matches!(input, Input::Entry(..));
        Ok(Self { origin, header, input, certain, merge_leading: false })
    }

    /// The length of each axis.
    pub fn axes(&self) -> &[usize] {
        &self.header.axes
    }

    /// The Rust name of its element type, such as `u8` or `Complex<f32>`. An 8-bit float has
    /// its name in safetensors, such as `F8_E4M3`.
    pub fn element_type(&self) -> &'static str {
        self.header.encoding.describe().0
    }

    /// Lets the array load as a matrix of fewer axes, by merging its leading axes into one. For two
    /// axes that is NumPy's `x.reshape(-1, x.shape[-1])`.
    #[must_use]
    pub fn fold_leading_axes(self) -> Self {
        Self { merge_leading: true, ..self }
    }

    /// Reads the elements into a new matrix.
    ///
    /// # Errors
    /// The elements are not of type `T`, the axes do not fit `S`, the file is cut or damaged, or
    /// the matrix cannot be allocated.
    pub fn load<T: Element, D: Backend, S: Shape>(self, device: &D) -> Result<Matrix<T, D, S>> {
        let (origin, held, asked) = (&self.origin, self.element_type(), T::KIND.name());
        let advice = match self.header.encoding {
            Encoding::Element(kind) if kind == T::KIND => {
                return self.decode(device, &bytes::read::<T, T>);
            }
            Encoding::Element(_) => "ask for that, or convert it with Stored::load_cast",
            #[cfg(feature = "safetensors")]
            Encoding::Float8(_) => "convert it with Stored::load_cast",
        };
        Err(error!(TypeMismatch, "{origin}: it holds {held}, not {asked}; {advice}"))
    }

    /// Like [`load`](Self::load), but converts the elements as [`cast`](crate::Elementwise::cast)
    /// does. It also takes the 8-bit floats of safetensors.
    ///
    /// # Errors
    /// As for `load`, except that the stored type may differ from `T`. It must not be complex if
    /// `T` is real, and its cargo feature must be on.
    pub fn load_cast<T: Element, D: Backend, S: Shape>(
        self,
        device: &D,
    ) -> Result<Matrix<T, D, S>> {
        let (origin, held, asked) = (&self.origin, self.element_type(), T::KIND.name());
        #[cfg_attr(not(feature = "safetensors"), expect(clippy::infallible_destructuring_match))]
        let kind = match self.header.encoding {
            Encoding::Element(kind) => kind,
            #[cfg(feature = "safetensors")]
            Encoding::Float8(format) => {
                let values: [T; 256] =
                    core::array::from_fn(|bits| crate::element::cast(format.value(bits as u8)));
                return self.decode(device, &|reader, big_endian, count, elements| {
                    let value = |bits: u8| values[usize::from(bits)];
                    bytes::read_with(reader, big_endian, count, elements, value)
                });
            }
        };
        let read = match kind {
            kind if kind.class() == Class::Complex && T::KIND.class() != Class::Complex => {
                let advice = "load it as that and take re(), im() or abs()";
                return Err(error!(
                    TypeMismatch,
                    "{origin}: it holds {held}, which has no cast to {asked}; {advice}"
                ));
            }
            Kind::Bool => bytes::read::<bool, T>,
            Kind::I8 => bytes::read::<i8, T>,
            Kind::I16 => bytes::read::<i16, T>,
            Kind::I32 => bytes::read::<i32, T>,
            Kind::I64 => bytes::read::<i64, T>,
            Kind::U8 => bytes::read::<u8, T>,
            Kind::U16 => bytes::read::<u16, T>,
            Kind::U32 => bytes::read::<u32, T>,
            Kind::U64 => bytes::read::<u64, T>,
            Kind::F32 => bytes::read::<f32, T>,
            Kind::F64 => bytes::read::<f64, T>,
            #[cfg(feature = "half")]
            Kind::F16 => bytes::read::<half::f16, T>,
            #[cfg(feature = "half")]
            Kind::Bf16 => bytes::read::<half::bf16, T>,
            #[cfg(feature = "complex")]
            Kind::C32 => bytes::read::<num_complex::Complex<f32>, T>,
            #[cfg(feature = "complex")]
            Kind::C64 => bytes::read::<num_complex::Complex<f64>, T>,
            _ => {
                return Err(error!(
                    TypeMismatch,
                    "{origin}: it holds {held}, which needs fusemat's cargo feature `half`"
                ));
            }
        };
        self.decode(device, &read)
    }

    fn decode<T: Element, D: Backend, S: Shape>(
        self,
        device: &D,
        read: Decode<'_, T>,
    ) -> Result<Matrix<T, D, S>> {
        let Self { origin, header, input, certain, merge_leading } = self;
        about(origin, || {
            let (axes, shape) = (&header.axes[..], shape_for::<S>(&header.axes, merge_leading)?);
            let (rows, cols) = shape.dims();
            let mut elements = if certain { reserve((rows, cols), 0)? } else { Vec::new() };
            let count = element_count::<T>((rows, cols))?;
            input.with(|reader| read(reader, header.big_endian, count, &mut elements))?;
            match axes.len() {
                rank if rank < 2 || count == 0 || !header.fortran_order => {
                    Matrix::from_vec(device, shape, elements)
                }
                ..=MAX_RANK => reversed(device, shape, axes, &elements),
                _ => Matrix::from_fn(device, shape, |row, col| {
                    elements[fortran_place(row * cols + col, axes)]
                }),
            }
        })
    }
}

/// The shape that an array with those axes loads as.
fn shape_for<S: Shape>(axes: &[usize], merge_leading: bool) -> Result<S> {
    let (count, rank) = (axes.len(), S::RANK);
    if count > rank && !merge_leading {
        let advice = "ask for a shape with as many, or use Stored::fold_leading_axes";
        return Err(error!(
            ShapeMismatch,
            "it has the {count} axes {axes:?}, not {rank}; {advice}"
        ));
    } else if count < rank && rank > 2 {
        let advice = "ask for a shape with as many, and reshape it";
        return Err(error!(ShapeMismatch, "it has the axes {axes:?}, not {rank} axes; {advice}"));
    }
    let (leading, rest) = axes.split_at(count.saturating_sub(rank - 1));
    let mut sizes = pad(rest, 1);
    sizes[MAX_RANK - rank] = leading.iter().product();
    let shape = S::of_padded(sizes);
    if shape.sizes().as_ref() != &sizes[MAX_RANK - rank..] {
        return Err(error!(
            ShapeMismatch,
            "it has the shape {axes:?}, not {}",
            Shown(shape.sizes().as_ref())
        ));
    }
    Ok(shape)
}

/// The matrix of an array with those axes, whose `elements` are in Fortran order.
fn reversed<T: Element, D: Backend, S: Shape>(
    device: &D,
    shape: S,
    axes: &[usize],
    elements: &[T],
) -> Result<Matrix<T, D, S>> {
    let (sizes, (rows, cols)) = (pad(axes, 1), shape.dims());
    assert!(elements.len() == rows * cols && elements.len() == sizes.iter().product::<usize>());
    let mut strides = row_major(core::array::from_fn(|slot| sizes[MAX_RANK - 1 - slot]));
    strides.reverse();
    let source = Layout::of(elements.as_ptr(), shape).with(sizes, strides);
    // SAFETY: the slice has as many elements as the new layout, which the upload fills.
    unsafe {
        Matrix::create(device, shape, |new| {
            device.upload::<T, Deep>(&source, &Layout::contiguous(new, sizes))
        })
    }
}

/// Where the element that is number `index` in C order comes in Fortran order.
fn fortran_place(index: usize, axes: &[usize]) -> usize {
    axes.iter().rfold((index, 0), |(rest, place), len| (rest / len, place * len + rest % len)).1
}
