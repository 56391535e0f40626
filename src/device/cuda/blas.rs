//! Matrix products by cuBLAS, where it is installed.

use core::ptr::null_mut;
use std::sync::Mutex;

use cudarc::cublas::sys::{self, cublasMath_t, cublasOperation_t};

use super::call::call;
use crate::device::gpu::{Gemm, Handle, named, raw};
use crate::element::Kind;
use crate::error::Result;
use crate::region::Region;

/// A matrix as cuBLAS takes it: column-major, perhaps to be transposed.
#[derive(Clone, Copy)]
struct Factor {
    address: u64,
    transposed: bool,
    leading: i32,
    /// The elements from one matrix of a batch to the next.
    step: i64,
}

impl Factor {
    /// `None` if neither axis is dense, a size is too large, or the batch goes backwards.
    fn of((memory, region, step): (Handle, Region, isize)) -> Option<Self> {
        let by_columns = |region: Region| {
            let leading = if region.cols == 1 { region.rows as isize } else { region.col_stride };
            i32::try_from(leading)
                .ok()
                .filter(|_| region.transposed().has_dense_rows() && leading >= region.rows as isize)
        };
        let (transposed, leading) = by_columns(region)
            .map(|l| (false, l))
            .or(by_columns(region.transposed()).map(|l| (true, l)))?;
        Some(Self {
            address: memory + (region.offset as usize * region.kind.size()) as u64,
            transposed,
            leading,
            step: usize::try_from(step).ok()? as i64,
        })
    }
}

/// The sizes m, n, k and the count, and the matrices c, a and b, of a call that cuBLAS can make.
fn plan(call: &Gemm) -> Option<([i32; 4], [Factor; 3])> {
    let [c, a, b] =
        [0, 1, 2].map(|index| (call.matrices[index].0, call.matrices[index].1, call.steps[index]));
    // cuBLAS cannot transpose the result, but cᵀ = bᵀ·aᵀ.
    let turn =
        |(memory, region, step): (Handle, Region, isize)| (memory, region.transposed(), step);
    let [c, a, b] = if Factor::of(c)?.transposed { [c, b, a].map(turn) } else { [c, a, b] };
    let [m, n, k, count] =
        [c.1.rows, c.1.cols, a.1.cols, call.count].map(|size| i32::try_from(size).ok());
    Some(([m?, n?, k?, count?], [Factor::of(c)?, Factor::of(a)?, Factor::of(b)?]))
}

/// One cuBLAS handle. Its stream is set for each call, so calls take turns.
pub struct Blas(Mutex<Handle>);

impl Blas {
    /// Whether the product is of a type and a layout that cuBLAS has.
    pub fn suits(call: &Gemm) -> bool {
        matches!(call.matrices[0].1.kind, Kind::F32 | Kind::F64 | Kind::C32 | Kind::C64)
            && plan(call).is_some()
    }

    /// `None` if cuBLAS is absent or does not start.
    ///
    /// # Safety
    /// The context is current.
    pub unsafe fn new() -> Option<Self> {
        let mut handle = null_mut();
        // SAFETY: this loads NVIDIA's library, whose presence is checked first.
        let started =
            unsafe { sys::is_culib_present() && call!(cublasCreate_v2(&mut handle)).is_ok() };
        started.then(|| Self(Mutex::new(named(handle))))
    }

    /// # Safety
    /// The context is current, and the call [suits](Self::suits) and is valid on that stream.
    pub unsafe fn gemm(&self, stream: Handle, call: &Gemm, tf32: bool) -> Result<()> {
        let ([m, n, k, count], [c, a, b]) = plan(call).expect("the call suits");
        let operation = |factor: Factor| {
            if factor.transposed {
                cublasOperation_t::CUBLAS_OP_T
            } else {
                cublasOperation_t::CUBLAS_OP_N
            }
        };
        let mode = if tf32 {
            cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH
        } else {
            cublasMath_t::CUBLAS_DEFAULT_MATH
        };
        let turn = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let handle = raw(*turn);
        // cuBLAS's complex types are aligned more strictly than ours.
        #[repr(align(16))]
        struct Factors([[u8; 16]; 2]);
        let (mut factors, kind) = (Factors([[0; 16]; 2]), call.matrices[0].1.kind);
        // SAFETY: the caller's promise. Each factor is one element, on the host, which cuBLAS reads
        // before it returns. It does not read `c` if beta is 0.
        unsafe {
            factors.0[0].as_mut_ptr().copy_from(call.alpha, kind.size());
            factors.0[1].as_mut_ptr().copy_from(call.beta, kind.size());
            call!(cublasSetStream_v2(handle, raw(stream)))?;
            call!(cublasSetMathMode(handle, mode))?;
            let [alpha, beta] = factors.0.each_ref().map(|factor| factor.as_ptr());
            let [turn_a, turn_b] = [a, b].map(operation);
            macro_rules! gemm {
                ($one:ident, $batched:ident) => {
                    match count {
                        1 => call!($one(
                            handle,
                            turn_a,
                            turn_b,
                            m,
                            n,
                            k,
                            alpha.cast(),
                            raw(a.address),
                            a.leading,
                            raw(b.address),
                            b.leading,
                            beta.cast(),
                            raw(c.address),
                            c.leading
                        )),
                        _ => call!($batched(
                            handle,
                            turn_a,
                            turn_b,
                            m,
                            n,
                            k,
                            alpha.cast(),
                            raw(a.address),
                            a.leading,
                            a.step,
                            raw(b.address),
                            b.leading,
                            b.step,
                            beta.cast(),
                            raw(c.address),
                            c.leading,
                            c.step,
                            count
                        )),
                    }
                };
            }
            match kind {
                Kind::F32 => gemm!(cublasSgemm_v2, cublasSgemmStridedBatched),
                Kind::F64 => gemm!(cublasDgemm_v2, cublasDgemmStridedBatched),
                Kind::C32 => gemm!(cublasCgemm_v2, cublasCgemmStridedBatched),
                _ => gemm!(cublasZgemm_v2, cublasZgemmStridedBatched),
            }
        }
    }

    /// # Safety
    /// The context is current.
    pub unsafe fn destroy(self) -> Result<()> {
        let handle = self.0.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        // SAFETY: the handle is ours; cuBLAS waits for its work.
        unsafe { call!(cublasDestroy_v2(raw(handle))) }
    }
}
