//! Each primitive as plain loops, which are inlined where they are called.

use super::{Stack, product, staged};
use crate::device::call::{
    Assign, Cumprod, Gather, Matmul, OnStack, Reduce, Scan, Softmax, Substitution, Typed, Window,
};
use crate::device::host::{cumprod, cumsum, gather, softmax, window};
use crate::device::lines;
use crate::device::plain::{DeepAt, Line, mend_products};
use crate::device::staged::if_staged;
use crate::element::op::Portable;
use crate::element::{Element, Float, Inexact, Number, combine, ops};
use crate::error::Result;
use crate::layout::{Axes, Layout, Layout2d, unravel};
use crate::node::{Cursor, Node, Pass, for_each_source};
use crate::reduction::Reduction;
use crate::shape::Shape;

// These primitives need a heap, so they keep the default that is never reached.
#[cfg(feature = "cpu")]
const _: () = {
    use crate::device::call::{Compact, Dequantize, Histogram, Marks, Search, Sort};
    impl<T> OnStack for Typed<T, Dequantize> {}
    impl<T> OnStack for Typed<T, Sort> {}
    impl<T> OnStack for Typed<T, Marks> {}
    impl<T> OnStack for Typed<T, Compact> {}
    impl<T> OnStack for Typed<T, Search> {}
    impl<T> OnStack for Typed<T, Histogram> {}
    #[cfg(feature = "fft")]
    impl<N> OnStack for crate::device::call::Fft<'_, N> {}
};

impl<N: Node, F: Reduction<In = N::Elem>, S: Shape> OnStack for Reduce<'_, N, F, S> {
    #[inline(always)]
    unsafe fn on_stack(self) -> Result<()> {
        let Self { node, shape, reducer, axes, target } = self;
        if const { N::PARTS.stages > 0 } {
            let staged = if_staged!(
                N::PARTS.stages > 0,
                staged::reduce::<N, F, S> as unsafe fn(_, _, _, _) -> _
            );
            // SAFETY: the `Reduce` is valid, which is all that `staged::reduce` needs.
            return unsafe { staged((node, reducer), shape, axes, target) };
        }
        for number in 0..target.len_as::<S>() {
            let line = Line { shape, axes, number };
            // SAFETY: the tree is checked and has no stage, and the target has a place for this
            // line's result.
            unsafe { line.place::<F::Out>(target).write(line.result(node, reducer)) };
        }
        if const { N::FACTORS && F::DOUBTS } {
            // SAFETY: the `Reduce` is valid, and the target now holds its sums.
            unsafe { mend_products::<N, F::Out, S>(node, shape, axes, target) };
        }
        Ok(())
    }
}

impl<T: Element> OnStack for Typed<T, Scan<'_>> {
    #[inline(always)]
    unsafe fn on_stack(self) -> Result<()> {
        // SAFETY: the scan is valid, holds `T`, and has one slice.
        unsafe { cumsum::each_line::<T>(self.0.source, self.0.lines) };
        Ok(())
    }
}

impl<T: Element> OnStack for Typed<T, Cumprod<'_>> {
    #[inline(always)]
    unsafe fn on_stack(self) -> Result<()> {
        let Cumprod(scan) = self.0;
        // SAFETY: the scan is valid, holds `T`, and has one slice.
        unsafe { cumprod::each_line::<T>(scan.source, scan.lines) };
        Ok(())
    }
}

impl<T: Inexact> OnStack for Typed<T, Substitution> {
    #[inline(always)]
    unsafe fn on_stack(self) -> Result<()> {
        let Substitution { triangle, t, b } = self.0;
        let row = |step: usize| if triangle.is_upper() { t.rows - 1 - step } else { step };
        for (step, col) in (0..t.rows).flat_map(|step| (0..b.cols).map(move |col| (step, col))) {
            // SAFETY: `t` is square, `b` has as many rows, and nothing else uses `b`.
            unsafe {
                let (factor, unknown) =
                    (|k| *t.element::<T>(row(step), row(k)), |k| b.element::<T>(row(k), col));
                let rest = (0..step).fold(*unknown(step), |rest, k| rest - factor(k) * *unknown(k));
                *unknown(step) = if triangle.is_unit() {
                    rest
                } else {
                    combine::<ops::Div, T>(rest, factor(step))
                };
            }
        }
        Ok(())
    }
}

impl<N: Node<Elem: Float>, S: Shape, R: Shape, const LOG: bool> OnStack
    for Softmax<'_, N, S, R, LOG>
{
    #[inline(always)]
    unsafe fn on_stack(self) -> Result<()> {
        #[inline(always)]
        unsafe fn of_rows<T: Float, const LOG: bool>(_: &Stack, scan: Scan<'_>) -> Result<()> {
            // SAFETY: the scan is valid, holds `T`, and has one slice.
            unsafe { softmax::each_line::<T, Portable, LOG>(scan.source, scan.lines) };
            Ok(())
        }
        // SAFETY: the tree was checked against the target, and is not empty.
        unsafe {
            lines::scan::<N, Stack, S, R>(
                &Stack,
                self.node,
                self.axes,
                self.target,
                of_rows::<N::Elem, LOG>,
            )
        }
    }
}

impl<T: Number, U: Number> OnStack for Matmul<'_, T, U> {
    #[inline(always)]
    unsafe fn on_stack(self) -> Result<()> {
        // SAFETY: the product is valid, and has one slice.
        unsafe { product::matmul::<T, U>(self.product) };
        Ok(())
    }
}

impl<T: Element> OnStack for Typed<T, Gather<'_>> {
    #[inline]
    unsafe fn on_stack(self) -> Result<()> {
        let Gather { whole, indices, picked, way, ref batch } = self.0;
        // SAFETY: the work is valid and holds `T`, and indices on this device have their links.
        unsafe { gather::gather_or_scatter::<T>([whole, indices, picked], way, batch) };
        Ok(())
    }
}

impl<T: Number> OnStack for Typed<T, Window> {
    #[inline]
    unsafe fn on_stack(self) -> Result<()> {
        // SAFETY: the window is valid and holds `T`, and these are all rows of its maps.
        unsafe { window::rows::<T, Portable>(&self.0, 0..self.0.maps.dims().0) };
        Ok(())
    }
}

impl<P: Pass, S: Shape> OnStack for Assign<'_, P, S> {
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn on_stack(self) -> Result<()> {
        let Self { pass, targets, .. } = self;
        // SAFETY: the `Assign` is valid, and only a dense pass is taken as one row.
        unsafe {
            if const { P::PARTS.stages > 0 } {
                return if_staged!(
                    P::PARTS.stages > 0,
                    staged::run_pass::<P> as unsafe fn(_, _) -> _
                )(pass, targets);
            } else if is_dense::<P, S>(pass, targets) {
                run_rows::<P, true>(pass, targets, (1, targets[0].len_as::<S>()));
            } else if const { S::RANK > 2 } {
                run_deep(pass, targets);
            } else if !targets[0].slice.is_empty() {
                run_rows::<P, false>(pass, targets, targets[0].slice.dims());
            }
        }
        Ok(())
    }
}

#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
fn is_dense<P: Pass, S: Shape>(pass: &P, targets: &[Layout]) -> bool {
    // A build for size keeps even a loop of one iteration, and then compiles the pass twice.
    let mut dense = targets[0].is_dense_as::<S>()
        && (P::TARGETS == 1 || targets[1..].iter().all(Layout::is_dense_as::<S>));
    for_each_source(pass, |source| dense &= source.is_dense_as::<S>());
    dense
}

/// # Safety
/// The pass and its targets make a valid [`Assign`].
#[inline]
unsafe fn run_deep<P: Pass>(pass: &P, targets: &[Layout]) {
    let ((rows, cols), sizes) = (targets[0].dims(), Axes::LEADING.keep(targets[0].sizes(), 1));
    for row in 0..if cols == 0 { 0 } else { rows } {
        let [a, b, c, d, e, _] = unravel(row, sizes);
        for col in 0..cols {
            // SAFETY: the pass is checked and has no stage, and this position is inside each
            // layout.
            unsafe { pass.run(&DeepAt { index: [a, b, c, d, e, col], targets }, 0, 0) };
        }
    }
}

/// # Safety
/// The pass and its targets make a valid [`Assign`], and each layout has these positions.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run_rows<P: Pass, const DENSE: bool>(
    pass: &P,
    targets: &[Layout],
    (rows, cols): (usize, usize),
) {
    for row in 0..rows {
        for col in 0..cols {
            // SAFETY: the pass is checked and has no stage, and this position is inside each
            // layout.
            unsafe { pass.run(&Position::<DENSE> { targets, row, col }, 0, 0) };
        }
    }
}

/// A cursor whose static sizes and strides become constants once the loop is inlined. If all
/// layouts are `DENSE`, they are one long row.
struct Position<'a, const DENSE: bool> {
    targets: &'a [Layout],
    row: usize,
    col: usize,
}

impl<const DENSE: bool> Position<'_, DENSE> {
    /// # Safety
    /// The layout has this position, and holds `T`.
    #[inline(always)]
    unsafe fn of<T>(&self, layout2d: &Layout2d) -> *mut T {
        // SAFETY: the layout holds `T` and has this position, which in a dense layout is `col`
        // elements from the first.
        unsafe {
            if DENSE {
                layout2d.element::<T>(0, 0).add(self.col)
            } else {
                layout2d.element(self.row, self.col)
            }
        }
    }
}

impl<const DENSE: bool> Cursor for Position<'_, DENSE> {
    type Machine = Portable;

    #[inline(always)]
    unsafe fn source<T: Element>(&self, layout: &Layout, _: usize) -> T {
        // SAFETY: the position is inside the layout, which holds `T`.
        unsafe { self.of::<T>(&layout.slice).read() }
    }

    #[inline(always)]
    unsafe fn position(&self, layout: &Layout, _: usize) -> u64 {
        let slice = &layout.slice;
        (if DENSE { slice.offset + self.col as isize } else { slice.offset_of(self.row, self.col) })
            as usize as u64
    }

    #[inline(always)]
    unsafe fn target<T: Element>(&self, index: usize) -> *mut T {
        // SAFETY: the position is inside the destination, which holds `T`.
        unsafe { self.of(&self.targets[index].slice) }
    }
}
