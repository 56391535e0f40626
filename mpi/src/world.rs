//! A job's processes: how they start and end, how they agree, and how bytes pass between them.

use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fusemat::ErrorKind;
use fusemat::prelude::*;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::error::{Error, Result, refuse};
use crate::memory::{Spare, bytes, bytes_mut};

/// The most bytes in one message. MPI counts in 32 bits.
pub(crate) const PIECE: usize = 1 << 30;

/// The kinds of error that keep their kind on the way. Any other arrives as the first.
const KINDS: [ErrorKind; 17] = {
    use ErrorKind::*;
    [
        Device,
        ShapeMismatch,
        LengthMismatch,
        OutOfRange,
        Overflow,
        OutOfMemory,
        DivisionByZero,
        Empty,
        Singular,
        InvalidExpression,
        Unsupported,
        NotFound,
        DeviceMismatch,
        Compilation,
        Io,
        InvalidFile,
        TypeMismatch,
    ]
};

/// All processes of the job. It stays on the thread that [`run`] gave it to.
///
/// Each method that returns a [`Result`] is *collective*: all processes call it, in the same order. They
/// first compare what they were given. If they differ, or one has failed, all get the same error, and no
/// destination has changed. Only a fault of a device can leave one changed on some of them.
pub struct World {
    pub(crate) all: SimpleCommunicator,
    pub(crate) spare: Spare,
    thread: PhantomData<*const ()>,
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} of {}", self.rank(), self.size())
    }
}

/// Starts MPI, calls `work`, and returns its result once all processes have one.
///
/// If it panics or returns an error, that is printed, and the whole job ends with status 1.
///
/// # Panics
/// This process has started MPI before.
pub fn run<R, E: Display>(work: impl FnOnce(&World) -> Result<R, E>) -> R {
    // Only this thread calls MPI, while others run statements.
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts only once");
    let world = World { all: universe.world(), spare: Spare::default(), thread: PhantomData };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let result = work(&world).map_err(|error| error.to_string())?;
        world.agree("the end of its work", Ok(())).map_err(|error| error.text)?;
        world.prepare_to_finalize();
        Ok::<R, String>(result)
    }));
    let outcome = outcome.unwrap_or_else(|_| Err("it panicked".into()));
    // One write, so that the lines of several processes do not mix.
    let line = outcome.as_ref().err().map(|text| format!("{world:?} ends the job: {text}\n"));
    eprint!("{}", line.unwrap_or_default());
    // MPICH needs a moment on both ways out. All must have left the exchange of `prepare_to_finalize`
    // before one finalises, and an abort can drop unread output.
    std::thread::sleep(std::time::Duration::from_millis(200));
    outcome.unwrap_or_else(|_| world.all.abort(1))
}

impl World {
    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.all.rank() as usize
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.all.size() as usize
    }

    /// This process's part of `0..len`. The parts follow each other, and the first ones are longer by 1.
    pub fn share(&self, len: usize) -> Range<usize> {
        self.share_of(self.rank(), len)
    }

    pub(crate) fn share_of(&self, rank: usize, len: usize) -> Range<usize> {
        let start = |rank: usize| len / self.size() * rank + rank.min(len % self.size());
        start(rank)..start(rank + 1)
    }

    /// Waits for all processes.
    ///
    /// # Errors
    /// One of them is at another call.
    pub fn barrier(&self) -> Result<()> {
        self.agree("a barrier", Ok(()))
    }

    /// Gives `own` back if every process has a result, and is at a call with this description.
    pub(crate) fn agree<R>(&self, call: &str, own: Result<R>) -> Result<R> {
        let mut hasher = DefaultHasher::new();
        call.hash(&mut hasher);
        let (hash, mut most) = (hasher.finish() as i64, [0i64; 3]);
        self.all.all_reduce_into(
            &[hash, !hash, own.is_err().into()],
            &mut most,
            SystemOperation::max(),
        );
        if most[0] == !most[1] && most[2] == 0 {
            return own;
        }
        let kind = |error: &Error| KINDS.iter().position(|&kind| kind == error.kind).unwrap_or(0);
        let kinds =
            self.everyones([own.as_ref().map_or_else(|error| kind(error) as i64, |_| -1), hash]);
        if let Some(rank) = kinds.iter().position(|each| each[0] >= 0) {
            let text = self.text_of(rank, own.as_ref().err().map_or("", |error| &error.text));
            let (kind, text) =
                (KINDS[kinds[rank][0] as usize], format!("on process {rank}: {text}"));
            return Err(Error { kind, text });
        }
        let other =
            kinds.iter().position(|each| each[1] != kinds[0][1]).expect("two hashes differ");
        let [first, second] = [0, other].map(|rank| self.text_of(rank, call));
        refuse!(
            ShapeMismatch,
            "the processes disagree: process 0 is at {first}, but process {other} is at {second}"
        )
    }

    /// Each process's values, in order. This and the next methods follow an [`agree`](Self::agree).
    pub(crate) fn everyones<T: Element, const N: usize>(&self, own: [T; N]) -> Vec<[T; N]> {
        let mut all = vec![own; self.size()];
        // SAFETY: what arrives are elements of the same type.
        self.all.all_gather_into(bytes(&own), unsafe { bytes_mut(all.as_flattened_mut()) });
        all
    }

    pub(crate) fn bytes_of(&self, root: usize, own: &[u8]) -> Vec<u8> {
        let (root, mut len) = (self.all.process_at_rank(root as i32), own.len() as u64);
        root.broadcast_into(&mut len);
        let mut all = own.to_vec();
        all.resize(len as usize, 0);
        root.broadcast_into(&mut all[..]);
        all
    }

    fn text_of(&self, root: usize, own: &str) -> String {
        String::from_utf8_lossy(&self.bytes_of(root, own.as_bytes())).into()
    }

    /// Sends and receives, at most once each for any process, while `meanwhile` runs. That is given
    /// a function which lets the messages move on.
    pub(crate) fn exchange<R>(
        &self,
        sends: Vec<(usize, &[u8])>,
        receives: Vec<(usize, &mut [u8])>,
        meanwhile: impl FnOnce(&mut dyn FnMut()) -> R,
    ) -> R {
        let outcome = mpi::request::scope(|scope| {
            let (process, mut waiting) =
                (|rank: usize| self.all.process_at_rank(rank as i32), Vec::new());
            for (rank, all) in receives {
                let pieces = all.chunks_mut(PIECE);
                waiting
                    .extend(pieces.map(|piece| process(rank).immediate_receive_into(scope, piece)));
            }
            for (rank, all) in sends {
                waiting.extend(
                    all.chunks(PIECE).map(|piece| process(rank).immediate_send(scope, piece)),
                );
            }
            let mut advance =
                || waiting = waiting.drain(..).filter_map(|each| each.test().err()).collect();
            // MPI has the buffers until it is done, even if this unwinds.
            let outcome = catch_unwind(AssertUnwindSafe(|| meanwhile(&mut advance)));
            waiting.into_iter().for_each(|each| each.wait_without_status());
            outcome
        });
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Over UCX's TCP, MPICH 4.0 finalises by waiting for an answer from each process that it has sent to.
    /// Then it stops answering (its pull request 6596), so a later process that has sent to it waits for
    /// ever. Once each has sent to all others, none stops before all have asked.
    fn prepare_to_finalize(&self) {
        if mpi::environment::library_version().is_ok_and(|text| text.contains("ch4:ucx")) {
            let others = || (0..self.size()).filter(|&rank| rank != self.rank());
            let mut arrived = vec![0; self.size()];
            let sends = others().map(|rank| (rank, &[0][..])).collect();
            self.exchange(sends, others().zip(arrived.chunks_mut(1)).collect(), |_| ());
        }
    }

    pub(crate) fn check_root(&self, root: usize) -> Result<()> {
        if root >= self.size() {
            refuse!(OutOfRange, "there is no process {root} among {}", self.size());
        }
        Ok(())
    }
}
