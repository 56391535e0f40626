//! Where matrices live and expressions run.

mod array;
mod backend;
mod by_device;
#[allow(
    missing_debug_implementations,
    reason = "users reach its types only through hidden methods"
)]
pub(crate) mod call;
#[cfg(feature = "cpu")]
mod choose;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub(crate) mod gpu;
#[cfg(any(feature = "cpu", feature = "stack"))]
mod host;
pub(crate) mod lines;
#[cfg(feature = "cpu")]
mod one_order;
#[cfg(feature = "opencl")]
mod opencl;
pub(crate) mod panels;
#[cfg(any(feature = "cpu", feature = "stack"))]
mod plain;
#[cfg(feature = "cpu")]
pub(crate) mod quantized;
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
mod schedule;
#[cfg(feature = "stack")]
mod stack;
#[cfg(any(feature = "cpu", feature = "stack"))]
mod staged;
#[cfg(feature = "fft")]
pub(crate) mod transform;
#[cfg(feature = "cpu")]
mod traversal;
#[cfg(not(feature = "cpu"))]
mod without_cpu;

#[cfg(any(feature = "stack", feature = "cpu"))]
pub(crate) use backend::Primitives;
#[cfg(feature = "cpu")]
pub(crate) use cpu::{factor, link_decoders};
#[cfg(feature = "stack")]
pub(crate) use stack::Inline;

#[cfg(feature = "grad")]
pub(crate) use traversal::SHORT_ROW;

#[cfg(feature = "cpu")]
pub use crate::simd::SimdLevel;
pub use array::ArrayStorage;
pub use backend::Stats;
pub(crate) use backend::{Origin, in_batches};
pub(crate) use by_device::ByDevice;
#[cfg(feature = "grad")]
pub(crate) use by_device::{Recorded, Records};
#[cfg(feature = "cpu")]
pub use choose::{Task, run_on, run_on_reporting};
#[cfg(feature = "grad")]
pub(crate) use cpu::untyped::{convolution_routine, product_routine, reduce_routine};
#[doc(inline)]
pub use everyday::*;
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub use gpu::{DeviceInfo, Event, Pinned, RawMatrix, RawQueue, Shared};
#[cfg(feature = "cpu")]
pub use one_order::in_one_order;

/// What the prelude takes from here.
pub(crate) mod everyday {
    pub use super::backend::{Backend, Device, Host};
    pub use super::cpu::Cpu;
    #[cfg(feature = "cuda")]
    pub use super::cuda::Cuda;
    #[cfg(any(feature = "opencl", feature = "cuda"))]
    pub use super::gpu::Gpu;
    #[cfg(feature = "opencl")]
    pub use super::opencl::OpenCl;
    #[cfg(feature = "stack")]
    pub use super::stack::Stack;
}
