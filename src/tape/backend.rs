//! [`Tape`] as a back end. Each call is recorded, and runs on the memory of the device under the
//! tape.

use core::any::Any;
use std::vec::Vec;

use super::memory::Memory;
use super::recording::{Part, Slot};
use super::{Tape, rules, spare};
use crate::device::call::{Call, Consumer, Primitive};
use crate::device::{
    Backend, ByDevice, Device, Origin, Primitives, Recorded, Records, Stats, convolution_routine,
    product_routine, reduce_routine,
};
use crate::element::{Element, Kind, Number};
use crate::error::Result;
use crate::ir::{Graph, Lowering, ProductRoutine, ReduceRoutine};
use crate::layout::{Layout, Layout2d};
use crate::node::{Multiplied, Numbers};
use crate::reduction::Reduction;
use crate::shape::{Shape, reserve};

/// The storage of a matrix on a tape. The slot comes first, so a pointer to this is a pointer to
/// the slot.
#[repr(C)]
pub struct Stored<D> {
    pub(super) slot: Slot,
    tape: Tape<D>,
}

impl<D: core::fmt::Debug> core::fmt::Debug for Stored<D> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Stored").field("tape", &self.tape).finish_non_exhaustive()
    }
}

impl<D: Backend> Tape<D> {
    pub(super) fn stored(&self, memory: Memory, kind: Kind, len: usize) -> Stored<D> {
        Stored { slot: Slot::new(memory, kind, len, self.id), tape: self.clone() }
    }

    fn own<T: Element, S: Shape>(&self, storage: D::Storage<T, S>, shape: S) -> Stored<D> {
        self.stored(Memory::of::<T, S, D>(storage), T::KIND, shape.dims().0 * shape.dims().1)
    }

    /// Calls `write` with the target's layout on the device under the tape, and records the new
    /// elements as constants.
    ///
    /// # Safety
    /// The target is in a live matrix on a tape.
    unsafe fn set(&self, target: &Layout, write: impl Fn(&Layout) -> Result<()>) -> Result<()> {
        // SAFETY: the matrix lives for this call.
        let target = unsafe { Part::of(target) };
        self.session().write(&target, None, &mut || write(&target.inner()))
    }
}

impl<D: Backend> Lowering for &Tape<D> {
    const RECORDS: bool = true;
    const REDIRECTS_TO_HOST: bool = D::HOST;

    unsafe fn redirect(layout: &mut Layout2d) {
        if layout.kind != Kind::Position {
            // SAFETY: the layout is in a live matrix on a tape.
            *layout = unsafe { Part::of(&Layout::flat(*layout)) }.inner().slice;
        }
    }

    fn reduce_routine<F: Reduction>() -> Option<ReduceRoutine> {
        const { if D::HOST { Some(reduce_routine::<F> as ReduceRoutine) } else { None } }
    }

    fn product_routine<T: Number, U: Number>() -> Option<ProductRoutine> {
        const { if D::HOST { Some(product_routine::<T, U> as ProductRoutine) } else { None } }
    }

    fn convolution_routine<T: Number>() -> Option<ProductRoutine> {
        const { if D::HOST { Some(convolution_routine::<T> as ProductRoutine) } else { None } }
    }
}

impl<D: Backend> Consumer for &Tape<D> {
    unsafe fn take(self, call: Call<'_>, redirected: impl Primitive) -> Result<()> {
        let mut redirected = Some(redirected);
        // SAFETY: the call is valid on the tape, so the redirected primitive is valid on the device
        // under the tape.
        unsafe {
            rules::record(&mut self.session(), call, &mut || {
                self.device.run(redirected.take().expect("it runs once"))
            })
        }
    }
}

impl<D: Backend> Records for Tape<D> {
    type Inner = D;

    unsafe fn record(
        &self,
        function: impl Recorded<D>,
        operands: [Layout2d; 2],
        result: Layout2d,
    ) -> Result<()> {
        // SAFETY: the layouts are as this method asks, and the tape is over a `D`.
        unsafe { rules::function::record::<D, _>(&mut self.session(), function, operands, result) }
    }
}

impl<D: Backend> Device for Tape<D> {
    type Storage<T: Element, S: Shape> = Stored<D>;
    const BUILT_IN: bool = true;
}

impl<D: Backend> Backend for Tape<D> {
    fn sync(&self) -> Result<()> {
        self.device.sync()
    }

    fn new_stream(&self) -> Result<Self> {
        Ok(Self { device: self.device.new_stream()?, ..self.clone() })
    }

    fn stats(&self) -> Stats {
        self.device.stats()
    }
}

impl<D: Backend> Primitives for Tape<D> {
    const HOST: bool = false;

    type Times<L: Numbers, R: Numbers, S: Shape> = Multiplied<L, R, S>;

    unsafe fn allocate<T: Element, S: Shape>(&self, shape: S) -> Result<Stored<D>> {
        let (rows, cols) = shape.dims();
        if let Some(memory) =
            spare::lend::<D>(&self.device, rows.saturating_mul(cols), size_of::<T>())
        {
            return Ok(self.stored(memory, T::KIND, rows * cols));
        }
        // SAFETY: the storage is handed out as uninitialised, so its user writes each element
        // first.
        Ok(self.own::<T, S>(unsafe { self.device.allocate::<T, S>(shape)? }, shape))
    }

    fn allocate_zeros<T: Element, S: Shape>(&self, shape: S) -> Option<Stored<D>> {
        Some(self.own::<T, S>(self.device.allocate_zeros::<T, S>(shape)?, shape))
    }

    fn adopt<T: Element, S: Shape>(&self, elements: Vec<T>, shape: S) -> Result<Stored<D>> {
        Ok(self.own::<T, S>(self.device.adopt(elements, shape)?, shape))
    }

    fn base<T: Element, S: Shape>(storage: &Stored<D>) -> *const T {
        (&raw const *storage).cast()
    }

    fn base_mut<T: Element, S: Shape>(storage: &mut Stored<D>) -> *mut T {
        (&raw mut *storage).cast()
    }

    unsafe fn retype<T: Element, S: Shape, S2: Shape>(
        storage: Stored<D>,
        _: S2,
    ) -> Result<Stored<D>> {
        Ok(storage)
    }

    unsafe fn owner<'a>(layout2d: &Layout2d) -> &'a Self {
        // SAFETY: the base of a layout on a tape points to a `Stored<D>`, which lives for `'a`.
        unsafe { &(*layout2d.base.cast::<Stored<D>>()).tape }
    }

    unsafe fn run(&self, primitive: impl Primitive) -> Result<()> {
        // SAFETY: the primitive is valid on this tape.
        unsafe { primitive.lower(self) }
    }

    fn by_device<W: ByDevice<Self>>(work: W) -> W::Output {
        work.on_tape()
    }

    unsafe fn note_origin(&self, matrix: &Layout2d, origin: Origin) {
        // SAFETY: the layout is in a live matrix on this tape.
        self.session().note_origin(unsafe { Slot::of(&Layout::flat(*matrix)) }, origin);
    }

    fn unrecorded<R>(&self, work: impl FnOnce() -> R) -> R {
        self.paused(work)
    }

    /// The closure may use the tape, so it runs before this method locks the tape.
    unsafe fn generate<T: Element>(
        &self,
        target: Layout2d,
        element: impl FnMut(usize, usize) -> T,
    ) -> Result<()> {
        let mut buffer = reserve::<T>(target.dims(), 0)?;
        let source = Layout::of(buffer.as_mut_ptr(), target.dims());
        // SAFETY: the buffer is as large as the target, and is filled before it is read.
        unsafe {
            crate::Cpu.generate(source.slice, element)?;
            self.upload::<T, (usize, usize)>(&source, &Layout::flat(target))
        }
    }

    unsafe fn upload<T: Element, S: Shape>(&self, source: &Layout, target: &Layout) -> Result<()> {
        // SAFETY: the target is on this tape, and the source is host memory of its size.
        unsafe { self.set(target, |target| self.device.upload::<T, S>(source, target)) }
    }

    unsafe fn import<T: Element, S: Shape, E: Primitives>(
        &self,
        other: &E,
        source: &Layout,
        target: &Layout,
    ) -> Result<()> {
        // SAFETY: the target is on this tape, and the source is on the other device.
        unsafe { self.set(target, |target| other.export::<T, S, D>(source, &self.device, target)) }
    }

    unsafe fn download<T: Element, S: Shape>(
        &self,
        source: &Layout,
        target: &Layout,
    ) -> Result<()> {
        // SAFETY: the source is on this tape, and the target is host memory of its size.
        unsafe {
            let source = Part::of(source);
            self.session().release(&source)?;
            self.device.download::<T, S>(&source.inner(), target)
        }
    }

    unsafe fn export<T: Element, S: Shape, E: Primitives>(
        &self,
        source: &Layout,
        other: &E,
        target: &Layout,
    ) -> Result<()> {
        // SAFETY: the source is on this tape, and the target is on the other device.
        unsafe {
            let source = Part::of(source);
            let tape = (other as &dyn Any).downcast_ref::<Self>();
            let Some(tape) = tape.filter(|tape| tape.id == self.id) else {
                self.session().release(&source)?;
                return self.device.export::<T, S, E>(&source.inner(), other, target);
            };
            let run = &mut || {
                self.device.export::<T, S, D>(
                    &source.inner(),
                    &tape.device,
                    &Part::of(target).inner(),
                )
            };
            Graph::copying(&source.layout, target, |graph| {
                rules::record(&mut self.session(), Call::Statement(graph), run)
            })
        }
    }
}
