//! Packs blocks of factors into the layout and the type that the microkernels read.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::super::copy::{self, Dims};
use super::super::kernel::RawView;
use super::super::pieces::pieces;
use super::microkernels::{Microkernels, Panels};
use super::quantized::Weights;
use crate::device::panels::{self, PANEL};
use crate::element::{Class, Kind, Number};
use crate::layout::Layout2d;

/// The unused rows between packed panels, which keep the panels in different sets of the cache.
pub(super) const GAP: usize = 5;

/// The type of a factor.
#[derive(Clone, Copy)]
pub(super) struct Type {
    pub kind: Kind,
    pub microkernels: &'static Microkernels,
}

impl Type {
    #[inline]
    pub fn of<T: Number>() -> Self {
        Self { kind: T::KIND, microkernels: Microkernels::of::<T>() }
    }

    /// Whether the elements are smaller than their sums.
    pub fn is_narrow(self) -> bool {
        self.kind.size() < panels::sum_size(self.kind)
    }

    /// The lanes in one element.
    pub fn parts(self) -> usize {
        1 + usize::from(self.kind.class() == Class::Complex)
    }

    /// Widens a matrix into panels, and pads the last panel with zeros.
    ///
    /// # Safety
    /// The matrix holds values of this type. The panels are large enough, and nothing else uses
    /// them.
    pub unsafe fn fill(self, from: RawView, to: Panels, (rows, cols): Dims) {
        if from.has_dense_rows() || cols == 1 {
            // SAFETY: the rows are dense and hold values, and the panels are large enough and ours
            // alone.
            return unsafe {
                (self.microkernels.pack_rows)(&(from, to, (rows, cols * self.parts())))
            };
        }
        // SAFETY: the panels are large enough and ours alone, and each copied part is inside the
        // matrix.
        unsafe {
            self.fill_with(to, (rows, cols), &|rows, cols, to| {
                copy::exactly(&from.from(rows.start, cols.start), &to, (rows.len(), cols.len()));
            });
        }
    }

    /// [`Self::fill`] for a matrix whose elements come from `write`.
    ///
    /// # Safety
    /// The panels are large enough, nothing else uses them, and `write` gives values of this type.
    unsafe fn fill_with(self, to: Panels, (rows, cols): Dims, write: Source<'_>) {
        const ROWS: usize = 256;
        let (size, width) = (self.kind.size(), panels::width(self.kind));
        let mut narrow = MaybeUninit::<[[u32; PANEL / 8]; ROWS]>::uninit();
        let narrow = RawView::dense(narrow.as_mut_ptr().cast(), width, size);
        for (index, cols) in pieces(0..cols, width).enumerate() {
            let to = to.skip(index);
            if self.is_narrow() {
                for rows in pieces(0..rows, ROWS) {
                    let packing = (narrow, to.below(rows.start), (rows.len(), cols.len()));
                    write(rows, cols.clone(), narrow);
                    // SAFETY: `write` has just filled these rows of `narrow`, and the panel has
                    // space for them.
                    unsafe { (self.microkernels.pack_rows)(&packing) };
                }
                continue;
            }
            if cols.len() < width {
                // SAFETY: each of these rows of the panel has `PANEL` bytes, which are ours alone.
                (0..rows).for_each(|row| unsafe { to.below(row).start.write_bytes(0, PANEL) });
            }
            write(0..rows, cols, RawView { start: to.start, row_stride: to.down, ..narrow });
        }
    }
}

/// Writes some rows of one panel of a factor to a view. It may set the rest of the panel's width to
/// zero.
pub(super) type Source<'a> = &'a (dyn Fn(Range<usize>, Range<usize>, RawView) + 'a);

/// The right factor.
#[derive(Clone, Copy)]
pub(super) enum Right<'a> {
    Strided(RawView),
    Packed(Layout2d),
    Quantized(Weights),
    /// A factor that is produced panel by panel, as im2col does.
    Generated(Source<'a>),
}

impl Right<'_> {
    /// Where a block's whole panels lie, from column `col` on. A strided factor must have dense
    /// rows.
    pub fn in_place(&self, kind: Kind, depth: &Range<usize>, col: usize) -> Panels {
        let line = (panels::width(kind) * kind.size()) as isize;
        match self {
            Self::Strided(b) => {
                Panels { start: b.address(depth.start, col), down: b.row_stride, across: line }
            }
            Self::Packed(b) => {
                let start = panels::panel(b, depth, col).address(0, 0);
                Panels { start, down: line, across: line * depth.len() as isize }
            }
            Self::Quantized(_) | Self::Generated(_) => unreachable!("it has no such panels"),
        }
    }

    /// Packs a block into dense panels of lanes.
    ///
    /// A complex row becomes two rows: itself, and `i` times itself. The real and the imaginary
    /// part of a left element then scale one row each, so the real microkernels do all the work.
    ///
    /// # Safety
    /// The factor has this block, and a packed factor was cut into the same blocks. A quantised
    /// one is cut as [`Weights::widen`] asks. The workspace is large enough, and nothing else uses it.
    pub unsafe fn pack(
        &self,
        of: Type,
        (depth, cols): (&Range<usize>, &Range<usize>),
        workspace: *mut u8,
    ) -> Panels {
        let (dims, width) = ((depth.len(), cols.len()), panels::width(of.kind));
        let down = (of.parts() * PANEL) as isize;
        let to = Panels { start: workspace, down, across: down * (dims.0 + GAP) as isize };
        // SAFETY: the block is inside the factor, and the workspace has space for all of its
        // panels.
        unsafe {
            match self {
                Self::Strided(b) => of.fill(b.from(depth.start, cols.start), to, dims),
                Self::Packed(b) => {
                    for (index, cols) in pieces(cols.clone(), width).enumerate() {
                        let panel = panels::panel(b, depth, cols.start);
                        of.fill(RawView::of(&panel), to.skip(index), panel.dims());
                    }
                }
                Self::Quantized(b) => b.widen((depth, cols), to),
                Self::Generated(write) => of.fill_with(to, dims, &|rows, part, to| {
                    let rows = depth.start + rows.start..depth.start + rows.end;
                    write(rows, cols.start + part.start..cols.start + part.end, to);
                }),
            }
            for panel in (0..dims.1.div_ceil(width)).map(|index| to.skip(index).start) {
                match of.kind {
                    Kind::C32 => add_imaginary_rows::<f32, { PANEL / 8 }>(panel.cast(), dims.0),
                    Kind::C64 => add_imaginary_rows::<f64, { PANEL / 16 }>(panel.cast(), dims.0),
                    _ => break,
                }
            }
        }
        Panels { down: PANEL as isize, ..to }
    }
}

/// Sets the second row of each pair to `i` times the first.
///
/// # Safety
/// `rows` has space for that many pairs, and the first row of each holds values.
unsafe fn add_imaginary_rows<F: Copy + core::ops::Neg<Output = F>, const WIDTH: usize>(
    rows: *mut [[F; 2]; WIDTH],
    pairs: usize,
) {
    for pair in 0..pairs {
        // SAFETY: the pair is inside `rows`, and its first row holds values.
        unsafe { rows.add(2 * pair + 1).write((*rows.add(2 * pair)).map(|[re, im]| [-im, re])) };
    }
}
