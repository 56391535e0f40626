//! Quantised right factors.
//!
//! A few rows decode the factor in registers. For more rows, each block of the factor is widened into
//! panels of `f32`, which the ordinary microkernels then read from cache.

mod block;
mod loops;
mod words;

use core::ops::Range;
use std::sync::OnceLock;

use super::super::pieces::pieces;
use super::super::threads;
use super::microkernels::{Panels, Strip};
use super::vector::Vector;
use crate::device::call::Dequantize;
use crate::device::quantized::{self, WIDTH};
use crate::element::Quantization;
use crate::layout::Layout2d;
use crate::simd::{Compiled, Level, SimdLevel};
use block::Format;
pub(super) use block::GROUP;
use loops::{Multiply, RowProduct, Widen, Widening};
use words::Words;

/// The most rows for which decoding the factor again for each costs less than widening it.
pub(super) const FEW_ROWS: usize = 3;

/// The loops for one block type at one SIMD level.
#[derive(Clone, Copy)]
struct Decoder {
    widen: Compiled<Widening>,
    multiply: Compiled<RowProduct>,
}

static DECODERS: OnceLock<fn(Quantization) -> Decoder> = OnceLock::new();

/// Makes the loops available. Whatever makes a quantised factor calls this, and nothing else names
/// them, so they are compiled only into programs that have such factors.
#[inline]
pub(crate) fn link_decoders() {
    DECODERS.get_or_init(|| Decoder::of_any);
}

impl Decoder {
    fn new<W: Words, F: Format>() -> Self {
        Self {
            widen: <W::Floats as Vector>::Level::run::<Widen<W, F>>,
            multiply: <W::Floats as Vector>::Level::run::<Multiply<W, F>>,
        }
    }

    fn at_current_level<F: Format>() -> Self {
        match SimdLevel::current() {
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => Self::new::<words::Avx512, F>(),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => Self::new::<words::Avx2, F>(),
            _ => Self::new::<words::Baseline, F>(),
        }
    }

    #[inline]
    fn of_any(quantization: Quantization) -> Self {
        match quantization {
            Quantization::Q8_0 => Self::at_current_level::<block::Q8_0>(),
            Quantization::Q4_0 => Self::at_current_level::<block::Q4_0>(),
            Quantization::Q5_0 => Self::at_current_level::<block::Q5_0>(),
            Quantization::Q4_K => Self::at_current_level::<block::Q4K>(),
            Quantization::Q6_K => Self::at_current_level::<block::Q6K>(),
        }
    }

    /// Calls `each` with the first row and the weights of every group in a panel of that depth.
    ///
    /// # Safety
    /// The panel is of this decoder's type, and has that many rows.
    unsafe fn for_each_group(
        self,
        (panel, depth): (*const u8, usize),
        mut each: impl FnMut(usize, &[[f32; WIDTH]; GROUP]),
    ) {
        let mut weights = [[0.0; WIDTH]; GROUP];
        for rows in pieces(0..depth, GROUP) {
            // SAFETY: these rows are a group of the panel, and the array has space for one.
            unsafe { (self.widen)(&(panel, rows.clone(), weights.as_mut_ptr().cast())) };
            each(rows.start, &weights);
        }
    }
}

/// A quantised factor, with the loops of the thread that has started its product.
#[derive(Clone, Copy)]
pub(super) struct Weights {
    all: Panels,
    decoder: Decoder,
}

// SAFETY: the panels are only read.
unsafe impl Sync for Weights {}

impl Weights {
    pub fn of(factor: &Layout2d) -> Self {
        let quantization = Quantization::of(factor.kind);
        let across = quantized::panel_bytes(quantization, factor.rows) as isize;
        let decoder = DECODERS.get().expect("making the factor linked them")(quantization);
        Self { all: Panels { start: factor.address(0, 0), down: 0, across }, decoder }
    }

    /// Where the panels lie, from the one that has column `col` on.
    pub fn panels(&self, col: usize) -> Panels {
        self.all.skip(col / WIDTH)
    }

    /// Widens a block into dense panels of `f32`.
    ///
    /// # Safety
    /// The block is inside the factor, has whole groups, and starts a panel. The target has space for
    /// it, and nothing else uses the target.
    pub unsafe fn widen(&self, (depth, cols): (&Range<usize>, &Range<usize>), to: Panels) {
        for panel in 0..cols.len().div_ceil(WIDTH) {
            let (from, to) = (self.panels(cols.start).skip(panel).start, to.skip(panel).start);
            // SAFETY: this panel has those groups, and its target has space for them.
            unsafe { (self.decoder.widen)(&(from, depth.clone(), to.cast())) };
        }
    }

    /// Stores the products of that many dense rows of `f32` with some whole [`panels`](Self::panels).
    ///
    /// # Safety
    /// The strip has those rows and the factor's depth, and nothing else uses its part of `c`.
    pub unsafe fn multiply(&self, strip: Strip, rows: usize) {
        for index in 0..strip.count {
            let panel = strip.b.skip(index).start.cast_const();
            for Strip { a, c, depth, .. } in (0..rows).map(|row| strip.below(row)) {
                // SAFETY: the row has the panel's depth, and `c` has a sum for each of its columns.
                unsafe {
                    let row = core::slice::from_raw_parts(a.0.cast::<f32>(), depth);
                    let sums = c.0.cast::<[f32; WIDTH]>().add(index);
                    (self.decoder.multiply)(&(panel, row, sums));
                    if !(*sums).iter().fold(true, |all, sum| all & sum.is_finite()) {
                        *sums = widened_product(self.decoder, panel, row);
                    }
                }
            }
        }
    }
}

/// One row times a panel, with no sum that is larger than the terms.
///
/// # Safety
/// The panel is of the decoder's type, and has a row for each element of `row`.
#[cold]
unsafe fn widened_product(decoder: Decoder, panel: *const u8, row: &[f32]) -> [f32; WIDTH] {
    let mut totals = [-0.0; WIDTH];
    // SAFETY: the panel has that type and that depth.
    unsafe {
        decoder.for_each_group((panel, row.len()), |first, weights| {
            for (col, total) in totals.iter_mut().enumerate() {
                let terms = weights.iter().zip(&row[first..]);
                *total += terms.map(|(weights, term)| weights[col] * term).sum::<f32>();
            }
        });
    }
    totals
}

/// # Safety
/// The work is valid on `Cpu`.
pub(in super::super) unsafe fn dequantize(&Dequantize { factor, indices, target }: &Dequantize) {
    let (all, height) = (&Weights::of(&factor), if indices.is_some() { 1 } else { WIDTH });
    let work = target.len().saturating_mul(64);
    threads::share(target.rows, height, work, &|own| {
        for rows in pieces(own, height) {
            // SAFETY: each index is a column of the factor, these rows of the target are ours alone,
            // and they take neighbouring columns of one panel.
            unsafe {
                let col =
                    indices.map_or(rows.start, |all| *all.element::<u64>(rows.start, 0) as usize);
                all.decoder.for_each_group(
                    (all.panels(col).start, factor.rows),
                    |first, weights| {
                        for (k, weights) in (first..).zip(weights) {
                            for (row, &weight) in rows.clone().zip(&weights[col % WIDTH..]) {
                                target.element::<f32>(row, k).write(weight);
                            }
                        }
                    },
                );
            }
        }
    });
}
