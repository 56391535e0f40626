//! Runs each [`Call`]: picks its kernel's variant and the shape of its launch.
//!
//! Each unsafe function here needs what [`Call`] describes, with layouts that lie in live buffers.

mod attention;
mod count;
mod dequantize;
#[cfg(feature = "fft")]
mod fft;
mod gather;
mod gemm;
mod geometry;
mod library_gemm;
mod lines;
mod map;
mod operands;
mod product;
mod reduce;
mod rows;
mod scan;
mod softmax;
mod sort;
mod statement;
mod substitute;
mod thin_gemm;
mod window;
mod words;

pub(super) use statement::source;

use self::scan::Running;
use super::runtime::Queue;
use crate::device::call::Call;
use crate::error::Result;

/// # Safety
/// The call is as its primitive asks, on this queue's context.
pub unsafe fn run(queue: &Queue, call: Call<'_>) -> Result<()> {
    // SAFETY: each launcher asks what its primitive asks.
    unsafe {
        match call {
            Call::Statement(graph) => statement::run(queue, graph),
            Call::Softmax { graph, axes, is_log } => softmax::run(queue, graph, axes, is_log),
            #[cfg(feature = "fft")]
            Call::Fft(graph, transform) => fft::run(queue, graph, &transform),
            Call::Cumsum(scan) => scan::run(queue, &scan, Running::Sum),
            Call::Cumprod(products) => scan::run(queue, &products.0, Running::Product),
            #[cfg(feature = "grad")]
            Call::Recurrence(scan) => scan::run(queue, &scan, Running::Recurrence),
            Call::Matmul(product, batch) => product::matmul(queue, &product, &batch),
            Call::Substitution(system) => substitute::run(queue, &system),
            Call::Window(window) => window::run(queue, &window),
            #[cfg(feature = "grad")]
            Call::WindowGradient(step) => window::gradient(queue, &step),
            Call::Attention(work) => attention::run(queue, work),
            #[cfg(feature = "grad")]
            Call::AttentionGradient(step) => attention::gradient(queue, step),
            Call::Gather(rows) => gather::run(queue, &rows),
            Call::Dequantize(work) => dequantize::run(queue, &work),
            Call::Sort(sort) => sort::run(queue, &sort),
            Call::Marks(marks) => count::marks(queue, marks),
            Call::Compact(compact) => count::compact(queue, &compact),
            Call::Search(search) => count::search(queue, &search),
            Call::Histogram(histogram) => count::histogram(queue, &histogram),
        }
    }
}
