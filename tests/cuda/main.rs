//! The conformance suite on CUDA device 0, real or emulated. It fails if there is none.

#[macro_use]
#[path = "../conformance/mod.rs"]
mod conformance;
#[path = "../conformance/attention.rs"]
mod attention;
#[path = "../conformance/convolve.rs"]
mod convolve;
#[path = "../conformance/gpu.rs"]
mod gpu;
#[path = "../conformance/heap.rs"]
mod heap;
#[path = "../conformance/heap_routines.rs"]
mod heap_routines;
#[path = "../conformance/heap_tensors.rs"]
mod heap_tensors;
#[path = "../conformance/load.rs"]
mod load;
#[path = "../conformance/order.rs"]
mod order;
#[path = "../conformance/quantized.rs"]
mod quantized;
#[cfg(feature = "fft")]
#[path = "../conformance/transforms.rs"]
mod transforms;
#[path = "../conformance/variants/mod.rs"]
mod variants;

mod driver;

use fusemat::Cuda as Device;
use gpu::{on_device, open};

const PROFILE: conformance::Profile = conformance::Profile { gpu: true };
