//! Records each call with its rule, which is its vector-Jacobian product (VJP).
//!
//! Each unsafe function here that takes a `run` needs a call that is valid on a tape. `run` does
//! that call's work on the device under the tape.

mod attention;
mod convolution;
pub(super) mod function;
mod gather;
mod intermediate;
mod product;
mod scan;
mod sorting;
mod statement;
mod window;

use std::boxed::Box;

use super::backward::{Backward, Rule};
use super::memory::Array;
use super::recording::{Part, Session};
use crate::device::call::Call;
use crate::error::Result;
use crate::layout::{Axes, Batch, Layout, Layout2d, Loops};
use crate::shape::MAX_RANK;

const ROWS: usize = MAX_RANK - 2;
const COLS: usize = MAX_RANK - 1;

type Run<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Runs and records a call.
pub(super) unsafe fn record(session: &mut Session<'_>, call: Call<'_>, run: Run<'_>) -> Result<()> {
    // SAFETY: the call is valid on a tape, and `run` does its work, which is all that each of these
    // functions needs.
    unsafe {
        match call {
            Call::Statement(graph) => statement::record(session, graph, run),
            Call::Softmax { graph, axes, is_log } => {
                scan::softmax(session, graph, (axes, is_log), run)
            }
            #[cfg(feature = "fft")]
            Call::Fft(graph, _) if statement::is_tracked(session, graph)? => crate::error::refuse!(
                Unsupported,
                "a Fourier transform has no derivative, and its operand depends on a watched matrix; compute it inside Tape::paused"
            ),
            #[cfg(feature = "fft")]
            Call::Fft(_, transform) => session.write(&Part::of(&transform.target), None, run),
            Call::Cumsum(scan) => scan::cumsum(session, &scan, run),
            Call::Cumprod(products) => scan::cumprod(session, &products.0, run),
            Call::Matmul(product, batch) => product::record(session, &product, &batch, run),
            Call::Substitution(_) => unreachable!("a solver is recorded as a whole"),
            Call::Window(window) => window::record(session, &window, run),
            Call::Attention(work) => attention::record(session, work, run),
            Call::WindowGradient(_) | Call::AttentionGradient(_) | Call::Recurrence(_) => {
                unreachable!("there are no second derivatives")
            }
            Call::Gather(rows) => gather::record(session, &rows, run),
            Call::Dequantize(work) => {
                constant(session, work.indices.into_iter().chain([work.factor]), work.target, run)
            }
            Call::Sort(sort) => sorting::sort(session, &sort, run),
            Call::Marks(marks) => constant(session, [marks.mask], marks.counts, run),
            Call::Compact(compact) => sorting::compact(session, &compact, run),
            Call::Search(search) => {
                constant(session, [search.sorted, search.values], search.target, run)
            }
            Call::Histogram(bins) => {
                constant(session, bins.edges.into_iter().chain([bins.values]), bins.counts, run)
            }
        }
    }
}

/// # Safety
/// As for [`Part::of`].
unsafe fn part<'a>(layout: Layout2d) -> Part<'a> {
    // SAFETY: the layout is in a matrix on a tape, which stays borrowed for `'a`.
    unsafe { Part::of(&Layout::flat(layout)) }
}

/// Runs a call that reads or gives only integers, and so has no gradient.
unsafe fn constant(
    session: &mut Session<'_>,
    sources: impl IntoIterator<Item = Layout2d>,
    target: Layout2d,
    run: Run<'_>,
) -> Result<()> {
    // SAFETY: the sources and the target are in live matrices on a tape.
    unsafe {
        sources.into_iter().try_for_each(|source| session.is_tracked(&part(source)).map(drop))?;
        session.write(&part(target), None, run)
    }
}

/// The rule of a call with one output.
fn rule(work: impl FnOnce(&mut Backward<'_>, Array) -> Result<()> + Send + 'static) -> Box<Rule> {
    Box::new(|backward, mut seeds| work(backward, seeds.swap_remove(0).expect("one is there")))
}

/// Each operand of a batch as one layout, given its first slice. If the batch has five axes, the
/// slices have one column, and the fifth axis goes in the place of the columns.
///
/// # Safety
/// As for [`Part::of`].
unsafe fn slices<'a, const N: usize>(first: [Layout2d; N], batch: &Batch<'_>) -> [Part<'a>; N] {
    core::array::from_fn(|operand| {
        let slice = Layout::flat(first[operand]);
        let (mut sizes, mut strides) = (slice.sizes(), slice.strides());
        for (slot, each) in (0..ROWS).rev().chain([COLS]).zip(batch.loops.iter().rev()) {
            (sizes[slot], strides[slot]) = (each.size, batch.operands[operand][each.slot]);
        }
        // SAFETY: these are elements of the matrix that the first slice is in.
        unsafe { Part::of(&slice.with(sizes, strides)) }
    })
}

/// The reverse of [`slices`]: splits layouts with the same leading sizes into their first slices
/// and a batch, and calls `work` with the two.
fn batched<const N: usize>(
    layouts: [&Layout; N],
    work: impl FnOnce([Layout2d; N], &Batch<'_>) -> Result<()>,
) -> Result<()> {
    let operands = layouts.map(Layout::effective_strides);
    let loops = Loops::in_order(layouts[0].sizes(), Axes::LAST.and(ROWS).others(), &operands);
    work(layouts.map(|layout| layout.slice), &Batch { loops, operands: &operands })
}
