//! Convolution and pooling.

use core::marker::PhantomData;
use core::ops::Range;

use super::{Cpu, channels_last, product, threads, workspace};
use crate::device::call::{Assign, Window};
use crate::device::{Primitives, host};
use crate::element::op::Machine;
use crate::element::{Class, Number};
use crate::error::Result;
use crate::layout::Layout;
use crate::node::Leaf;
use crate::simd::{self, Loop};

/// # Safety
/// The window is valid on `Cpu`, and holds `T`.
pub(super) unsafe fn run<T: Number>(window: &Window) -> Result<()> {
    // SAFETY: the two layouts have the same sizes and hold `T`, and nothing else uses the second.
    let copy = |from: &Layout, to: &Layout| unsafe {
        Cpu.run(Assign::<_, (usize, usize, usize, usize)>::new(
            &(Leaf::<T>::new(*from), ()),
            &[*to],
        ))
    };
    let for_floats = const {
        match T::KIND.class() {
            Class::Float => Some(channels_last::try_run::<T> as unsafe fn(_, _) -> _),
            _ => None,
        }
    };
    let copier: &dyn Fn(&Layout, &Layout) -> _ = &copy;
    // SAFETY: the window is valid, and holds the float `T`.
    if let Some(outcome) = for_floats.and_then(|run| unsafe { run(window, copier) }) {
        return outcome;
    } else if window.as_product().is_some() {
        // SAFETY: this is the same window, and its layouts are dense.
        return window.made_dense(&workspace::lend, &copy, &|dense| unsafe {
            product::convolve::<T>(dense, &dense.as_product().expect("it has the same filters"))
        });
    }
    let ((rows, cols), kernel) = (window.maps.dims(), simd::dispatch::<Rows<T>>());
    let sizes = [rows, cols + 32, window.channels()[0], window.spans[0].taps, window.spans[1].taps];
    let work = sizes.into_iter().fold(T::KIND.cost(8), usize::saturating_mul);
    // SAFETY: the window is valid and holds `T`, and `share` gives each row of the maps to one
    // call.
    threads::share(rows, 1, work, &|rows| unsafe { kernel(&(*window, rows)) });
    Ok(())
}

struct Rows<T>(PhantomData<T>);

impl<T: Number> Loop for Rows<T> {
    type Args = (Window, Range<usize>);

    #[inline(always)]
    unsafe fn run<M: Machine>((window, rows): &Self::Args) {
        // SAFETY: the window is valid and holds `T`, and no other thread has these rows of the
        // maps.
        unsafe { host::window::rows::<T, M>(window, rows.clone()) }
    }
}
