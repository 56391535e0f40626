//! Matrix products. The VJP of a product is two more products.

use std::boxed::Box;

use super::{COLS, ROWS, Run, batched, rule, slices};
use crate::device::call::{Call, Dequantize, Product};
use crate::device::quantized;
use crate::element::{Kind, cast};
use crate::error::Result;
use crate::ir::{Value, by_float};
use crate::layout::{Axes, Batch, Layout};
use crate::tape::backward::{Backward, Flow, Rule};
use crate::tape::graph::LazyGraph;
use crate::tape::keeping::{Kept, read};
use crate::tape::memory::{Array, Engine};
use crate::tape::overlap::repetition;
use crate::tape::recording::{Part, Session};
use crate::tape::tiles::{TILE, tiles};

/// `c = alpha * a·b + beta * c` for each batch slice, given `[c, a, b]` and `[alpha, beta]`.
///
/// # Safety
/// The matrices make a valid product, and `c` holds `f32` or `f64`.
pub(super) unsafe fn multiply(
    engine: &dyn Engine,
    matrices: [&Layout; 3],
    factors: [f64; 2],
) -> Result<()> {
    let [alpha, beta] = factors
        .map(|factor| by_float!(matrices[0].slice.kind, F => Value::of(cast::<f64, F>(factor))));
    // SAFETY: these are the slices of a valid product.
    batched(matrices, |first, &batch| unsafe {
        engine.run_call(Call::Matmul(Product { alpha, beta, ..Product::untyped(first) }, batch))
    })
}

pub(super) fn transposed(layout: &Layout) -> Layout {
    layout.reordered([0, 1, 2, 3, 5, 4])
}

/// Where each gradient of a product goes, with the matrix or the scalar that multiplies it.
pub(super) struct Factors {
    pub to_a: Option<(Flow, Kept)>,
    pub to_b: Option<(Flow, Kept)>,
    pub to_old: Option<(Flow, f64)>,
    pub alpha: f64,
}

impl Factors {
    pub fn rule(self) -> Box<Rule> {
        let Self { to_a, to_b, to_old, alpha } = self;
        rule(move |backward, gradient: Array| {
            if let Some((flow, a)) = to_b {
                let a = read(&a, backward.engine)?;
                let (flow, factors) = match a.layout.slice.kind.is_half() {
                    // Only a right factor can be narrower than its product.
                    true => (
                        flow.with(transposed(&flow.layout)),
                        [transposed(&gradient.layout), a.layout],
                    ),
                    false => (flow, [transposed(&a.layout), gradient.layout]),
                };
                // SAFETY: the factors hold values, and have the sizes and types of `b = aᵀ·c` or of
                // its transpose.
                unsafe { add(backward, &flow, alpha, factors)? };
            }
            if let Some((flow, b)) = to_a {
                let b = read(&b, backward.engine)?;
                let add = if b.layout.slice.kind.is_quantized() { add_quantized } else { add };
                // SAFETY: the factors hold values, and have the sizes and types of `a = c·bᵀ`.
                unsafe { add(backward, &flow, alpha, [gradient.layout, transposed(&b.layout)])? };
            }
            let Some((flow, beta)) = to_old else { return Ok(()) };
            let graph = LazyGraph::new(flow.layout.sizes());
            let gradient = graph.input(gradient);
            backward.add_each(
                &graph,
                &flow,
                graph.chain(gradient, graph.number(graph.kind(gradient), beta)),
            )
        })
    }
}

/// Adds `alpha * a·b` to a flow.
///
/// # Safety
/// The factors hold values, and their sizes and types make a product with the flow's.
unsafe fn add(
    backward: &mut Backward<'_>,
    flow: &Flow,
    alpha: f64,
    [a, b]: [Layout; 2],
) -> Result<()> {
    let engine = backward.engine;
    if repetition(&flow.layout).is_none() {
        let (target, has_values) = backward.open(flow)?;
        // SAFETY: the factors hold values and fit the target, which nothing else uses.
        return unsafe { multiply(engine, [&target, &a, &b], [alpha, has_values.into()]) };
    }
    // The gradient of a factor that is broadcast over the batch would take that many times the
    // memory, so the slices are added one by one.
    let (sizes, own) = (flow.layout.sizes(), flow.layout.extent());
    if let Some(slot) = (0..ROWS).find(|&slot| sizes[slot] > 1 && !own.has(slot))
        && flow.layout.len() / 4 > a.len().saturating_add(b.len())
    {
        for slice in (0..sizes[slot]).map(|index| index..index + 1) {
            let [sums, a, b] = [flow.layout, a, b].map(|each| each.part(slot, slice.clone()));
            // SAFETY: all three are cut to the same slice, so their sizes still agree.
            unsafe { add(backward, &flow.with(sums), alpha, [a, b])? };
        }
        return Ok(());
    }
    for tile in tiles(sizes, TILE) {
        let product = engine.array(flow.layout.slice.kind, tile.sizes)?;
        let [a, b] = [(COLS, a), (ROWS, b)]
            .map(|(inner, side)| tile.along(Axes::NONE.and(inner).others(), &side));
        // SAFETY: the factors are cut to this tile's rows and columns, and the array is new.
        unsafe { multiply(engine, [&product.layout, &a, &b], [alpha, 0.0])? };
        backward.add_array(&flow.with(tile.of(&flow.layout)), product)?;
    }
    Ok(())
}

/// [`add`] for factors of two axes, where `b` is the transpose of a quantised factor. A few of its
/// rows are dequantised at a time.
///
/// # Safety
/// As for [`add`].
unsafe fn add_quantized(
    backward: &mut Backward<'_>,
    flow: &Flow,
    alpha: f64,
    [a, b]: [Layout; 2],
) -> Result<()> {
    let (engine, whole) = (backward.engine, b.slice.transposed());
    let height = (TILE / whole.rows).max(1).next_multiple_of(quantized::WIDTH).min(whole.cols);
    let floats = engine.array(Kind::F32, [1, 1, 1, 1, height, whole.rows])?;
    for rows in (0..whole.cols).step_by(height).map(|first| first..whole.cols.min(first + height)) {
        let (factor, b) =
            (quantized::columns(whole, rows.clone()), floats.layout.part(ROWS, 0..rows.len()));
        // SAFETY: the array is ours and has a row for each of these columns, and `a` is cut to match.
        unsafe {
            engine.run_call(Call::Dequantize(Dequantize {
                factor,
                indices: None,
                target: b.slice,
            }))?;
            add(backward, flow, alpha, [a.part(COLS, rows), b])?;
        }
    }
    Ok(())
}

pub(super) unsafe fn record(
    session: &mut Session<'_>,
    product: &Product<Value>,
    batch: &Batch<'_>,
    run: Run<'_>,
) -> Result<()> {
    // SAFETY: the three matrices are live, and on a tape.
    let [c, a, b] = &unsafe { slices([product.c, product.a, product.b], batch) };
    // `alpha` and `beta` are used only if the product is tracked, and so has real floats.
    let [alpha, beta] =
        [product.alpha, product.beta].map(|factor| factor.as_f64(product.c.kind.wide()));
    let mut through = |factor: &Part<'_>, other: &Part<'_>| -> Result<_> {
        session.flow(factor)?.map(|flow| Ok((flow, session.keep(other)?))).transpose()
    };
    let (to_a, to_b) = (through(a, b)?, through(b, a)?);
    let to_old = if product.beta == Value::default() {
        None
    } else {
        session.flow(c)?.map(|flow| (flow, beta))
    };
    let is_tracked = to_a.is_some() || to_b.is_some() || to_old.is_some();
    session.write(c, is_tracked.then(|| Factors { to_a, to_b, to_old, alpha }.rule()), run)
}
