//! An array in a file of any format, and how it becomes a matrix.

use core::fmt;
use std::boxed::Box;
use std::fs::File;
use std::io::{self, Read};
use std::string::String;
use std::vec::Vec;

use super::file::{about, io_error};
use super::{bytes, error};
use crate::device::Backend;
use crate::element::{Class, Element, Kind};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::region::Region;
use crate::shape::{Shape, element_count, reserve};

/// What a header says.
#[derive(Debug)]
pub(super) struct Layout {
    pub kind: Kind,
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
/// It comes from `Stored::open_npy`, `Npz::array` or `Safetensors::array`. An array of one axis
/// loads as one row, and one of no axes as a 1×1 matrix.
pub struct Stored<'a> {
    origin: String,
    layout: Layout,
    input: Input<'a>,
    /// Whether the elements are known to be there.
    certain: bool,
    fold: bool,
}

impl fmt::Debug for Stored<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} of shape {:?}", self.origin, self.element_type(), self.axes())
    }
}

type Decode<T> = fn(&mut dyn Read, bool, usize, &mut Vec<T>) -> Result<()>;

impl<'a> Stored<'a> {
    /// Checks that the elements fit in the bytes that are `left`, if that is known.
    /// The product of the axes that are not 0, in bytes,
    /// fits in a `usize` from here on.
    pub(super) fn new(
        origin: String,
        layout: Layout,
        input: Input<'a>,
        left: Option<u64>,
    ) -> Result<Self> {
        let Layout { kind, axes, .. } = &layout;
        let claim = format_args!("{origin}: its header claims {} of shape {axes:?}", kind.name());
        let bytes = axes.iter().try_fold(kind.size(), |bytes, &len| bytes.checked_mul(len.max(1)));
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
        Ok(Self { origin, layout, input, certain, fold: false })
    }

    /// The length of each axis.
    pub fn axes(&self) -> &[usize] {
        &self.layout.axes
    }

    /// The Rust name of its element type, such as `u8` or `Complex<f32>`.
    pub fn element_type(&self) -> &'static str {
        self.layout.kind.name()
    }

    /// Lets it load with more than two axes: all but the last become the rows, as in NumPy's
    /// `x.reshape(-1, x.shape[-1])`.
    #[must_use]
    pub fn fold_leading_axes(self) -> Self {
        Self { fold: true, ..self }
    }

    /// Reads the elements into a new matrix.
    ///
    /// # Errors
    /// They are not of type `T`, the axes do not fit `S`, the file is cut or damaged, or the
    /// matrix cannot be allocated.
    pub fn load<T: Element, D: Backend, S: Shape>(self, device: &D) -> Result<Matrix<T, D, S>> {
        let (origin, held, asked) = (&self.origin, self.element_type(), T::KIND.name());
        if self.layout.kind != T::KIND {
            let advice = "ask for that, or convert it with Stored::load_cast";
            return Err(error!(TypeMismatch, "{origin}: it holds {held}, not {asked}; {advice}"));
        }
        self.decode(device, bytes::read::<T, T>)
    }

    /// Like [`load`](Self::load), but converts the elements as [`cast`](crate::Elementwise::cast)
    /// does.
    ///
    /// # Errors
    /// As for `load`; but of the types only complex to real is refused, and those whose cargo
    /// feature is off.
    pub fn load_cast<T: Element, D: Backend, S: Shape>(
        self,
        device: &D,
    ) -> Result<Matrix<T, D, S>> {
        let (origin, held, asked) = (&self.origin, self.element_type(), T::KIND.name());
        let read = match self.layout.kind {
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
        self.decode(device, read)
    }

    fn decode<T: Element, D: Backend, S: Shape>(
        self,
        device: &D,
        read: Decode<T>,
    ) -> Result<Matrix<T, D, S>> {
        let Self { origin, layout, input, certain, fold } = self;
        about(origin, || {
            let (axes, (&cols, leading)) =
                (&layout.axes, layout.axes.split_last().unwrap_or((&1, &[])));
            if leading.len() > 1 && !fold {
                let advice = "to make rows of all but the last, use Stored::fold_leading_axes";
                return Err(error!(
                    ShapeMismatch,
                    "it has the {} axes {axes:?}; {advice}",
                    axes.len()
                ));
            }
            let dims = (leading.iter().product(), cols);
            let shape = S::of_dims(dims);
            if shape.dims() != dims {
                let (rows, cols) = shape.dims();
                return Err(error!(ShapeMismatch, "it has the shape {axes:?}, not {rows}×{cols}"));
            }

            let mut elements = if certain { reserve(dims, 0)? } else { Vec::new() };
            let count = element_count::<T>(dims)?;
            input.with(|reader| read(reader, layout.big_endian, count, &mut elements))?;
            match leading {
                [_] if layout.fortran_order => transposed(device, shape, &elements),
                [_, _, ..] if layout.fortran_order => Matrix::from_fn(device, shape, |row, col| {
                    elements[col * dims.0 + fortran_place(row, leading)]
                }),
                _ => Matrix::from_vec(device, shape, elements),
            }
        })
    }
}

/// The matrix whose columns follow each other in `elements`.
fn transposed<T: Element, D: Backend, S: Shape>(
    device: &D,
    shape: S,
    elements: &[T],
) -> Result<Matrix<T, D, S>> {
    let (rows, cols) = shape.dims();
    assert_eq!(elements.len(), rows * cols);
    let source = Region::dense(elements.as_ptr(), (cols, rows)).transposed();
    // SAFETY: the slice has as many elements as the new region, which the upload fills.
    unsafe { Matrix::create(device, shape, |new| device.upload::<T>(source, new)) }
}

/// Where the element that is number `index` in C order comes in Fortran order.
fn fortran_place(index: usize, axes: &[usize]) -> usize {
    axes.iter().rfold((index, 0), |(rest, place), len| (rest / len, place * len + rest % len)).1
}
