//! Random statements from generate.py, in sequences, at each rank and on every device. Start it through `run`.
//!
//! A statement whose bits the numeric rules fix is compared with a scalar reference, and any other
//! with the same tree evaluated a node at a time.

#[path = "../conformance/layout.rs"]
mod layout;
mod reference;
mod sequence;
mod sheets;
#[path = "../conformance/value.rs"]
mod value;

#[allow(unused, clippy::all, reason = "it is generated")]
mod generated {
    use fusemat::prelude::*;

    use crate::layout::*;
    use crate::reference::Term::*;
    use crate::sequence::{Statement, Step};
    use crate::sheets::dense;

    include!(env!("FUSEMAT_RANDOM"));
}

use std::any::TypeId;

use fusemat::device::SimdLevel;
use fusemat::prelude::*;
use sequence::Unfused;

/// Runs each sequence eight times on other queues, and `rounds` of those times with other sizes,
/// layouts and values, which on a GPU would take other kernels.
fn check<D: Backend, E: Backend>(device: D, unfused: E, rounds: u64) {
    // One context has the sheets and the next the unfused nodes, whose waits then hide no race.
    let queues = [device.new_stream().unwrap(), device.new_stream().unwrap(), device];
    let unfused = Unfused { device: unfused, steps: generated::steps(), always: rounds > 1 };
    let (mut statements, mut faults) = (generated::statements::<D>(), Vec::new());
    statements
        .retain(|statement| TypeId::of::<D>() == TypeId::of::<E>() || !statement.term.has_order());
    for (index, sequence) in (0..).zip(statements.chunks(5)) {
        let outcome = (0..8).try_for_each(|round| {
            sequence::check(
                &queues,
                &unfused,
                sequence,
                [round % rounds, round].map(|turn| index << 8 | turn),
            )
        });
        faults.extend(outcome.err().map(|fault| format!("sequence {index}: {fault}")));
    }
    assert!(faults.is_empty() && !statements.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn on_cpu() {
    SimdLevel::available().for_each(|level| level.limit(|| check(Cpu::new(), Cpu::new(), 8)));
}

/// Its functions are those of `Cpu` without dispatch, and it has no dynamic matrices of its own.
#[test]
fn on_stack() {
    SimdLevel::Baseline.limit(|| check(Stack, Cpu::new(), 4));
}

#[test]
#[cfg(feature = "opencl")]
fn on_opencl() {
    check(OpenCl::new(0).unwrap(), OpenCl::new(0).unwrap(), 1);
}

#[test]
#[cfg(feature = "cuda")]
fn on_cuda() {
    check(Cuda::new(0).unwrap(), Cuda::new(0).unwrap(), 1);
}
