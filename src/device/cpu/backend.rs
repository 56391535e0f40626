//! The primitives of [`Cpu`].

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use std::vec::Vec;

use super::kernel::{self, Stream, Tile};
use super::simd::{self, Loop};
use super::walk::{self, Job, MAX_STREAMS};
use super::{Cpu, Heap, product, reduce, threads};
use crate::device::backend::{Backend, Host, Primitives, Product, sealed};
use crate::device::host::{host_primitives, lines};
use crate::element::op::Machine;
use crate::element::{Element, Float, Number};
use crate::error::Result;
use crate::node::{Axis, Fold, Node, Pass, for_each_source};
use crate::region::Region;
use crate::shape::{Shape, check_length};

impl Backend for Cpu {}
impl Host for Cpu {}
impl sealed::Host for Cpu {}

impl Primitives for Cpu {
    host_primitives!(Cpu);

    #[inline]
    unsafe fn allocate<T: Element, S: Shape>(&self, shape: S) -> Result<Heap<T>> {
        Heap::uninit(shape.dims())
    }

    #[inline(always)]
    fn base<T: Element, S: Shape>(storage: &Heap<T>) -> *const T {
        storage.as_ptr()
    }

    #[inline(always)]
    fn base_mut<T: Element, S: Shape>(storage: &mut Heap<T>) -> *mut T {
        storage.as_mut_ptr()
    }

    unsafe fn retype<T: Element, S: Shape, S2: Shape>(storage: Heap<T>, _: S2) -> Result<Heap<T>> {
        Ok(storage)
    }

    #[inline(always)]
    unsafe fn run_pass<P: Pass>(&self, pass: &P, targets: &[Region]) -> Result<()> {
        // SAFETY: the caller's promise; a dense matrix is one long row.
        with_job(pass, targets, |job, dense| unsafe {
            let len = job.rows * job.cols;
            if dense && len < threads::MIN_SHARED_WORK / P::COST {
                (job.kernel)(&Tile {
                    pass: job.pass,
                    streams: job.streams.as_ptr(),
                    rows: 0..1,
                    cols: 0..len,
                });
            } else {
                walk::run(job, P::COST);
            }
        });
        Ok(())
    }

    #[inline]
    unsafe fn reduce<N: Node, F: Fold<In = N::Elem>>(
        &self,
        node: &N,
        dims: (usize, usize),
        fold: &F,
        axis: Axis,
        target: Region,
    ) -> Result<()> {
        let (unused, plain) =
            (Region::dense(core::ptr::null::<N::Elem>(), dims), node.plain().is_some());
        let cost =
            if plain { 2 * size_of::<F::Summary>() } else { N::COST + 3 * size_of::<F::Summary>() };
        // SAFETY: the caller's promise.
        with_job(&(*node, ()), &[unused], |job, _| unsafe {
            reduce::run(job, cost, plain, *fold, axis, target)
        });
        Ok(())
    }

    unsafe fn cumsum<T: Number>(&self, lines: Region) -> Result<()> {
        // SAFETY: the caller's promise covers each part.
        share_lines(lines, 200, |part| unsafe { lines::cumsum::<T>(part) });
        Ok(())
    }

    unsafe fn softmax<T: Float>(&self, lines: Region, log: bool) -> Result<()> {
        let softmax = simd::dispatch::<Softmax<T>>();
        // SAFETY: the caller's promise covers each part.
        share_lines(lines, T::KIND.cost(40), |part| unsafe { softmax(&(part, log)) });
        Ok(())
    }

    unsafe fn matmul<T: Number>(&self, product: &Product<T>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { product::run(product) };
        Ok(())
    }

    fn adopt<T: Element, S: Shape>(&self, elements: Vec<T>, shape: S) -> Result<Heap<T>> {
        check_length::<T>(shape.dims(), elements.len())?;
        Ok(Heap::from(elements))
    }

    unsafe fn surrender<T: Element, S: Shape>(storage: &mut Heap<T>) -> Option<(Vec<T>, usize)> {
        // SAFETY: the caller says that each element has been written.
        Some(unsafe { storage.take() })
    }
}

/// Lends `work` the job of a pass, and says whether all of its matrices are dense.
#[inline(always)]
fn with_job<P: Pass>(pass: &P, targets: &[Region], work: impl FnOnce(Job<'_>, bool)) {
    const {
        assert!(
            P::TARGETS + P::SOURCES <= MAX_STREAMS,
            "a pass reads and writes at most 256 matrices"
        )
    };
    // A small table spares most statements a stack probe.
    if const { P::TARGETS + P::SOURCES <= 32 } {
        with_table::<P, 32>(pass, targets, work);
    } else {
        with_table::<P, MAX_STREAMS>(pass, targets, work);
    }
}

#[inline(always)]
fn with_table<P: Pass, const ROOM: usize>(
    pass: &P,
    targets: &[Region],
    work: impl FnOnce(Job<'_>, bool),
) {
    let mut table = [const { MaybeUninit::<Stream>::uninit() }; ROOM];
    let (mut count, mut dense) = (0, true);
    let mut add = |region: &Region| {
        table[count].write(Stream::of(region));
        count += 1;
        dense &= region.is_dense();
    };
    targets.iter().for_each(&mut add);
    for_each_source(pass, add);
    // SAFETY: that many entries were just written.
    let streams = unsafe { table[..count].assume_init_mut() };
    let (kernel, pass, (rows, cols)) =
        (kernel::select::<P, ROOM>(), (&raw const *pass).cast(), targets[0].dims());
    work(Job { kernel, pass, streams, targets: P::TARGETS, rows, cols }, dense);
}

/// Shares the rows of a region, whose elements each cost `cost`, between threads.
fn share_lines(lines: Region, cost: usize, work: impl Fn(Region) + Sync) {
    threads::share(lines.rows, 1, lines.len().saturating_mul(cost), &|rows| {
        work(lines.part(rows, 0..lines.cols))
    });
}

struct Softmax<T>(PhantomData<T>);

impl<T: Float> Loop for Softmax<T> {
    type Args = (Region, bool);

    #[inline(always)]
    unsafe fn run<M: Machine>(&(lines, log): &(Region, bool)) {
        // SAFETY: the caller keeps the conditions of `Primitives::softmax`.
        unsafe { lines::softmax::<T, M>(lines, log) }
    }
}
