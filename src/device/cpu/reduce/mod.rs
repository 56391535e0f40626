//! Reductions. An expression's own kernel fills a small buffer, which a loop then folds.
//!
//! Only those loops (`folder`) are compiled for each fold. How the work is cut up (`plan`) and
//! merged (`tree`) is compiled once.

mod folder;
mod plan;
mod tree;

use core::slice;

use super::walk::Job;
use crate::device::plain::At;
use crate::node::{Axis, Fold, Node, for_each_source};
use crate::region::Region;
use folder::Typed;

/// The most elements in one run of a fold.
const BLOCK: usize = 2048;

/// The result of a whole reduction that needs no plan: it is small, or its first element decides.
///
/// # Safety
/// As for `Primitives::reduce`.
#[inline(always)]
pub(super) unsafe fn at_once<N: Node, F: Fold<In = N::Elem>>(
    node: &N,
    (rows, cols): (usize, usize),
    fold: &F,
    axis: Axis,
) -> Option<F::Out> {
    let count = rows * cols;
    if axis != Axis::All {
        return None;
    }
    // A dearer tree may have a function whose last bit depends on the instruction set.
    if const { F::STOPS && N::COST < 64 } {
        // SAFETY: the tree was checked, and is not empty.
        let first = F::lift(unsafe { node.at(&At { row: 0, col: 0 }, 0) }, 0);
        if fold.is_final(first) {
            return Some(fold.finish(first, count));
        }
    }
    if const { N::PLAIN } {
        let mut start = None;
        for_each_source(&(*node, ()), |x| start = x.is_dense().then(|| x.address(0, 0)));
        // SAFETY: a plain tree is its one source, which here has no gaps.
        let values = unsafe { slice::from_raw_parts(start?.cast::<N::Elem>(), count) };
        let summary = match count {
            ..16 if const { !cfg!(debug_assertions) } => fold.run(values, 0),
            ..=BLOCK => folder::summarise(*fold, values),
            _ => return None,
        };
        return Some(fold.finish(summary, count)).filter(|&result| !fold.is_suspect(result));
    }
    None
}

/// # Safety
/// As for `Primitives::reduce`. The job computes the node into its one destination, which is
/// never used. `cost` is that of an element, or `None` if the node is just its source.
#[inline]
pub(super) unsafe fn run<F: Fold>(
    job: Job<'_>,
    cost: Option<usize>,
    fold: F,
    axis: Axis,
    target: &Region,
) {
    // SAFETY: the caller's promise.
    unsafe { tree::run(job, cost, &Typed::quick(fold), axis, target) }
}
