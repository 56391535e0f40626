//! Gives each product to the driver's library, or else to the generated kernel that suits it.

use super::gemm::{self, FEW_ROWS, generated};
use super::operands::Operands;
use super::{geometry, library_gemm, thin_gemm};
use crate::device::call::Product;
use crate::device::gpu::print::Signature;
use crate::device::gpu::runtime::Queue;
use crate::error::Result;
use crate::ir::{Graph, Id, Operation, Value};
use crate::layout::{Batch, Layout, Layout2d, Sliding};

pub unsafe fn matmul(queue: &Queue, product: &Product<Value>, batch: &Batch<'_>) -> Result<()> {
    // SAFETY: both ways ask what this function asks.
    unsafe {
        if library_gemm::try_run(queue, product, batch)? {
            Ok(())
        } else {
            thin_gemm::run(queue, product, batch)
        }
    }
}

/// Computes a product with no epilogue.
pub unsafe fn plain(
    queue: &Queue,
    [c, a, b]: [Layout2d; 3],
    sliding: Option<Sliding>,
) -> Result<()> {
    // SAFETY: the matrices are those of a product, and only a generated kernel gets windows.
    geometry::with_left_factor([a, b], sliding, |a, windows| unsafe {
        let product = &Product::untyped([c, a, b]);
        match sliding {
            Some(_) => gemm::scaled(queue, product, &Batch::ONE, windows),
            None => matmul(queue, product, &Batch::ONE),
        }
    })
}

/// Runs the rest of a graph as the epilogue of its product. It returns `false` if the driver's library is to
/// take the product, if the product is too thin for one kernel, or if an operand's rows do not lie evenly.
pub unsafe fn try_with_epilogue(
    queue: &Queue,
    graph: &Graph,
    product: Id,
    [a, b]: [Layout2d; 2],
) -> Result<bool> {
    let (_, how) = graph.as_product(product).expect("it is one");
    if how.sliding.is_none()
        && (thin_gemm::suits(queue, a, b)
        // SAFETY: the factors lie in live buffers, and are not empty.
        || a.rows > FEW_ROWS && unsafe { library_gemm::takes(queue, a, b)? })
    {
        return Ok(false);
    }
    let sum = |epilogue: &mut Graph, id| {
        (id == product).then(|| {
            let sum = epilogue.push(Operation::Parameter(0), a.kind.wide());
            epilogue.cast(sum, a.kind)
        })
    };
    graph.extract_with(graph.sizes, (&graph.structure.outputs, graph.targets()), &sum, |epilogue| {
        geometry::with_left_factor([a, b], how.sliding, |a, windows| {
            Operands::with(&[], epilogue.structure.outputs.len(), |operands| {
                for slice in epilogue.layouts.iter().map(Layout::as_rows).chain([Some(a), Some(b)])
                {
                    let Some(slice) = slice else { return Ok(false) };
                    operands.push(slice, Default::default());
                }
                // SAFETY: the operands are the epilogue's as rows, and then the factors. The call only counts arguments.
                unsafe {
                    let scalars = (&epilogue.structure.scalars[..], &epilogue.scalars[..]);
                    if operands
                        .bind(queue, &Signature::default(), scalars, 3 + windows.axes.len())
                        .is_err()
                    {
                        return Ok(false);
                    }
                    generated(queue, epilogue, operands, windows).map(|()| true)
                }
            })
        })
    })
}
