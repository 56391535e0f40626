//! Reductions as plain loops, which static sizes unroll.

use core::ops::Range;

use super::Position;
use crate::device::host::Cascade;
use crate::node::{Axis, Fold, Node};
use crate::region::Region;

/// How many elements are folded one after another.
const RUN: usize = 32;

/// Folds some elements of one line. A closure would not be inlined, and so lose the static sizes.
///
/// # Safety
/// The checked node has `cols` columns, and those elements.
#[inline(always)]
unsafe fn run<N: Node, F: Fold<In = N::Elem>>(
    node: &N,
    cols: usize,
    fold: &F,
    (axis, line): (Axis, usize),
    indices: Range<usize>,
) -> F::Summary {
    let mut summary = fold.nothing();
    for index in indices {
        let (row, col) = match axis {
            Axis::All => (index / cols, index % cols),
            Axis::EachRow => (line, index),
            Axis::EachColumn => (index, line),
        };
        // SAFETY: the caller's promise.
        let element = unsafe { node.at(&Position::<false> { targets: &[], row, col }, 0) };
        summary = F::merge(summary, F::lift(element, index));
    }
    summary
}

/// # Safety
/// As for `Primitives::reduce`.
#[inline(always)]
pub unsafe fn reduce<N: Node, F: Fold<In = N::Elem>>(
    node: &N,
    dims: (usize, usize),
    fold: &F,
    axis: Axis,
    target: Region,
) {
    let count = axis.split(dims).1;
    for line in 0..target.len() {
        // SAFETY: the caller's promise, and each range is inside the line.
        let summary = unsafe {
            if count <= RUN {
                run(node, dims.1, fold, (axis, line), 0..count)
            } else {
                let mut runs = Cascade::new();
                for first in (0..count).step_by(RUN) {
                    runs.push(run(node, dims.1, fold, (axis, line), first..count.min(first + RUN)));
                }
                runs.total(fold)
            }
        };
        let (row, col) = if axis == Axis::EachRow { (line, 0) } else { (0, line) };
        // SAFETY: the destination has one element of that type for each line.
        unsafe { target.element::<F::Out>(row, col).write(fold.finish(summary, count)) };
    }
}
