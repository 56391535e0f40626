//! Cuts a graph into kernels, for each device that runs graphs.
//!
//! Products come first, then reductions, and what is left is element-wise. Each product and
//! reduction is stored in a temporary, unless the device can fuse it with the rest.
//!
//! Each unsafe function here needs a graph whose layouts are the device's, and are as [`Graph`]
//! says. The graph's sources hold values, and nothing else uses its targets.

use crate::element::Kind;
use crate::error::Result;
use crate::ir::{Graph, Id, Multiplication, Operation, Value};
use crate::layout::{Axes, Layout, Layout2d};
use crate::shape::{Sizes, check_sizes};

/// What a device can do in one kernel. No graph that it is given is empty.
pub trait Kernels {
    /// Lends `work` uninitialised dense memory. Its size in bytes does not overflow.
    fn with_temporary(
        &self,
        kind: Kind,
        dims: (usize, usize),
        work: &mut dyn FnMut(Layout2d) -> Result<()>,
    ) -> Result<()>;

    /// Runs a graph with no reduction or product.
    unsafe fn map(&self, graph: &mut Graph) -> Result<()>;

    /// Runs a graph that is one [reduction](Graph::reduction), whose terms have no other reduction.
    unsafe fn reduce(&self, graph: &mut Graph) -> Result<()>;

    /// Computes the product `c`, given `[c, a, b]`.
    unsafe fn multiply(&self, matrices: [Layout2d; 3], how: Multiplication) -> Result<()>;

    /// Runs a graph with reductions inside and no product, or else returns `false`.
    unsafe fn fuse_reductions(&self, _graph: &mut Graph) -> Result<bool> {
        Ok(false)
    }

    /// Runs a graph with one product and no reduction as that product's epilogue, or else returns
    /// `false`.
    unsafe fn fuse_epilogue(
        &self,
        _graph: &Graph,
        _product: Id,
        _factors: [Layout2d; 2],
    ) -> Result<bool> {
        Ok(false)
    }
}

type Work<'a> = &'a mut dyn FnMut(&mut Graph) -> Result<()>;

/// Runs a statement.
pub unsafe fn run(device: &dyn Kernels, graph: &mut Graph) -> Result<()> {
    if graph.sizes.contains(&0) {
        return Ok(());
    }
    let is_reduction = graph.reduction().is_some();
    // SAFETY: each rewrite leaves a valid graph with the same results, and each method of the
    // device gets only the kind of graph that it takes.
    unsafe {
        let Some(next) = next_to_store(graph, is_reduction) else {
            return if is_reduction { device.reduce(graph) } else { device.map(graph) };
        };
        if let Operation::Product(..) = graph[next].operation {
            return run_product(device, graph, next);
        } else if !is_reduction && device.fuse_reductions(graph)? {
            return Ok(());
        }
        with_stored(device, graph, next, &mut |rest| run(device, rest))
    }
}

/// Stores each product and reduction of a graph, and lends `work` what is left.
#[cfg(all(feature = "fft", any(feature = "opencl", feature = "cuda")))]
pub unsafe fn with_all_stored(
    device: &dyn Kernels,
    graph: &mut Graph,
    work: Work<'_>,
) -> Result<()> {
    let Some(next) = next_to_store(graph, false) else { return work(graph) };
    // SAFETY: storing a value leaves a valid graph with the same results.
    unsafe { with_stored(device, graph, next, &mut |rest| with_all_stored(device, rest, work)) }
}

/// The last product, which is inside no other product. With no product, the first reduction that is
/// not the whole graph.
fn next_to_store(graph: &Graph, is_reduction: bool) -> Option<Id> {
    let instructions = &graph.structure.instructions;
    let product =
        instructions.iter().rposition(|each| matches!(each.operation, Operation::Product(..)));
    let reduction =
        || instructions.iter().position(|each| matches!(each.operation, Operation::Reduce(..)));
    product.or_else(|| reduction().filter(|&id| !is_reduction || id != graph.structure.outputs[0]))
}

/// Lends `work` uninitialised dense memory of those sizes.
pub fn with_temporary(
    device: &dyn Kernels,
    kind: Kind,
    sizes: Sizes,
    work: &mut dyn FnMut(Layout) -> Result<()>,
) -> Result<()> {
    check_sizes(&sizes, kind.size())?;
    let dims = (Axes::LEADING.count(sizes), Axes::LAST.count(sizes));
    device.with_temporary(kind, dims, &mut |memory| work(Layout::contiguous(memory, sizes)))
}

/// Stores one product or reduction, and lends `work` the graph that loads it instead.
unsafe fn with_stored(
    device: &dyn Kernels,
    graph: &mut Graph,
    id: Id,
    work: Work<'_>,
) -> Result<()> {
    let (sizes, kind) = (graph.sizes, graph[id].kind);
    let own = if let Operation::Reduce(_, axes, _) = graph[id].operation {
        axes.others().keep(sizes, 1)
    } else {
        sizes
    };
    with_temporary(device, kind, own, &mut |stored| {
        // SAFETY: the temporary is new, and has the type and the sizes of that value.
        graph.extract(sizes, (&[id], &[stored]), |part| unsafe { run(device, part) })?;
        graph.replace(id, &stored.spread(sizes));
        graph.pruned(&mut *work)
    })
}

/// The matrix that a value is loaded from, if its leading axes can be merged into its rows.
fn loaded_rows(graph: &Graph, id: Id) -> Option<Layout2d> {
    let Operation::Load(operand) = graph[id].operation else { return None };
    graph.layouts[operand].as_rows().filter(|rows| rows.kind != Kind::Position)
}

/// Runs a graph whose last product has that id.
unsafe fn run_product(device: &dyn Kernels, graph: &mut Graph, id: Id) -> Result<()> {
    let (factors, how) = graph.as_product(id).expect("the caller has found one");
    // SAFETY: the factors have the sizes and types of the product, and each temporary is filled
    // before it is read.
    unsafe {
        if how.inner == 0 {
            graph.structure.instructions[id].operation = Operation::Constant(Value::default());
            return graph.pruned(|rest| run(device, rest));
        }
        let [Some(a), Some(b)] = factors.map(|factor| loaded_rows(graph, factor)) else {
            let side = usize::from(loaded_rows(graph, factors[0]).is_some());
            let (factor, sizes) = (factors[side], how.factor_sizes(graph.sizes)[side]);
            return with_temporary(device, graph[factor].kind, sizes, &mut |stored| {
                graph.extract(sizes, (&[factor], &[stored]), |part| run(device, part))?;
                graph.replace(factor, &stored);
                graph.pruned(|rest| run(device, rest))
            });
        };
        if graph.structure.outputs == [id]
            && let Some(c) = graph.layouts[0].as_rows()
        {
            return device.multiply([c, a, b], how);
        }
        // The other products are stored first, so that the rest can be the epilogue of this one.
        let is_product = |&other: &Id| matches!(graph[other].operation, Operation::Product(..));
        if let Some(other) = (0..id).rfind(is_product) {
            return with_stored(device, graph, other, &mut |rest| run(device, rest));
        }
        if !graph.has_reduction() && device.fuse_epilogue(graph, id, [a, b])? {
            return Ok(());
        }
        with_stored(device, graph, id, &mut |rest| run(device, rest))
    }
}
