//! What a GPU back end must supply.

use core::fmt::Display;
use std::string::String;
use std::vec::Vec;

use crate::error::{Error, ErrorKind, Result};
use crate::ir::Value;
use crate::layout::Layout2d;

/// What a device is and can do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`run_on`](crate::device::run_on) calls it, such as `cuda:0`.
    pub id: String,
    /// What its driver calls it.
    pub name: String,
    /// Its memory, in bytes.
    pub memory: u64,
    /// Whether it is really the host's processor, as under PoCL.
    pub is_cpu: bool,
    /// Whether it has `f64`. Without it, `f64` and `Complex<f64>` are refused.
    pub fp64: bool,
    /// Whether `f32` subnormals are kept. Without it, they act as zero.
    pub subnormals: bool,
    /// Whether `f32` division and square root are correctly rounded. Without it, OpenCL allows
    /// 2.5 and 3 ULP.
    pub exact_division: bool,
    /// Whether it has a fused multiply-add for `f32`. Without it, `mul_add` may be slow.
    pub fma: bool,
}

impl DeviceInfo {
    /// Whether functions and random numbers are promised the bits that they have on other such
    /// devices, and on a [`Cpu`](crate::Cpu) with FMA. That takes FMA, subnormals and exact
    /// division.
    pub fn same_bits(&self) -> bool {
        self.fma && self.subnormals && self.exact_division
    }
}

/// What a launch or an allocation must stay within.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub buffer_bytes: u64,
    pub argument_bytes: usize,
    /// The most work-items in a group, along either axis or in all.
    pub group_size: usize,
}

/// One language of kernels.
#[derive(Debug)]
pub struct Dialect {
    /// Defines the integer types, `f32`, `bits_f32`, `from_bits_f32` and `leading_zeros`, and these
    /// macros:
    ///
    /// - `KERNEL` and `FN` declare the kernel and a function, and `HOOK` a function that must be
    ///   inlined.
    /// - `KERNEL_WITH_REGISTERS(most)` declares a kernel whose work-items may have that many registers.
    /// - `GLOBAL` and `IN_LOCAL` qualify pointers, `LOCAL` declares local memory, and there are
    ///   `RESTRICT` and `ALIGNED(bytes)`.
    /// - `BARRIER` waits for the work-group and its local memory, and `GLOBAL_BARRIER` for its
    ///   global memory too.
    /// - `BARRIERS_MAY_BRANCH` is 1 if a barrier may be inside a branch that the whole work-group takes.
    /// - `ONCE(type, place)` is a place in local memory, for a value that is kept past a barrier while
    ///   the place is reused.
    /// - `ATOMIC_ADD` adds to a `u32` in either memory, and returns the old value.
    /// - `GROUP_`, `ITEM_` and `SIZE_` with `X` or `Y` are the work-group, the work-item in it, and
    ///   its size.
    /// - `INTERLEAVED` asks a loop to take several vectors a turn, and `ONE_BY_ONE` to take none, if
    ///   the device may be a processor.
    pub prelude: &'static str,
    /// Defines `f64`, `bits_f64` and `from_bits_f64`.
    pub fp64: &'static str,
    /// Whether it has vector types, whose loads need no more alignment than their elements.
    pub native_vectors: bool,
    /// Whether the prelude has `SHUFFLE`, `SHUFFLE_DOWN` and `WARP_ANY`, for warps of 32
    /// work-items.
    pub shuffles: bool,
}

/// What stays the same for as long as a context lives.
pub struct Facts {
    pub info: DeviceInfo,
    pub limits: Limits,
    pub dialect: &'static Dialect,
    /// The functions that reach its tensor cores, if it has ones that our kernels can use.
    pub tensor_cores: Option<&'static str>,
    pub context: Handle,
    /// Everything but the source that decides a kernel's image: the device, the versions and the
    /// options.
    pub compiler: String,
}

/// A callback that may ask for a new kernel's image. Some drivers take time to make one, so it is
/// made only on request.
pub type Keep<'a> = &'a dyn Fn(&dyn Fn() -> Result<Vec<u8>>);

/// A driver's name for one of its objects.
pub type Handle = u64;

pub fn raw<T>(handle: Handle) -> *mut T {
    handle as usize as *mut T
}

pub fn named<T>(object: *mut T) -> Handle {
    object as usize as Handle
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Queue,
    Memory,
    Event,
    Kernel,
}

/// A kernel argument: the first `size` of its bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct Arg {
    pub bytes: [u8; 8],
    pub size: usize,
}

impl Arg {
    pub fn index(value: isize) -> Self {
        Self { bytes: (value as i64).to_ne_bytes(), size: 8 }
    }

    /// Both drivers name memory by something of the size of a host address.
    pub fn memory(handle: Handle) -> Self {
        Self::of(&(handle as usize).to_ne_bytes())
    }

    pub fn of(value: &[u8]) -> Self {
        let mut bytes = [0; 8];
        bytes[..value.len()].copy_from_slice(value);
        Self { bytes, size: value.len() }
    }
}

/// The shape of a launch, as (x, y).
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub groups: [usize; 2],
    pub group: [usize; 2],
}

impl Grid {
    /// CUDA's limit on groups along y. Along x, no matrix that fits in memory reaches it.
    pub const MAX_Y: usize = 65_535;
}

/// `c = alpha * a·b + beta * c`, for a driver's own library.
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub struct Gemm {
    /// `c`, `a` and `b`, each with its memory.
    pub matrices: [(Handle, Layout2d); 3],
    /// How many products there are, and the strides of `c`, `a` and `b` from one product to the
    /// next.
    pub count: usize,
    pub strides: [isize; 3],
    /// Whether the batch has one axis. If it has more, the strides are those of all axes OR-ed
    /// together, which tells only how the matrices are aligned.
    pub is_even: bool,
    /// `alpha` and `beta` have the type that sums are kept in.
    pub alpha: Value,
    pub beta: Value,
}

/// What a driver's library needs for a product.
pub struct GemmNeeds {
    /// The bytes of workspace for each queue, which are the same for every product.
    pub workspace: usize,
    /// Whether the library needs the address of each matrix of the batch.
    pub pointers: bool,
}

/// The device memory that [`GemmNeeds`] asks for.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub struct GemmScratch {
    /// No other queue uses this memory.
    pub workspace: Handle,
    /// The 64-bit addresses of each `c`, then each `a`, then each `b`.
    pub pointers: Option<Handle>,
}

/// One context of OpenCL or CUDA. Any thread may call any method.
///
/// Each unsafe method needs live handles of the right kind from this driver. Calls that take a
/// queue only enqueue; the memory that they name must stay valid until the work is done. A call
/// that gives `OutOfMemory` is tried again, so it must not have enqueued work that cannot be done
/// twice.
pub trait Driver: core::any::Any + Send + Sync {
    fn facts(&self) -> &Facts;

    /// An in-order queue that does not wait for any other.
    fn new_queue(&self) -> Result<Handle>;
    /// Device memory, aligned for any access. `bytes` is not 0.
    fn allocate(&self, bytes: usize) -> Result<Handle>;
    /// The kernel called `run`, and the most work-items that a group of it can have.
    fn compile(&self, source: &str, keep: Keep<'_>) -> Result<(Handle, usize)>;
    /// [`Self::compile`] from an image that it offered earlier, with the same [`Facts::compiler`].
    unsafe fn load(&self, image: &[u8]) -> Result<(Handle, usize)>;
    /// Frees an object once the work that uses it is done.
    unsafe fn release(&self, kind: Resource, handle: Handle) -> Result<()>;

    /// Page-locked host memory. `bytes` is not 0.
    unsafe fn pin(&self, queue: Handle, bytes: usize) -> Result<(Handle, *mut u8)>;
    /// Frees what `pin` gave for this queue. No work uses it any more.
    unsafe fn unpin(&self, queue: Handle, memory: (Handle, *mut u8)) -> Result<()>;

    /// No other thread launches this kernel meanwhile, and the arguments fit it.
    unsafe fn launch(&self, queue: Handle, kernel: Handle, grid: Grid, args: &[Arg]) -> Result<()>;
    /// Copies between a byte offset of device memory and the host. Waiting for the returned event
    /// reports a copy that failed.
    unsafe fn transfer(
        &self,
        queue: Handle,
        direction: Direction,
        device: (Handle, usize),
        host: *mut u8,
        bytes: usize,
    ) -> Result<Handle>;

    /// An event that happens when the queue's work so far is done.
    unsafe fn record(&self, queue: Handle, timed: bool) -> Result<Handle>;
    /// Makes the queue's later work wait for the event.
    unsafe fn enqueue_wait(&self, queue: Handle, event: Handle) -> Result<()>;
    unsafe fn wait_for_event(&self, event: Handle) -> Result<()>;
    unsafe fn wait_for_queue(&self, queue: Handle) -> Result<()>;
    /// An error if any finished work of this context was aborted, for a driver whose waits need
    /// not say so. It does not block.
    fn check_finished_work(&self) -> Result<()> {
        Ok(())
    }
    /// The seconds between two timed events that have happened.
    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<f64>;

    /// If the driver has a library for this product, starts the library and says what it needs.
    fn prepare_gemm(&self, _call: &Gemm) -> Result<Option<GemmNeeds>> {
        Ok(None)
    }

    /// Enqueues a product that was prepared for. Returns `false` if the library declines it after
    /// all.
    unsafe fn gemm(&self, _queue: Handle, _scratch: GemmScratch, _call: &Gemm) -> Result<bool> {
        unreachable!("this driver has no library")
    }

    /// Calls `work` where the user's own driver calls reach this context.
    fn enter(&self, work: &mut dyn FnMut()) -> Result<()> {
        work();
        Ok(())
    }
}

/// The error for a driver call that failed.
pub fn failure(api: &str, call: &str, status: impl Display, out_of_memory: bool) -> Error {
    match out_of_memory {
        true => Error::with_text(
            ErrorKind::OutOfMemory,
            format_args!(
                "{api} is out of memory in {call} ({status}); drop some matrices or use smaller ones"
            ),
        ),
        false => Error::with_text(
            ErrorKind::Device,
            format_args!("{api} call {call} failed with {status}"),
        ),
    }
}

/// One of the devices that were found. `advice` is for a machine that has none.
pub fn pick<Found>(
    api: &str,
    mut all: Vec<Found>,
    index: usize,
    info: fn(&Found) -> &DeviceInfo,
    advice: &str,
) -> Result<Found> {
    if index < all.len() {
        return Ok(all.swap_remove(index));
    }
    let names: Vec<_> =
        all.iter().map(info).map(|info| std::format!("{} ({})", info.id, info.name)).collect();
    Err(match names.join(", ").as_str() {
        "" => Error::with_text(
            ErrorKind::NotFound,
            format_args!("there is no {api} device; {advice}"),
        ),
        names => Error::with_text(
            ErrorKind::NotFound,
            format_args!("there is no {api} device {index}; use one of {names}"),
        ),
    })
}
