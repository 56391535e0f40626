//! Runs any graph, as few kernels as it can.

use std::string::String;

use super::{map, product, reduce, rows};
use crate::device::gpu::buffer::Buffer;
use crate::device::gpu::runtime::Queue;
use crate::device::schedule::{self, Kernels};
use crate::element::Kind;
use crate::error::Result;
use crate::ir::{Graph, Id, Multiplication, Operation};
use crate::layout::Layout2d;

impl Kernels for Queue {
    fn with_temporary(
        &self,
        kind: Kind,
        dims: (usize, usize),
        work: &mut dyn FnMut(Layout2d) -> Result<()>,
    ) -> Result<()> {
        work(Buffer::new(self, kind, dims)?.layout2d(kind, dims))
    }

    unsafe fn map(&self, graph: &mut Graph) -> Result<()> {
        // SAFETY: the scheduler passes only such a graph as this launcher takes.
        unsafe { map::run(self, graph) }
    }

    unsafe fn reduce(&self, graph: &mut Graph) -> Result<()> {
        // SAFETY: the scheduler passes only such a graph as this launcher takes.
        unsafe { reduce::run(self, graph) }
    }

    unsafe fn multiply(&self, matrices: [Layout2d; 3], how: Multiplication) -> Result<()> {
        // SAFETY: the scheduler passes the operands of a product.
        unsafe { product::plain(self, matrices, how.sliding) }
    }

    unsafe fn fuse_reductions(&self, graph: &mut Graph) -> Result<bool> {
        // SAFETY: the scheduler passes only such a graph as this launcher takes.
        unsafe { rows::try_run(self, graph) }
    }

    unsafe fn fuse_epilogue(
        &self,
        graph: &Graph,
        product: Id,
        factors: [Layout2d; 2],
    ) -> Result<bool> {
        // SAFETY: the scheduler passes the graph's last product, with its factors.
        unsafe { product::try_with_epilogue(self, graph, product, factors) }
    }
}

pub unsafe fn run(queue: &Queue, graph: &mut Graph) -> Result<()> {
    // SAFETY: the graph is as a statement's must be.
    unsafe { schedule::run(queue, graph) }
}

/// The source of the last kernel of a statement on small dense matrices, which reads any product from memory.
pub fn source(queue: &Queue, graph: &mut Graph) -> Result<String> {
    for id in 0..graph.len() {
        if let Operation::Product(..) = graph[id].operation {
            let mut stored = graph.layouts[0];
            (stored.slice.kind, stored.slice.offset) = (graph[id].kind, id as isize + 1);
            graph.replace(id, &stored);
        }
    }
    graph.pruned(|graph| {
        if graph.has_reduction() {
            rows::source(queue, &graph.structure)
        } else {
            map::source(queue, &graph.structure)
        }
    })
}
