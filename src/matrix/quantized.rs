//! Right factors whose weights take a few bits each.

use core::fmt;
use std::vec::Vec;

use super::{AsViewMut, Factor, FactorSeal, Indices, Matrix};
use crate::device::call::{Dequantize, typed};
use crate::device::quantized::{self, WIDTH};
use crate::device::{Backend, Cpu, Device, link_decoders};
use crate::element::{Float, Quantization};
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::layout::{Layout, Layout2d};
use crate::node::Leaf;
use crate::shape::{Dim, assert_two_axes, element_count, reserve};

/// About how many bytes of panels pass through the host at a time.
const PIECE_BYTES: usize = 1 << 20;

/// A matrix of weights in blocks of small integers, as the right factor of
/// [`times`](crate::Elementwise::times). It comes from [`quantize`](crate::Elementwise::quantize), or
/// from a GGUF file. Each block is a part of one column.
///
/// The left factor is `f32` or a half float, and is not rounded. So a product is that of the
/// [dequantised](Self::dequantize) weights, although they are never all in memory. On a tape, a gradient
/// passes through to the left factor.
///
/// ```
/// use fusemat::prelude::*;
///
/// let dev = Cpu::new();
/// let weight = Matrix::from_fn(&dev, (3, 64), |row, col| (row * (col % 2)) as f32)?; // outputs×inputs
/// let w = weight.t().quantize(Quantization::Q4_0)?;
///
/// let x = Matrix::<f32>::ones(&dev, (1, 64))?;
/// assert_eq!((x.times(&w) - 40.0).relu().eval()?.to_vec()?, [0.0, 0.0, 24.0]);
/// # Ok::<(), fusemat::Error>(())
/// ```
#[doc(alias = "QTensor", alias = "quantised")]
pub struct Quantized<D: Device = Cpu> {
    /// A row for each panel.
    panels: Matrix<u8, D>,
    quantization: Quantization,
    shape: (usize, usize),
}

/// The size of the blocks of a matrix, and that of one column's.
pub(crate) fn block_sizes(of: Quantization, (rows, cols): (usize, usize)) -> Result<[usize; 2]> {
    element_count::<f32>((rows, cols.saturating_add(WIDTH)))?;
    let len = of.block_len();
    if !rows.is_multiple_of(len) {
        let text = format_args!(
            "a {rows}×{cols} factor cannot be {of}: its inner size of {rows} is no multiple of the block of {len}"
        );
        return Err(Error::with_text(ErrorKind::ShapeMismatch, text));
    }
    let column = rows / len * of.block_bytes();
    Ok([cols * column, column])
}

/// That many zeros, or an error if they cannot be allocated.
pub(crate) fn zero_bytes(len: usize) -> Result<Vec<u8>> {
    let mut bytes = reserve::<u8>((1, len), 0)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

/// How many panels pass through the host at a time, given the size of a column.
fn panels_in_a_piece(column: usize) -> usize {
    (PIECE_BYTES / (WIDTH * column)).max(1)
}

impl<D: Backend> Quantized<D> {
    /// Takes blocks as GGUF files have them: all those of the first column, then those of the second,
    /// and so on. The shape is inputs×outputs.
    ///
    /// # Errors
    /// The number of rows is no multiple of the block's length, the slice has another size than that
    /// shape's blocks, or the device cannot allocate.
    pub fn from_blocks(
        device: &D,
        quantization: Quantization,
        shape: (usize, usize),
        blocks: &[u8],
    ) -> Result<Self> {
        const { assert!(!D::INLINE, "quantised weights need a device with a heap") };
        let [all, column] = block_sizes(quantization, shape)?;
        if blocks.len() != all {
            let text = "the blocks of a {}×{} factor have {} bytes, but the slice has {}";
            refuse!(LengthMismatch, text, shape.0, shape.1, all, blocks.len());
        }
        link_decoders();
        let mut panels = Matrix::zeros(device, (shape.1.div_ceil(WIDTH), WIDTH * column))?;
        if all > 0 {
            let step = panels_in_a_piece(column);
            for (first, columns) in (0..).step_by(step).zip(blocks.chunks(step * WIDTH * column)) {
                let count = columns.len().div_ceil(WIDTH * column);
                let mut piece = zero_bytes(count * WIDTH * column)?;
                for (col, blocks) in columns.chunks(column).enumerate() {
                    let panel = &mut piece[col / WIDTH * WIDTH * column..];
                    quantized::interleave(quantization, blocks, panel, col % WIDTH);
                }
                panels.view_mut(first..first + count, ..)?.copy_from_slice(&piece)?;
            }
        }
        Ok(Self { panels, quantization, shape })
    }

    /// The blocks, as [`from_blocks`](Self::from_blocks) takes them.
    ///
    /// # Errors
    /// They cannot be allocated, or the device reports a fault.
    pub fn to_blocks(&self) -> Result<Vec<u8>> {
        let [all, column] = block_sizes(self.quantization, self.shape)?;
        let mut blocks = zero_bytes(all)?;
        if all > 0 {
            let step = panels_in_a_piece(column);
            for (first, columns) in
                (0..).step_by(step).zip(blocks.chunks_mut(step * WIDTH * column))
            {
                let count = columns.len().div_ceil(WIDTH * column);
                let piece = self.panels.view(first..first + count, ..)?.to_vec()?;
                for (col, blocks) in columns.chunks_mut(column).enumerate() {
                    let panel = &piece[col / WIDTH * WIDTH * column..];
                    quantized::separate(self.quantization, blocks, panel, col % WIDTH);
                }
            }
        }
        Ok(blocks)
    }

    fn layout2d(&self) -> Layout2d {
        let ((rows, cols), kind) = (self.shape, self.quantization.kind());
        Layout2d { rows, cols, row_stride: 0, col_stride: 0, kind, ..self.panels.layout2d() }
    }

    /// # Safety
    /// The target holds `f32` on a `D`, and nothing else uses it. It has a row for each index, or else
    /// for each column, and that row is as long as a column. Each index is a column.
    unsafe fn read_columns(&self, indices: Option<Layout2d>, target: Layout2d) -> Result<()> {
        if target.is_empty() {
            return Ok(());
        }
        let work = Dequantize { factor: self.layout2d(), indices, target };
        // SAFETY: the sizes agree, and the target is not empty, so neither is the factor.
        unsafe { D::owner(&target).run(typed::<f32, _>(work)) }
    }

    /// The weights that the blocks stand for. They have the same bits on every device.
    ///
    /// # Errors
    /// The result cannot be allocated.
    pub fn dequantize(&self) -> Result<Matrix<f32, D>> {
        // SAFETY: the columns fill the new matrix.
        unsafe {
            Matrix::create(self.device(), self.shape, |new| {
                self.read_columns(None, new.transposed())
            })
        }
    }

    fn check_indices<N: Dim>(&self, indices: &Indices<D, N>) -> Result<()> {
        if indices.bound() > self.shape.1 {
            let text = "these indices were checked against {} columns, but the matrix is {}×{}";
            refuse!(OutOfRange, text, indices.bound(), self.shape.0, self.shape.1);
        }
        Ok(())
    }

    /// The dequantised columns that `indices` names, each as a row. That looks up a model's embeddings.
    ///
    /// # Errors
    /// The matrix has fewer columns than the indices' bound, or the result cannot be allocated.
    #[doc(alias = "embedding")]
    pub fn gather_cols<N: Dim>(
        &self,
        indices: &Indices<D, N>,
    ) -> Result<Matrix<f32, D, (N, usize)>> {
        self.check_indices(indices)?;
        let shape = crate::shape::sealed::Shape::of_dims((indices.count(), self.shape.0));
        // SAFETY: the indices were checked, and the columns that they name fill the new matrix.
        unsafe {
            Matrix::create(self.device(), shape, |new| {
                self.read_columns(Some(indices.column()), new)
            })
        }
    }

    /// Writes [`gather_cols`](Self::gather_cols) into an existing matrix or view.
    ///
    /// # Errors
    /// The matrix has fewer columns than the indices' bound, or the destination has another size.
    pub fn gather_cols_into<N: Dim, Y: AsViewMut<f32, D>>(
        &self,
        indices: &Indices<D, N>,
        mut target: Y,
    ) -> Result<()> {
        const { assert_two_axes::<Y::Shape>() };
        self.check_indices(indices)?;
        let (rows, (depth, cols)) = (target.lend_mut().layout2d(), self.shape);
        if rows.dims() != (indices.count(), depth) {
            let text = "{} columns of a {}×{} matrix are not the rows of a {}×{} matrix";
            refuse!(ShapeMismatch, text, indices.count(), depth, cols, rows.rows, rows.cols);
        }
        // SAFETY: the indices were checked, and the destination is a mutable borrow of that size.
        unsafe { self.read_columns(Some(indices.column()), rows) }
    }

    /// A copy on any device with a heap.
    ///
    /// # Errors
    /// As for [`Matrix::to_device`].
    pub fn to_device<E: Backend>(&self, device: &E) -> Result<Quantized<E>> {
        let Self { ref panels, quantization, shape } = *self;
        Ok(Quantized { panels: panels.to_device(device)?, quantization, shape })
    }

    /// The number of inputs, and that of outputs.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The block type.
    pub fn quantization(&self) -> Quantization {
        self.quantization
    }

    /// The handle that the matrix was made with.
    pub fn device(&self) -> &D {
        self.panels.device()
    }

    /// The factor as a tree, whose element type means nothing.
    ///
    /// # Safety
    /// The tree is used only while `self` is borrowed, and only as the right factor of rows that are
    /// computed in `f32`.
    #[inline]
    pub(crate) unsafe fn tree<U>(&self) -> Leaf<'static, U> {
        // SAFETY: a product knows a quantised layout by its kind, and does not read it as `U`.
        unsafe { Leaf::new(Layout::flat(self.layout2d())) }
    }
}

impl<D: Backend> Clone for Quantized<D> {
    fn clone(&self) -> Self {
        Self { panels: self.panels.clone(), ..*self }
    }
}

impl<D: Backend> fmt::Debug for Quantized<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Quantized");
        fields.field("quantization", &self.quantization).field("shape", &self.shape);
        fields.field("device", self.device()).finish_non_exhaustive()
    }
}

impl<D: Backend> FactorSeal for &Quantized<D> {}

impl<T: Float<Wide = f32>, D: Backend> Factor<T, D> for &Quantized<D> {
    type Elem = T;
    type Shape = (usize, usize);
    type Tree = Leaf<'static, T>;

    #[inline]
    fn into_tree(self) -> (Self::Tree, bool) {
        // SAFETY: `T` is computed in `f32`, and the type that `times` returns keeps the borrow.
        (unsafe { self.tree() }, false)
    }
}
