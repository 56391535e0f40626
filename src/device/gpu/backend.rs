//! The primitives of both GPU back ends.

use super::runtime::Queue;
use crate::element::Element;
use crate::error::Result;
use crate::node::Leaf;
use crate::region::Region;

/// Makes a back end of a transparent wrapper around a [`Queue`].
macro_rules! gpu_backend {
    ($name:ident) => {
        const _: () = {
            use $crate::device::gpu::{Buffer, Gpu, Queue, sealed};
            use $crate::device::{Backend, Device, Primitives, Product, Stats};
            use $crate::element::{Element, Float, Number};
            use $crate::error::Result;
            use $crate::node::{Axis, Node, Pass, Reduction};
            use $crate::region::Region;
            use $crate::shape::{Shape, element_count};

            impl core::fmt::Debug for $name {
                fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                    self.0.fmt(f)
                }
            }

            impl Device for $name {
                type Storage<T: Element, S: Shape> = Buffer;
                const BUILT_IN: bool = true;
            }

            impl Gpu for $name {}

            impl sealed::Gpu for $name {
                fn shared_queue(&self) -> &Queue {
                    &self.0
                }
            }

            impl Backend for $name {
                fn sync(&self) -> Result<()> {
                    self.0.sync()
                }

                fn new_stream(&self) -> Result<Self> {
                    self.0.sibling().map(Self)
                }

                fn stats(&self) -> Stats {
                    self.0.stats()
                }
            }

            impl Primitives for $name {
                const HOST: bool = false;

                unsafe fn allocate<T: Element, S: Shape>(&self, shape: S) -> Result<Buffer> {
                    element_count::<T>(shape.dims())?;
                    Buffer::new(&self.0, T::KIND, shape.dims())
                }

                fn base<T: Element, S: Shape>(storage: &Buffer) -> *const T {
                    (&raw const *storage).cast()
                }

                fn base_mut<T: Element, S: Shape>(storage: &mut Buffer) -> *mut T {
                    (&raw mut *storage).cast()
                }

                unsafe fn retype<T: Element, S: Shape, S2: Shape>(
                    storage: Buffer,
                    _: S2,
                ) -> Result<Buffer> {
                    Ok(storage)
                }

                unsafe fn owner<'a>(region: &Region) -> &'a Self {
                    // SAFETY: our regions are in buffers, and we are a transparent wrapper.
                    unsafe { &*(&raw const Buffer::of(region).queue).cast::<Self>() }
                }

                unsafe fn run_pass<P: Pass>(&self, pass: &P, targets: &[Region]) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.run_pass(pass, targets) }
                }

                unsafe fn reduce<N: Node, F: Reduction<In = N::Elem>>(
                    &self,
                    node: &N,
                    dims: (usize, usize),
                    fold: &F,
                    axis: Axis,
                    target: Region,
                ) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.reduce(node, dims, fold, axis, target) }
                }

                unsafe fn cumsum<T: Element>(&self, source: Region, lines: Region) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe {
                        self.0.fill_from::<T>(source, lines).and_then(|()| self.0.cumsum(lines))
                    }
                }

                unsafe fn softmax<T: Float, const LOG: bool>(
                    &self,
                    source: Region,
                    lines: Region,
                ) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe {
                        self.0
                            .fill_from::<T>(source, lines)
                            .and_then(|()| self.0.softmax(lines, LOG))
                    }
                }

                unsafe fn matmul<T: Number>(&self, product: &Product<T>) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.matmul(product) }
                }

                unsafe fn move_rows<T: Element>(
                    &self,
                    whole: Region,
                    indices: Region,
                    picked: Region,
                    scatter: bool,
                ) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.move_rows(whole, indices, picked, scatter) }
                }

                unsafe fn generate<T: Element>(
                    &self,
                    target: Region,
                    element: impl FnMut(usize, usize) -> T,
                ) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.generate(target, element) }
                }

                unsafe fn upload<T: Element>(&self, source: Region, target: Region) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.upload::<T>(source, target) }
                }

                unsafe fn download<T: Element>(
                    &self,
                    source: Region,
                    target: Region,
                ) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.download::<T>(source, target) }
                }

                unsafe fn export<T: Element, E: Primitives>(
                    &self,
                    source: Region,
                    other: &E,
                    target: Region,
                ) -> Result<()> {
                    // SAFETY: the caller's promise.
                    unsafe { self.0.export::<T, E>(source, other, target) }
                }
            }
        };
    };
}
pub(in crate::device) use gpu_backend;

impl Queue {
    /// Copies what a kernel will work on in place, unless it is there.
    ///
    /// # Safety
    /// As for [`Primitives::cumsum`](crate::device::Primitives::cumsum).
    pub(in crate::device) unsafe fn fill_from<T: Element>(
        &self,
        source: Region,
        lines: Region,
    ) -> Result<()> {
        if source == lines {
            return Ok(());
        }
        // SAFETY: the caller's promise; equal sizes are all that this pass checks.
        unsafe { self.run_pass(&(Leaf::<T>::new(source), ()), &[lines]) }
    }

    /// # Safety
    /// As for [`Primitives::run_pass`](crate::device::Primitives::run_pass).
    pub(in crate::device) unsafe fn run_pass(
        &self,
        pass: &impl crate::node::Pass,
        targets: &[Region],
    ) -> Result<()> {
        super::program::Program::with(targets, |program| {
            pass.visit(program);
            // SAFETY: the caller's promise.
            unsafe { super::elementwise::run(self, program) }
        })
    }
}
