//! Attention and its gradient: `kernels/attention/`.

use super::operands::{GROUPS, Operands, grid, group_size};
use crate::device::call::Attend;
#[cfg(feature = "grad")]
use crate::device::call::AttendGradient;
use crate::device::gpu::print::attention::{Pass, Tiling, Variant, print};
use crate::device::gpu::runtime::Queue;
use crate::device::schedule::with_temporary;
use crate::element::Kind;
use crate::error::Result;
use crate::ir::{Structure, Value};
use crate::layout::{Axes, Layout, Loops, Strides};

/// The slot of the heads, and the one in which the heads that share their keys are counted.
const HEADS: usize = 3;
const SHARERS: usize = 4;
/// The keys are split at multiples of this, which are multiples of each size of tile.
const FEWEST_KEYS: usize = 256;

/// The queries of all heads that share their keys.
fn rows(work: &Attend) -> usize {
    work.group() * work.queries.slice.rows
}

fn on_processor(work: &Attend) -> Tiling {
    Tiling::InLocal { side: 1, down: if rows(work) <= 4 { 4 } else { 16 }, across: 16 }
}

/// The largest tile whose sums fit the registers, and whose factors fit 32 KiB of local memory.
fn choose(queue: &Queue, work: &Attend, pass: Pass) -> Tiling {
    let (facts, kind) = (queue.driver().facts(), work.queries.slice.kind);
    let width = work.keys.slice.cols.max(work.values.slice.cols);
    let sums = if pass.is_backward() { 2 * width } else { width };
    // Gradients can lie beyond the range of `f16`, and both passes must find the same scores.
    let suits_tensor_cores = kind == Kind::Bf16 || kind == Kind::F16 && work.totals.is_none();
    if queue.is_cpu() || facts.limits.group_size < 256 {
        on_processor(work)
    } else if facts.tensor_cores.is_some() && suits_tensor_cores && width <= 128 {
        let is_aligned = [work.queries, work.keys, work.values].iter().all(|layout| {
            let (slice, strides) = (layout.slice, layout.effective_strides());
            let starts = strides[..5].iter().fold(slice.offset, |all, stride| all | stride);
            slice.col_stride == 1 && starts % 8 == 0 && slice.cols % 8 == 0
        });
        Tiling::OnTensorCores { across: if sums > 128 { 4 } else { 16 }, is_aligned }
    } else {
        let across = 16 / kind.wide().size();
        let down = match sums {
            _ if rows(work) <= 16 && !pass.is_by_keys() => 1,
            ..=128 => across,
            _ => across / 2,
        };
        Tiling::InLocal { side: 16, down, across }
    }
}

/// An operand's strides, with its heads split into those of the keys and those that share one.
fn strides(work: &Attend, layout: &Layout) -> Strides {
    let mut strides = layout.effective_strides();
    strides[SHARERS] = strides[HEADS];
    if layout.sizes()[HEADS] == work.queries.sizes()[HEADS] {
        strides[HEADS] = strides[HEADS].wrapping_mul(work.group() as isize);
    } else {
        strides[SHARERS] = 0;
    }
    strides
}

/// Launches one pass, with the operands that its kernel lists. Each part of the keys has that many.
unsafe fn launch(
    queue: &Queue,
    (work, pass): (&Attend, Pass),
    layouts: &[Layout],
    keys_in_part: usize,
) -> Result<()> {
    let (kind, rows, keys) = (work.queries.slice.kind, rows(work), work.keys.slice.rows);
    let (widths, parts) =
        ([work.keys.slice.cols, work.values.slice.cols], keys.div_ceil(keys_in_part));
    let lead = if work.is_causal { keys.wrapping_sub(work.queries.slice.rows) } else { keys };
    let scale =
        if kind == Kind::F64 { Value::of(work.scale) } else { Value::of(work.scale as f32) };
    let mut structure = Structure {
        operands: layouts.iter().map(|layout| layout.slice.kind).collect(),
        scalars: [kind.wide()].into(),
        ..Structure::default()
    };
    Operands::with(&[], 2, |operands| {
        layouts.iter().for_each(|layout| operands.push(layout.slice, strides(work, layout)));
        let mut sizes = work.keys.sizes();
        sizes[SHARERS] = work.group();
        operands.batch =
            Loops::in_order(sizes, Axes::LAST.and(SHARERS).others(), &operands.strides);
        operands.reduced = Loops::in_order(sizes, Axes::NONE.and(SHARERS), &operands.strides);
        let slices = operands.batch.count();
        let signature = operands.signature(queue, slices * keys.max(rows * widths[1]));
        let mut variant = Variant {
            pass,
            tiling: choose(queue, work, pass),
            signature,
            kind,
            widths,
            sharers: work.group(),
            is_masked: work.mask.is_some(),
            has_totals: work.totals.is_some(),
        };
        let mut kernel = queue.kernel_of(&mut structure, variant, print)?;
        if kernel.group_size < variant.tiling.group().1 {
            variant.tiling = on_processor(work);
            kernel = queue.kernel_of(&mut structure, variant, print)?;
        }
        // SAFETY: the kernel was printed for these operands, and stays inside the work's sizes.
        unsafe {
            operands.bind(queue, &signature, (&structure.scalars, &[scale]), 6)?;
            if pass == Pass::Merge {
                let (items, group) = (rows * widths[1], group_size(queue, &kernel));
                let shape = (grid((slices * items).div_ceil(group), group), items);
                return operands.launch(queue, &kernel, shape, &[rows, parts], &[]);
            }
            let (own, group) = variant.tiling.group();
            let blocks = if pass.is_by_keys() { keys } else { rows }.div_ceil(own) * parts;
            let numbers = [rows, keys, lead, blocks, parts, keys_in_part];
            operands.launch(queue, &kernel, (grid(slices * blocks, group), blocks), &numbers, &[])
        }
    })
}

/// Lends `then` memory for that many wide numbers for each query.
fn with_columns(
    queue: &Queue,
    work: &Attend,
    cols: usize,
    then: &mut dyn FnMut(Layout) -> Result<()>,
) -> Result<()> {
    let (mut sizes, kind) = (work.queries.sizes(), work.queries.slice.kind.wide());
    sizes[5] = cols;
    with_temporary(queue, kind, sizes, then)
}

pub unsafe fn run(queue: &Queue, work: &Attend) -> Result<()> {
    // A kernel does not touch an operand that is missing, so another one stands in.
    let Attend { queries, keys, values, mixed, .. } = *work;
    let (mask, totals) = (work.mask.unwrap_or(queries), work.totals.unwrap_or(mixed));
    let own = choose(queue, work, Pass::Forward).group().0;
    let groups = work.heads() / work.group() * rows(work).div_ceil(own);
    let parts = (GROUPS / groups).min(keys.slice.rows / FEWEST_KEYS);
    if queue.is_cpu() || parts < 2 {
        let layouts = [mixed, totals, queries, keys, values, mask];
        // SAFETY: the work is valid.
        return unsafe { launch(queue, (work, Pass::Forward), &layouts, keys.slice.rows) };
    }
    // Few queries leave most of a GPU idle, unless their keys are shared out too.
    let len = keys.slice.rows.div_ceil(parts).next_multiple_of(FEWEST_KEYS);
    let cols = keys.slice.rows.div_ceil(len) * (values.slice.cols + 2);
    // SAFETY: the work is valid, and the first launch fills the memory that the second one reads.
    with_columns(queue, work, cols, &mut |stored| unsafe {
        launch(queue, (work, Pass::Parts), &[stored, stored, queries, keys, values, mask], len)?;
        launch(queue, (work, Pass::Merge), &[mixed, totals, stored], len)
    })
}

#[cfg(feature = "grad")]
pub unsafe fn gradient(queue: &Queue, step: &AttendGradient) -> Result<()> {
    let AttendGradient { forward: ref work, gradient, targets: [of_queries, of_keys, of_values] } =
        *step;
    let Attend { queries, keys, values, mixed, .. } = *work;
    let (mask, totals) = (work.mask.unwrap_or(queries), work.totals.expect("it has run on a tape"));
    let pass = |pass, [first, second]: [Layout; 2], last| {
        let layouts = [first, second, queries, keys, values, mask, gradient, totals, last];
        // SAFETY: the step is valid, and the first pass fills the mean slopes that the second one reads.
        unsafe { launch(queue, (work, pass), &layouts, keys.slice.rows) }
    };
    with_columns(queue, work, 1, &mut |mean_slopes| {
        pass(Pass::ByQueries, [of_queries, mean_slopes], mixed)?;
        pass(Pass::ByKeys, [of_keys, of_values], mean_slopes)
    })
}
