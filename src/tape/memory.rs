//! Untyped memory of the device under a tape, and what a backward pass asks of that device.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use crate::device::Backend;
use crate::device::call::Call;
use crate::element::{Element, Kind};
use crate::error::{Result, refuse};
use crate::ir::{Graph, Value};
use crate::layout::{Axes, Layout, Layout2d};
use crate::shape::{Shape, Sizes, reserve};

/// Shared storage of the device under the tape. It never holds the tape, which would then own
/// itself.
#[derive(Clone)]
pub(super) struct Memory {
    base: *mut u8,
    owner: Arc<dyn Send + Sync>,
}

// SAFETY: the base is only an address, in storage that is `Send` and `Sync`.
unsafe impl Send for Memory {}
// SAFETY: a shared `Memory` gives only that address, and the storage is `Sync`.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn of<T: Element, S: Shape, D: Backend>(storage: D::Storage<T, S>) -> Self {
        let mut owner = Arc::new(storage);
        Self {
            base: D::base_mut::<T, S>(Arc::get_mut(&mut owner).expect("it is new")).cast(),
            owner,
        }
    }

    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.owner) > 1
    }

    /// The same memory with a reference count of its own, or `None` if the memory is shared.
    pub fn lend(&mut self) -> Option<Self> {
        Arc::get_mut(&mut self.owner)?;
        Some(Self { base: self.base, owner: Arc::new(self.owner.clone()) })
    }

    /// The layout with this memory as its base.
    pub fn place(&self, layout: &Layout) -> Layout {
        let mut placed = *layout;
        placed.slice.base = self.base;
        placed
    }

    pub fn array(self, layout: &Layout) -> Array {
        Array { layout: self.place(layout), memory: Some(self) }
    }
}

/// A layout, and the memory that it lies in. A layout of positions needs no memory.
#[derive(Clone)]
pub(super) struct Array {
    pub layout: Layout,
    pub memory: Option<Memory>,
}

/// A row-major layout with a null base.
pub(super) fn dense(kind: Kind, sizes: Sizes) -> Layout {
    Layout::contiguous(Layout2d { kind, ..Layout2d::dense(core::ptr::null::<u8>(), (0, 0)) }, sizes)
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The device under a tape, as a trait object, so that the code which uses it is compiled once.
pub(super) trait Engine {
    /// Whether it is `Cpu`.
    fn is_host(&self) -> bool;

    /// Uninitialised memory for `count` values of `u64`.
    fn words(&self, count: usize) -> Result<Memory>;

    /// The first column of a table of row indices.
    ///
    /// # Safety
    /// The table is on this device, and holds values of `u64`.
    unsafe fn download_indices(&self, table: Layout2d) -> Result<Vec<u64>>;

    /// # Safety
    /// As for `Primitives::call`.
    unsafe fn run_call(&self, call: Call<'_>) -> Result<()>;
}

impl<D: Backend> Engine for D {
    fn is_host(&self) -> bool {
        D::HOST
    }

    fn words(&self, count: usize) -> Result<Memory> {
        if let Some(memory) = super::spare::lend(self, count, size_of::<u64>()) {
            return Ok(memory);
        }
        // SAFETY: the memory is handed out as uninitialised, so its user writes each element first.
        unsafe { self.allocate::<u64, _>((1, count)).map(Memory::of::<u64, (usize, usize), D>) }
    }

    unsafe fn download_indices(&self, table: Layout2d) -> Result<Vec<u64>> {
        let slice = table.part(0..table.rows, 0..1);
        let mut words = reserve::<u64>(slice.dims(), 0)?;
        words.resize(slice.len(), 0);
        let target = Layout::of(words.as_mut_ptr(), slice.dims());
        // SAFETY: the table is on this device and holds `u64`, and the vector has the column's
        // size.
        unsafe { self.download::<u64, (usize, usize)>(&Layout::flat(slice), &target)? };
        Ok(words)
    }

    unsafe fn run_call(&self, call: Call<'_>) -> Result<()> {
        // SAFETY: the call is valid on this device, and is a statement or is on floats or indices.
        unsafe { self.call(call) }
    }
}

impl dyn Engine + '_ {
    /// Uninitialised memory for `count` elements.
    pub fn allocate(&self, kind: Kind, count: usize) -> Result<Memory> {
        let bytes = count.saturating_mul(kind.size());
        self.words(bytes.div_ceil(size_of::<u64>())).or_else(|error| match error.kind() {
            crate::ErrorKind::OutOfMemory | crate::ErrorKind::Overflow => {
                refuse!(
                    OutOfMemory,
                    "cannot allocate {} bytes for a gradient or its operands",
                    bytes
                )
            }
            _ => Err(error),
        })
    }

    /// An uninitialised dense array.
    pub fn array(&self, kind: Kind, sizes: Sizes) -> Result<Array> {
        Ok(self.allocate(kind, Axes::ALL.count(sizes))?.array(&dense(kind, sizes)))
    }

    /// A dense array of one value.
    pub fn full(&self, kind: Kind, sizes: Sizes, value: Value) -> Result<Array> {
        let array = self.array(kind, sizes)?;
        // SAFETY: the array is new.
        unsafe { self.fill(&array.layout, value)? };
        Ok(array)
    }

    /// # Safety
    /// The target is on this device, repeats no element, and is not used by anything else.
    pub unsafe fn fill(&self, target: &Layout, value: Value) -> Result<()> {
        Graph::with(target.sizes(), &[*target], |graph| {
            let scalar = graph.scalar(target.slice.kind, value);
            graph.structure.outputs.push(scalar);
            // SAFETY: the target is ours alone, and the scalar has its type.
            unsafe { self.run_call(Call::Statement(graph)) }
        })
    }

    /// # Safety
    /// The target is as for `fill`. The source is on this device, and holds values of the
    /// target's sizes and type.
    pub unsafe fn copy(&self, source: &Layout, target: &Layout) -> Result<()> {
        // SAFETY: the target is ours alone, and the source has its sizes and type.
        Graph::copying(source, target, |graph| unsafe { self.run_call(Call::Statement(graph)) })
    }

    /// A dense copy.
    ///
    /// # Safety
    /// The source is on this device, and holds values.
    pub unsafe fn duplicate(&self, source: &Layout) -> Result<Array> {
        let copy = self.array(source.slice.kind, source.sizes())?;
        // SAFETY: the source holds values on this device, and the copy is new and has its sizes and
        // type.
        unsafe { self.copy(source, &copy.layout)? };
        Ok(copy)
    }
}
