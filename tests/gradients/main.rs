//! Gradients, on `Cpu` and on each GPU back end that is compiled in. A missing device fails.

mod accuracy;
mod attention;
#[path = "../common/callgrind.rs"]
mod callgrind;
mod check;
mod differences;
mod growth;
mod halves;
mod host;
mod memory;
mod quantized;
mod random;
mod routines;
mod rules;
mod running_products;
mod solvers;

/// Runs each test on a new tape over the device.
macro_rules! on {
    ($name:ident: $open:expr) => {
        mod $name {
            use fusemat::prelude::*;
            on!($open; random::programs, rules::choices_at_kinks, rules::no_nan_from_what_has_no_effect,
                rules::copies_between_devices, rules::empty_losses, halves::mixed_types, halves::sums_are_rounded_once,
                accuracy::functions_of_floats, accuracy::reductions_near_their_limits, accuracy::saturated_softmax,
                accuracy::saturated_cross_entropy, attention::attention, quantized::quantized,
                differences::functions, differences::activations, differences::statements,
                differences::reductions, differences::views_and_copies, differences::order, differences::products, differences::windows,
                routines::indices, routines::routines, running_products::cumprod, solvers::solvers);
        }
    };
    ($open:expr; $($module:ident::$test:ident),*) => {$(
        #[test]
        fn $test() -> fusemat::Result<()> {
            crate::$module::$test(&Tape::new(&$open))
        }
    )*};
}

on!(cpu: Cpu::new());
#[cfg(feature = "opencl")]
on!(opencl: OpenCl::new(0)?);
#[cfg(feature = "cuda")]
on!(cuda: Cuda::new(0)?);
