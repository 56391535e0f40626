//! The arguments of a launch. `print/operands.rs` declares the parameters in the same order.

use core::cell::RefCell;
use std::vec::Vec;

use crate::device::gpu::buffer::{block_of, uses};
use crate::device::gpu::driver::{Arg, Grid};
use crate::device::gpu::print::{GROUP, OperandSet, Signature};
use crate::device::gpu::runtime::{Kernel, Queue, Use};
use crate::element::Kind;
use crate::error::Result;
use crate::ir::Value;
use crate::layout::{Batch, Layout, Layout2d, Loops, Nest, Strides};

/// A kernel may count this far with indices of 32 bits, and still have room to round up and to step past an end.
pub const SMALL: usize = 1 << 29;
/// About how many work-groups fill a GPU.
pub const GROUPS: usize = 256;
/// Fewer elements than this are not worth compiling a kernel for their particular strides.
pub const WORTH_A_VARIANT: usize = 1 << 13;

/// Where the operands of a kernel lie: the first batch slice of each, and the axes that lead to the others.
pub struct Operands {
    pub slices: Vec<Layout2d>,
    pub strides: Vec<Strides>,
    pub batch: Loops,
    /// The axes that carry the lines of a reduction on.
    pub reduced: Loops,
    /// How many are written.
    targets: usize,
    args: Vec<Arg>,
    /// How many arguments describe the operands, and which of those is the period.
    bound: (usize, Option<usize>),
}

impl Operands {
    /// Lends `work` the operands with those layouts. Each thread reuses a few, so that a launch allocates nothing.
    pub fn with<R>(layouts: &[Layout], targets: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        Self::lend(
            layouts.iter().map(|layout| (layout.slice, layout.strides())),
            (targets, Loops::NONE),
            work,
        )
    }

    /// The same for the slices of a batch, of which the first is written. One without strides stays in place.
    pub fn of_batch<R>(
        slices: &[Layout2d],
        batch: &Batch<'_>,
        work: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let strides = batch.operands.iter().copied().chain(core::iter::repeat(Strides::default()));
        Self::lend(slices.iter().copied().zip(strides), (1, batch.loops), work)
    }

    fn lend<R>(
        each: impl Iterator<Item = (Layout2d, Strides)>,
        (targets, batch): (usize, Loops),
        work: impl FnOnce(&mut Self) -> R,
    ) -> R {
        type Lists = (Vec<Layout2d>, Vec<Strides>, Vec<Arg>);
        std::thread_local! {
            static SPARE: RefCell<Vec<Lists>> = const { RefCell::new(Vec::new()) };
        }
        let (slices, strides, args) =
            SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        let mut operands =
            Self { slices, strides, batch, reduced: Loops::NONE, targets, args, bound: (0, None) };
        operands.slices.clear();
        operands.strides.clear();
        each.for_each(|(slice, strides)| operands.push(slice, strides));
        let result = work(&mut operands);
        // This fails only while the thread is ending.
        let _ = SPARE.try_with(|spare| {
            spare.borrow_mut().push((operands.slices, operands.strides, operands.args))
        });
        result
    }

    pub fn push(&mut self, slice: Layout2d, strides: Strides) {
        self.slices.push(slice);
        self.strides.push(strides);
    }

    /// Makes each slice the first of a nest.
    pub fn arrange(&mut self, nest: &Nest) {
        for (slice, strides) in self.slices.iter_mut().zip(&self.strides) {
            *slice = nest.slice_of(*slice, strides);
        }
        (self.batch, self.reduced) = (nest.batch, nest.reduced);
    }

    /// The operands in memory for which something holds.
    pub fn those(&self, holds: impl Fn(&Layout2d, &Strides) -> bool) -> OperandSet {
        let all = self.slices.iter().zip(&self.strides).enumerate();
        all.filter(|(_, (slice, strides))| slice.kind != Kind::Position && holds(slice, strides))
            .map(|each| each.0)
            .collect()
    }

    /// Whether each row of each batch slice starts where a vector of that many lanes can be moved at once.
    pub fn is_aligned(
        &self,
        queue: &Queue,
        slice: &Layout2d,
        strides: &Strides,
        lanes: usize,
    ) -> bool {
        let starts = slice.offset | if slice.rows > 1 { slice.row_stride } else { 0 };
        let starts = self.batch.iter().fold(starts, |starts, axis| starts | strides[axis.slot]);
        queue.driver().facts().dialect.native_vectors || starts % lanes as isize == 0
    }

    /// The signature that assumes nothing about strides, for a kernel that counts to `positions`.
    pub fn signature(&self, queue: &Queue, positions: usize) -> Signature {
        let reach = |(slice, strides): (&Layout2d, &Strides)| {
            let outer =
                self.batch.iter().chain(&*self.reduced).map(|axis| (axis.size, strides[axis.slot]));
            let axes =
                outer.chain([(slice.rows, slice.row_stride), (slice.cols, slice.col_stride)]);
            axes.map(|(size, stride)| stride.unsigned_abs().saturating_mul(size.saturating_sub(1)))
                .fold(0, usize::saturating_add)
        };
        let is_small = !queue.is_cpu()
            && positions < SMALL
            && self.slices.iter().zip(&self.strides).all(|each| reach(each) < SMALL);
        Signature {
            batch: self.batch.len(),
            reduced: self.reduced.len(),
            is_small,
            ..Signature::default()
        }
    }

    /// Makes the arguments for that signature and those scalars, and refuses if the device has no room for them
    /// and `more` words.
    ///
    /// # Safety
    /// The slices lie in live buffers and are not empty, unless they are positions.
    pub unsafe fn bind(
        &mut self,
        queue: &Queue,
        signature: &Signature,
        (kinds, scalars): (&[Kind], &[Value]),
        more: usize,
    ) -> Result<()> {
        let args = &mut self.args;
        args.clear();
        for (n, slice) in self.slices.iter().enumerate() {
            // SAFETY: the slice lies in a live buffer.
            args.extend(
                (slice.kind != Kind::Position)
                    .then(|| Arg::memory(unsafe { block_of(slice) }.memory.handle)),
            );
            args.push(Arg::index(slice.offset));
            let strides = [(slice.row_stride, true), (slice.col_stride, false)].into_iter();
            args.extend(
                strides
                    .filter(|each| signature.known_stride(n, each.1).is_none())
                    .map(|each| Arg::index(each.0)),
            );
        }
        for (kind, value) in kinds.iter().zip(scalars) {
            args.extend(value.0[..kind.size()].chunks(kind.part().size()).map(Arg::of));
        }
        let period = (!self.batch.is_empty()).then_some(args.len());
        args.extend(period.map(|_| Arg::index(0)));
        args.extend((!self.reduced.is_empty()).then(|| Arg::index(self.slices[0].cols as isize)));
        for axis in self.batch.iter().chain(&*self.reduced) {
            args.push(Arg::index(axis.size as isize));
            args.extend(self.strides.iter().map(|strides| Arg::index(strides[axis.slot])));
        }
        self.bound = (args.len(), period);
        args.resize(args.len() + more, Arg::index(0));
        queue.check_arguments(args)
    }

    /// Launches a kernel that takes the operands, then `numbers`, and then the memory of `blocks`. It has `period`
    /// items in each batch slice.
    ///
    /// # Safety
    /// The operands were bound for the kernel's signature, and it stays inside them and the blocks on this grid.
    pub unsafe fn launch(
        &mut self,
        queue: &Queue,
        kernel: &Kernel,
        (grid, period): (Grid, usize),
        numbers: &[usize],
        blocks: &[Use<'_>],
    ) -> Result<()> {
        self.args.truncate(self.bound.0);
        self.bound.1.into_iter().for_each(|at| self.args[at] = Arg::index(period as isize));
        self.args.extend(numbers.iter().map(|&number| Arg::index(number as isize)));
        self.args.extend(blocks.iter().map(|used| Arg::memory(used.block.memory.handle)));
        // SAFETY: the arguments fit the kernel, which uses only the operands and the blocks.
        unsafe {
            queue.launch(
                kernel,
                grid,
                &self.args,
                uses(&self.slices, self.targets).chain(blocks.iter().copied()),
            )
        }
    }
}

/// The size of a group whose work-items do not wait for each other. PoCL compiles a kernel again for each size,
/// and runs a plain loop fastest.
pub fn group_size(queue: &Queue, kernel: &Kernel) -> usize {
    if queue.is_cpu() { 1 } else { kernel.group_size.min(GROUP) }
}

/// The grid of that many groups of that size.
pub fn grid(groups: usize, size: usize) -> Grid {
    Grid { groups: [groups, 1], group: [size, 1] }
}

/// Launches a kernel that takes `numbers`, and then a `DENSE` array for each of `arrays`. It writes only the first
/// `written`, and does not use one that is missing.
///
/// # Safety
/// The arrays lie in live buffers and are not empty, and the kernel stays inside them on this grid.
pub unsafe fn launch_dense(
    queue: &Queue,
    kernel: &Kernel,
    grid: Grid,
    numbers: &[usize],
    (arrays, written): (&[Option<Layout2d>], usize),
) -> Result<()> {
    let any = arrays.iter().flatten().next().expect("one is there");
    // SAFETY: each array lies in a live buffer.
    let block = |array| unsafe { block_of(array) };
    Operands::with(&[], 0, |Operands { args, .. }| {
        args.clear();
        args.extend(numbers.iter().map(|&number| Arg::index(number as isize)));
        for array in arrays.iter().map(|array| array.as_ref().unwrap_or(any)) {
            args.extend([Arg::memory(block(array).memory.handle), Arg::index(array.offset)]);
        }
        let uses = arrays.iter().enumerate().filter_map(|(n, array)| {
            Some(Use { block: block(array.as_ref()?), writes: n < written })
        });
        // SAFETY: the arguments fit the kernel, which stays inside the arrays.
        unsafe { queue.launch(kernel, grid, args, uses) }
    })
}
