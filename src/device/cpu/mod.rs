//! Heap matrices, with SIMD chosen at run time and threads where they pay.
//!
//! Only the innermost loop (`kernel`) is compiled for each expression, and it handles only rows
//! whose elements are adjacent. The code for other layouts (`job`, `buffered`, `copy`) and for
//! `threads` is compiled once.

use super::Device;
use crate::element::Element;
use crate::shape::Shape;

cfg_if::cfg_if! {
    if #[cfg(feature = "cpu")] {
        mod backend;
        mod primitives;
        mod statement;
        mod bands;
        mod channels_last;
        mod columns;
        mod copy;
        pub(crate) mod factor;
        #[cfg(feature = "grad")]
        mod interpret;
        #[cfg(feature = "grad")]
        pub(super) mod untyped;
        mod kernel;
        mod narrow_scan;
        mod pieces;
        mod sorting;
        mod batch;
        mod product;
        mod reduce;
        mod workspace;
        mod times;
        mod scan;
        mod window;
        mod buffered;
        mod storage;
        mod threads;
        #[cfg(feature = "fft")]
        mod transform;
        mod transpose;
        mod job;
        #[cfg(feature = "grad")]
        mod window_gradient;
        #[cfg(feature = "grad")]
        mod tap;

        #[cfg(feature = "fft")]
        pub(super) use workspace::can_allocate;
        pub(crate) use product::quantized::link_decoders;
        use storage::Heap;
    } else {
        /// Without the feature there are no `Cpu` matrices.
        type Heap<T> = (core::convert::Infallible, core::marker::PhantomData<T>);
    }
}

/// The processor, with matrices on the heap. It is a [`Backend`](crate::Backend) with feature
/// `cpu`.
///
/// Each statement uses the widest SIMD that the machine has, with no compiler flags. A large one
/// also uses the current [rayon](https://docs.rs/rayon) pool, so `RAYON_NUM_THREADS` and
/// `ThreadPool::install` limit its threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cpu;

impl Cpu {
    /// The handle, which holds nothing.
    pub const fn new() -> Self {
        Self
    }
}

impl Device for Cpu {
    type Storage<T: Element, S: Shape> = Heap<T>;
    const BUILT_IN: bool = true;
}
