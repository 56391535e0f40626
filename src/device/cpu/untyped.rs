//! The calls of a backward pass, whose types are known only at run time.
//!
//! The loops for the types of gradients are compiled once, here. A graph that recomputes a part of
//! the forward pass brings a *routine* for each of its reductions and products, which may have any
//! types.

use super::product::{Convolution, attention_gradient};
use super::{Cpu, batch, interpret, reduce, window_gradient, workspace};
use crate::device::Primitives;
use crate::device::call::{Call, Matmul, Product, Scan, typed};
use crate::device::host::cumprod;
use crate::device::schedule::{self, Kernels};
use crate::element::ops::Maximum;
use crate::element::{Float, Kind, Number, cast};
use crate::error::Result;
use crate::ir::{Graph, Multiplication, ReduceRoutine, Value, by_float};
use crate::layout::{Batch, Layout, Layout2d, Sliding};
use crate::reduction::{Monoid, Norm, ProductPart, ReduceOp, Reduction, Sum};

/// The [`ReduceRoutine`] of a reducer.
///
/// # Safety
/// The graph is valid on `Cpu`, and is one reduction by an `F`.
pub unsafe fn reduce_routine<F: Reduction>(graph: &Graph) -> Result<()> {
    let (reduce, axes, _) = graph.reduction().expect("the caller has found one");
    let reducer = reduce.reducer::<F>().expect("the routine is for its type");
    // SAFETY: the job computes the terms, and the target holds the reducer's results.
    interpret::with_job(graph, &mut |job, strides, cost| unsafe {
        reduce::run_deep(job, (graph.sizes, strides), cost, reducer, axes, &graph.layouts[0].slice);
    })
}

/// The [`Multiplication::routine`] of two types.
///
/// # Safety
/// `[c, a, b]` make a valid product of `T` and `U` on `Cpu`.
pub unsafe fn product_routine<T: Number, U: Number>(
    matrices: [Layout2d; 3],
    _: Option<Sliding>,
) -> Result<()> {
    // SAFETY: the product is valid.
    unsafe { Cpu.run(Matmul::<T, U>::new(&Product::of(matrices), &Batch::ONE)) }
}

/// The same for a convolution.
///
/// # Safety
/// `[c, a, b]` hold the float `T` on `Cpu`, and have the sizes that the sliding gives them.
pub unsafe fn convolution_routine<T: Number>(
    [c, a, b]: [Layout2d; 3],
    sliding: Option<Sliding>,
) -> Result<()> {
    let sliding = sliding.expect("it is a convolution");
    // SAFETY: the sizes agree, and nothing else uses `c`.
    unsafe { Convolution::of([a, b], sliding, false).store::<T>(&Layout::flat(c)) }
}

impl Kernels for Cpu {
    fn with_temporary(
        &self,
        kind: Kind,
        dims: (usize, usize),
        work: &mut dyn FnMut(Layout2d) -> Result<()>,
    ) -> Result<()> {
        workspace::lend(kind, dims, work)
    }

    unsafe fn map(&self, graph: &mut Graph) -> Result<()> {
        let copying = 6 * graph.structure.operands[0].size();
        // SAFETY: the job is that of a valid graph, whose sizes these are.
        interpret::with_job(graph, &mut |job, strides, cost| unsafe {
            batch::run(job, graph.sizes, strides, cost.unwrap_or(copying))
        })
    }

    unsafe fn reduce(&self, graph: &mut Graph) -> Result<()> {
        let (reduce, _, terms) = graph.reduction().expect("the scheduler has found one");
        let routine = reduce.routine.0.unwrap_or_else(|| {
            by_float!(graph[terms].kind, F => match reduce.op {
                ReduceOp::Sum(_) => reduce_routine::<Sum<F>> as ReduceRoutine,
                ReduceOp::Monoid { .. } => reduce_routine::<Monoid<Maximum, F>>,
                ReduceOp::Norm => reduce_routine::<Norm<F, F>>,
                ReduceOp::ProductPart { .. } => reduce_routine::<ProductPart<F>>,
                _ => unreachable!("no VJP has that reduction"),
            })
        });
        // SAFETY: the graph is valid, and the routine checks the type of its reducer.
        unsafe { routine(graph) }
    }

    unsafe fn multiply(&self, matrices: [Layout2d; 3], how: Multiplication) -> Result<()> {
        // SAFETY: the routine came with the product, and so is for its types.
        unsafe { how.routine.expect("it was lowered for a tape on Cpu")(matrices, how.sliding) }
    }
}

/// Evaluates `$body` with `$float` as a real float type.
macro_rules! by_any_float {
    ($kind:expr, $float:ident => $body:expr) => {
        match $kind {
            #[cfg(feature = "half")]
            Kind::F16 => { type $float = half::f16; $body }
            #[cfg(feature = "half")]
            Kind::Bf16 => { type $float = half::bf16; $body }
            kind => by_float!(kind, $float => $body),
        }
    };
}

/// # Safety
/// As for [`Primitives::call`].
pub(super) unsafe fn run(call: Call<'_>) -> Result<()> {
    // SAFETY: the call is valid, and each arm picks the types that its layouts have.
    unsafe {
        match call {
            Call::Statement(graph) => schedule::run(&Cpu, graph),
            Call::Matmul(product, batch) => match product.c.kind {
                Kind::F64 => matmul::<f64, f64>(&product, &batch),
                _ if product.b.kind == Kind::F32 => matmul::<f32, f32>(&product, &batch),
                #[cfg(feature = "half")]
                _ if product.b.kind == Kind::F16 => matmul::<f32, half::f16>(&product, &batch),
                #[cfg(feature = "half")]
                _ if product.b.kind == Kind::Bf16 => matmul::<f32, half::bf16>(&product, &batch),
                _ => unreachable!("no gradient is multiplied by that type"),
            },
            Call::Cumsum(scan) => by_float!(scan.lines.kind, F => Cpu.run(typed::<F, _>(scan))),
            Call::Recurrence(Scan { source, lines, batch }) => {
                batch::share(batch.loops.count(), lines.len().saturating_mul(500), &|slice, _| {
                    let [lines, source] = batch.slices(slice, [lines, source]);
                    by_float!(lines.kind.part(), F => cumprod::recurrence::<F>(source, lines))
                });
                Ok(())
            }
            Call::Gather(rows) => by_float!(rows.whole.kind, F => Cpu.run(typed::<F, _>(rows))),
            Call::Dequantize(work) => Cpu.run(typed::<f32, _>(work)),
            Call::Sort(sort) => by_any_float!(sort.lines.kind, F => Cpu.run(typed::<F, _>(sort))),
            Call::Compact(compact) if compact.values.is_none() => Cpu.run(typed::<u64, _>(compact)),
            Call::Window(window) => {
                by_float!(window.maps.slice.kind, F => Cpu.run(typed::<F, _>(window)))
            }
            Call::WindowGradient(step) => window_gradient::run(&step),
            Call::Attention(work) => {
                by_any_float!(work.mixed.slice.kind, F => Cpu.run(typed::<F, _>(*work)))
            }
            Call::AttentionGradient(work) => {
                by_any_float!(work.forward.mixed.slice.kind, F => attention_gradient::<F, <F as Float>::Wide>(work))
            }
            _ => unreachable!("no backward pass makes that call"),
        }
    }
}

/// # Safety
/// The product is valid on `Cpu` for those types, and `T` is `f32` or `f64`.
unsafe fn matmul<T: Number, U: Number>(
    &Product { a, b, c, alpha, beta, packed }: &Product<Value>,
    batch: &Batch<'_>,
) -> Result<()> {
    let [alpha, beta] = [alpha, beta].map(|factor| cast::<f64, T>(factor.as_f64(c.kind)));
    // SAFETY: this is the same valid product, with its scalars as `T`.
    unsafe { Cpu.run(Matmul::<T, U>::new(&Product { a, b, c, alpha, beta, packed }, batch)) }
}
