//! What was written for `Cpu`'s speed: its functions, tiles, decoders and threads. Unlike the
//! conformance suite, this is quick to compile with optimisation.

#[path = "../conformance/formulas.rs"]
mod formulas;
#[path = "../conformance/hard.rs"]
mod hard;
#[macro_use]
#[path = "../conformance/macros.rs"]
mod macros;
#[path = "../conformance/convolve.rs"]
mod convolve;
#[path = "../conformance/quantized.rs"]
mod quantized;
#[allow(dead_code, reason = "the conformance suite uses the rest")]
#[path = "../conformance/value.rs"]
mod value;

#[cfg(all(feature = "half", feature = "stack"))]
#[path = "../common/callgrind.rs"]
mod callgrind;
mod exhaustive;
#[cfg(feature = "half")]
mod halves;
#[cfg(all(feature = "half", feature = "stack"))]
mod instructions;
mod layouts;
#[cfg(feature = "opencl")]
mod opencl;
mod products;
mod reductions;
mod threads;

use fusemat::device::{Cpu, SimdLevel};

fn on_device(test: impl Fn(&Cpu)) {
    SimdLevel::available().for_each(|level| level.limit(|| test(&Cpu::new())));
}
