//! Hands each primitive that is not a statement to its compiled loops.

use super::workspace::with_workspace;
use super::{Cpu, bands, factor, product, scan, sorting, window};
use crate::device::call::{
    Compact, Cumprod, Dequantize, Gather, Histogram, Marks, Matmul, Move, OnCpu, Scan, Search,
    Softmax, Sort, Substitution, Typed, Window, links,
};
use crate::device::host::gather;
use crate::device::lines;
use crate::element::compensated::Compensated;
use crate::element::range::is_inexact;
use crate::element::{Class, Element, Float, Inexact, Number, Ordered};
use crate::error::Result;
use crate::layout::{Axes, Layout2d};
use crate::node::Node;
use crate::shape::Shape;

/// Implements [`OnCpu`] for work on elements with that bound.
macro_rules! on_cpu {
    ($($bound:ident $work:ty => |$argument:ident| $body:expr;)*) => {$(
        impl<T: $bound> OnCpu for Typed<T, $work> {
            unsafe fn on_cpu(self) -> Result<()> {
                let $argument = &self.0;
                // SAFETY: each function asks only that its work is valid on `Cpu` and holds `T`.
                unsafe { $body }
            }
        }
    )*};
}

on_cpu! {
    Element Scan<'_> => |work| scan::run_cumsum::<T>(work);
    Element Cumprod<'_> => |work| { scan::run_cumprod::<T>(&work.0); Ok(()) };
    Inexact Substitution => |work| factor::triangular::<T>(work);
    Number Window => |work| window::run::<T>(work);
    Element Gather<'_> => |work| gather_or_scatter::<T>(work);
    Float Dequantize => |work| { product::quantized::dequantize(work); Ok(()) };
    Ordered Sort => |work| sorting::sort::<T>(work);
    Element Marks => |work| { sorting::count_marks(work); Ok(()) };
    Element Compact => |work| { sorting::compact::<T>(work); Ok(()) };
    Ordered Search => |work| { sorting::search::<T>(work); Ok(()) };
    Ordered Histogram => |work| { sorting::histogram::<T>(work); Ok(()) };
}

impl<T: Number, U: Number> OnCpu for Matmul<'_, T, U> {
    #[inline]
    unsafe fn on_cpu(self) -> Result<()> {
        // SAFETY: the product is valid on `Cpu`.
        unsafe { product::run::<T, U>(self.product, self.batch) }
    }
}

impl<N: Node<Elem: Float>, S: Shape, R: Shape, const LOG: bool> OnCpu
    for Softmax<'_, N, S, R, LOG>
{
    #[inline(always)]
    unsafe fn on_cpu(self) -> Result<()> {
        let Self { node, axes, target, .. } = self;
        // A plain matrix has nothing to fuse.
        let in_bands = const {
            if N::PLAIN || N::PARTS.products > 0 {
                None
            } else {
                Some(bands::softmax::<N, LOG> as unsafe fn(_, _) -> _)
            }
        };
        // SAFETY: the tree was checked against the target, and is not empty.
        unsafe {
            if axes == Axes::LAST && in_bands.is_some_and(|run| run(node, target)) {
                return Ok(());
            }
            lines::scan::<N, Cpu, S, R>(&Cpu, node, axes, target, |_, work| {
                scan::run_softmax::<N::Elem, LOG>(&work)
            })
        }
    }
}

/// # Safety
/// The work is valid on `Cpu`, and holds `T`.
#[inline]
unsafe fn gather_or_scatter<T: Element>(
    &Gather { whole, indices, picked, way, ref batch }: &Gather<'_>,
) -> Result<()> {
    // SAFETY: the work is valid, and a sum of floats is given the links.
    let run =
        |indices| unsafe { gather::gather_or_scatter::<T>([whole, indices, picked], way, batch) };
    if const { is_inexact::<T>() } && way == Move::Add {
        let is_column = whole.cols == 1 && batch.loops.is_empty() && whole.rows <= indices.rows;
        if const { matches!(T::KIND.class(), Class::Float) } && is_column {
            let mut is_done = false;
            with_workspace(whole.rows * size_of::<Compensated<T::Working>>(), &mut |sums| {
                // SAFETY: the work is one valid slice, and the workspace has a sum for each row.
                is_done =
                    unsafe { gather::add_to_column::<T>([whole, indices, picked], sums.cast()) };
                Ok(())
            })?;
            if is_done {
                return Ok(());
            }
        }
        // SAFETY: each index is a row of `whole`.
        return unsafe { with_links(indices, whole.rows, &run) };
    }
    run(indices);
    Ok(())
}

/// Lends `work` a copy of a table of indices, with its [`links`].
///
/// # Safety
/// The table is host memory, and each index is less than `rows`.
unsafe fn with_links(indices: Layout2d, rows: usize, work: &dyn Fn(Layout2d)) -> Result<()> {
    // A word for each row would be too much for a few indices into a large matrix.
    let (count, by_rows) = (indices.rows, rows / 8 <= indices.rows);
    let words = 2 * count + if by_rows { rows } else { 0 };
    // SAFETY: the workspace has that many words, which are zeroed first, and the table has each place.
    with_workspace(words.saturating_mul(size_of::<u64>()), &mut |workspace| unsafe {
        let (start, index) = (workspace.cast::<u64>(), |place| *indices.element::<u64>(place, 0));
        start.write_bytes(0, words);
        let (table, next) = core::slice::from_raw_parts_mut(start, words).split_at_mut(2 * count);
        match by_rows {
            true => links::fill_by_rows(table.as_chunks_mut().0, index, next),
            false => links::fill(table.as_chunks_mut().0, index),
        }
        work(Layout2d::dense(start, (count, 2)));
        Ok(())
    })
}
