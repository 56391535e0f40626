//! The pieces of work that a device can be given.
//!
//! Each has two forms. A [`Primitive`] has its element types, so that a host can compile its own loop for it.
//! A `Call` is the same work as plain data, which GPUs launch and a tape records.
//!
//! A primitive is *valid* if it is as its type says, and its layouts lie in live storage of the device that runs
//! it. Layouts that are read hold values. Those that are written repeat no element and are used by nothing else.

mod attention;
#[cfg(feature = "cpu")]
mod dequantize;
mod gather;
pub(crate) mod links;
mod matmul;
mod scan;
#[cfg(feature = "cpu")]
mod sorting;
mod statement;
mod substitute;
#[cfg(feature = "fft")]
mod transform;
mod window;

use core::marker::PhantomData;

#[cfg(feature = "grad")]
pub use attention::AttendGradient;
pub use attention::{Attend, MAX_HEAD_WIDTH, head_of};
#[cfg(feature = "cpu")]
pub use dequantize::Dequantize;
pub use gather::{Gather, Move};
pub use matmul::{Matmul, Product};
pub use scan::{Cumprod, Scan, Softmax};
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub use sorting::sign_bit;
#[cfg(feature = "cpu")]
pub use sorting::{Compact, Histogram, Marks, Ranking, Search, Sort, rank, ranked};
pub use statement::{Assign, Reduce};
pub use substitute::{Substitution, Triangle};
#[cfg(feature = "fft")]
pub use transform::{Fft, Transform};
pub use window::{Combine, Window};
#[cfg(feature = "grad")]
pub use window::{WindowGradient, WindowStep};

use crate::error::Result;
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
use crate::{
    ir::{Graph, Lowering, Value},
    layout::{Axes, Batch, Layout2d},
};

/// A piece of work as data. Each variant asks what the primitive that gives it asks.
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
pub enum Call<'a> {
    /// An [`Assign`] or a [`Reduce`]. The device may change the graph.
    Statement(&'a mut Graph),
    /// The graph's one output is the operand.
    Softmax {
        graph: &'a mut Graph,
        axes: Axes,
        is_log: bool,
    },
    /// The graph's one output is the operand, and its target is that of the transform.
    #[cfg(feature = "fft")]
    Fft(&'a mut Graph, Transform),
    Cumsum(Scan<'a>),
    Cumprod(Cumprod<'a>),
    /// Solves `s = a * s + b` along each line, from `s = 0`, with unbounded exponents. A factor of 0
    /// gives 0. The layouts have a complex kind, as pairs of floats: the source holds each `(a, b)`,
    /// and the result the significand and the exponent of each `s`. Only a backward pass makes this
    /// call.
    #[cfg(feature = "grad")]
    Recurrence(Scan<'a>),
    /// The scalars have the type that sums are kept in.
    Matmul(Product<Value>, Batch<'a>),
    Substitution(Substitution),
    Window(Window),
    /// Only a backward pass makes this call, so it has no primitive.
    #[cfg(feature = "grad")]
    WindowGradient(WindowGradient),
    Attention(&'a Attend),
    /// Only a backward pass makes this call, so it has no primitive.
    #[cfg(feature = "grad")]
    AttentionGradient(&'a AttendGradient),
    Gather(Gather<'a>),
    Dequantize(Dequantize),
    Sort(Sort),
    Marks(Marks),
    Compact(Compact),
    Search(Search),
    Histogram(Histogram),
}

/// A piece of work with its types.
pub trait Primitive: OnCpu + OnStack {
    /// Hands the consumer this work as a [`Call`].
    ///
    /// # Safety
    /// It is valid on the consumer's device.
    #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
    unsafe fn lower<C: Consumer>(self, consumer: C) -> Result<()>;
}

/// `Cpu`'s implementation of a primitive.
pub trait OnCpu: Sized {
    /// # Safety
    /// It is valid on `Cpu`.
    #[cfg(feature = "cpu")]
    unsafe fn on_cpu(self) -> Result<()>;
}

#[cfg(not(feature = "cpu"))]
impl<P> OnCpu for P {}

/// `Stack`'s implementation of a primitive.
pub trait OnStack: Sized {
    /// # Safety
    /// It is valid on `Stack`, and its batch, if it has one, is a single slice.
    #[cfg(feature = "stack")]
    unsafe fn on_stack(self) -> Result<()> {
        unreachable!("a method that needs a heap does not compile for Stack")
    }
}

#[cfg(not(feature = "stack"))]
impl<P> OnStack for P {}

/// A device that takes its work as data.
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
pub trait Consumer: Lowering {
    /// `redirected` is the primitive again, with its layouts [redirected](Lowering::redirect). A tape runs that
    /// on the device under it.
    ///
    /// # Safety
    /// The call is valid on this device.
    unsafe fn take(self, call: Call<'_>, redirected: impl Primitive) -> Result<()>;
}

/// The primitive of work that is plain data but for its element type.
pub struct Typed<T, W>(pub W, PhantomData<T>);

/// Says which elements some work is on.
#[inline(always)]
pub fn typed<T, W>(work: W) -> Typed<T, W> {
    Typed(work, PhantomData)
}

/// Work that is one variant of [`Call`] as it is.
pub trait Untyped: Copy {
    #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
    fn call<'a>(self) -> Call<'a>
    where
        Self: 'a;

    #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
    fn layouts(&mut self) -> impl IntoIterator<Item = &mut Layout2d>;
}

impl<T, W: Untyped> Primitive for Typed<T, W>
where
    Self: OnCpu + OnStack,
{
    #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
    unsafe fn lower<C: Consumer>(mut self, consumer: C) -> Result<()> {
        let call = self.0.call();
        // SAFETY: the work is valid on the consumer's device, so each layout is in a live matrix there.
        unsafe {
            self.0.layouts().into_iter().for_each(|layout| C::redirect(layout));
            consumer.take(call, self)
        }
    }
}

/// Implements [`Untyped`], given the variant and the layouts.
macro_rules! untyped {
    ($type:ty, $variant:ident, |$work:pat_param| $layouts:expr) => {
        impl $crate::device::call::Untyped for $type {
            #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
            fn call<'a>(self) -> $crate::device::call::Call<'a>
            where
                Self: 'a,
            {
                $crate::device::call::Call::$variant(self)
            }

            #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
            fn layouts(&mut self) -> impl IntoIterator<Item = &mut $crate::layout::Layout2d> {
                let $work = self;
                $layouts
            }
        }
    };
}
use untyped;
