//! Workspaces: temporary memory that a loop of statements does not allocate again.

use core::cell::{Cell, RefCell};
use core::mem::MaybeUninit;
use core::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::vec::Vec;

use super::{Heap, threads};
use crate::element::Kind;
use crate::error::Result;
use crate::layout::Layout2d;

/// The most bytes that are taken from the call stack.
pub(super) const ON_STACK: usize = 32 << 10;
/// The most bytes in a piece that a thread keeps for its next statement.
pub(super) const KEPT: usize = 16 << 20;

std::thread_local! {
    /// Loans nest, so each depth gets back the piece that it had before.
    static SPARE: RefCell<Vec<(Heap<u8>, usize)>> = const { RefCell::new(Vec::new()) };
}

/// Lends `work` that many uninitialised bytes, which start on a cache line.
pub(super) fn with_workspace(
    bytes: usize,
    work: &mut dyn FnMut(*mut u8) -> Result<()>,
) -> Result<()> {
    #[inline(never)]
    fn on_stack(work: &mut dyn FnMut(*mut u8) -> Result<()>) -> Result<()> {
        #[repr(align(64))]
        struct Lines([u8; ON_STACK]);
        let mut lines = MaybeUninit::<Lines>::uninit();
        // SAFETY: this only takes the address of the field.
        work(unsafe { &raw mut (*lines.as_mut_ptr()).0 }.cast())
    }
    if bytes <= ON_STACK {
        return on_stack(work);
    }
    let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
    let (mut piece, len) = match spare.filter(|&(_, len)| len >= bytes) {
        Some(piece) => piece,
        None => {
            // Rounding up means that slowly growing statements seldom allocate.
            let len = if bytes <= KEPT { bytes.next_power_of_two() } else { bytes };
            (Heap::working_memory(len)?, len)
        }
    };
    let outcome = work(piece.as_mut_ptr());
    if len <= KEPT {
        // This fails only while the thread is ending.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push((piece, len)));
    }
    outcome
}

/// Shares `0..len` as [`threads::share`] does, and lends each call of `task` that many bytes.
pub(super) fn share_with_workspace(
    len: usize,
    work: usize,
    bytes: usize,
    task: &(dyn Fn(Range<usize>, *mut u8) + Sync),
) -> Result<()> {
    let parts = len.min(match threads::count_for(work) {
        count if count == 1 || bytes > KEPT / 32 => count,
        count => 8 * count,
    });
    let bytes = bytes.div_ceil(64).saturating_mul(64);
    let first = |part: usize| len / parts * part + part.min(len % parts);
    with_workspace(bytes.saturating_mul(parts), &mut |workspace| {
        let workspace = Layout2d::dense(workspace, (parts, bytes));
        threads::share(parts, 1, work, &|own| {
            task(first(own.start)..first(own.end), workspace.address(own.start, 0));
        });
        Ok(())
    })
}

/// Lends `work` an uninitialised dense matrix. Its size in bytes must not overflow.
pub(super) fn lend(
    kind: Kind,
    dims: (usize, usize),
    work: &mut dyn FnMut(Layout2d) -> Result<()>,
) -> Result<()> {
    with_workspace(dims.0 * dims.1 * kind.size(), &mut |start| {
        work(Layout2d { kind, ..Layout2d::dense(start, dims) })
    })
}

/// A workspace for each thread of a statement, which cannot run out once the statement has begun.
///
/// Each thread uses memory of its own, which stays in its cache. A thread whose allocation fails
/// takes turns on the calling thread's memory.
pub(super) struct Workspace {
    bytes: usize,
    caller: usize,
    reserved: Mutex<*mut u8>,
}

// SAFETY: the reserved memory is used only by the thread that holds the lock.
unsafe impl Sync for Workspace {}

/// A number that no other living thread has.
fn this_thread() -> usize {
    std::thread_local!(static PLACE: Cell<u8> = const { Cell::new(0) });
    PLACE.with(|place| place.as_ptr().addr())
}

impl Workspace {
    /// Fails, before `work` is called, if this thread cannot get that many bytes.
    pub fn with(bytes: usize, work: &mut dyn FnMut(&Self)) -> Result<()> {
        with_workspace(bytes, &mut |workspace| {
            work(&Self { bytes, caller: this_thread(), reserved: Mutex::new(workspace) });
            Ok(())
        })
    }

    /// Lends `task` the bytes, as [`with_workspace`] does.
    pub fn lend(&self, task: &mut dyn FnMut(*mut u8)) {
        if this_thread() == self.caller
            && let Ok(reserved) = self.reserved.try_lock()
        {
            return task(*reserved);
        }
        let own = with_workspace(self.bytes, &mut |workspace| {
            task(workspace);
            Ok(())
        });
        if own.is_err() {
            let reserved = self.reserved.lock().unwrap_or_else(PoisonError::into_inner);
            task(*reserved);
        }
    }
}

/// Whether that many blocks of that size can be allocated now, all at once. This guards a library
/// that aborts when it runs out of memory.
#[cfg(any(feature = "fft", feature = "linalg"))]
pub(crate) fn can_allocate(bytes: usize, blocks: usize) -> bool {
    let mut all = Vec::new();
    all.try_reserve_exact(blocks).is_ok()
        && (0..blocks).all(|_| {
            let mut block = Vec::<u8>::new();
            let is_there = block.try_reserve_exact(bytes).is_ok();
            // The optimiser may assume that an unused allocation succeeds.
            all.push(core::hint::black_box(block));
            is_there
        })
}
