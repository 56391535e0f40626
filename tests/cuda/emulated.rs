//! Checks that need the emulator's controls or the PTX that it keeps:
//! `tests/cuda/emulator/run cargo test --features cuda --test cuda_emulated`.

use std::fs;
use std::sync::{Mutex, MutexGuard};

use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

/// The emulator has one device, so these tests take turns.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    assert!(
        std::env::var_os("FUSEMAT_EMULATOR").is_some(),
        "run this through tests/cuda/emulator/run"
    );
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Calls one of the emulator's controls.
fn control(name: &str, argument: i64) -> i64 {
    // SAFETY: each control takes at most one `long`, and returns a 64-bit number.
    unsafe {
        cudarc::driver::sys::culib().get::<extern "C" fn(i64) -> i64>(name).unwrap()(argument)
    }
}

#[test]
fn a_plain_statement_has_wide_accesses_no_local_memory_and_no_fma() -> Result<()> {
    let _turn = alone();
    let a = Matrix::<f32, _>::ones(&Cuda::new(0)?, (4, 4))?;
    let b = a.clone();
    let statement = &a * 1.5 + &b;
    statement.eval()?;
    let source = statement.kernel_source()?;
    let kernels = fs::read_dir(std::env::var("FUSEMAT_EMULATOR").unwrap() + "/kernels").unwrap();
    let mut paths = kernels.map(|entry| entry.unwrap().path());
    let path = paths
        .find(|path| fs::read_to_string(path).is_ok_and(|text| text.starts_with(&source)))
        .unwrap();
    let ptx = fs::read_to_string(path.with_extension("ptx")).unwrap();
    let wide = |access: &str| {
        ptx.lines()
            .filter(|line| {
                line.contains(access) && (line.contains(".v4.") || line.contains(".v2.b64"))
            })
            .count()
    };
    assert_eq!((wide("ld.global"), wide("st.global")), (2, 1), "{ptx}");
    assert!(!ptx.contains(".local") && !ptx.contains("fma.") && !ptx.contains(".ftz"), "{ptx}");
    // Only an explicit rounding mode keeps the assembler from fusing them.
    assert!(ptx.contains("mul.rn.f32") && ptx.contains("add.rn.f32"), "{ptx}");
    Ok(())
}

#[test]
fn cublas_takes_the_products_that_it_can_and_uses_tf32_only_when_asked() -> Result<()> {
    let _turn = alone();
    // SAFETY: the control takes and returns a `long`.
    let calls = || {
        [0, 1].map(|tf32| unsafe {
            cudarc::cublas::sys::culib()
                .get::<extern "C" fn(i64) -> i64>("emulator_gemm_calls")
                .unwrap()(tf32)
        })
    };
    let (gpu, [plain, fast]) = (Cuda::new(0)?, calls());
    let m = Matrix::<f32, _>::ones(&gpu, (4, 4))?;
    m.t().matmul(m.view(.., 1..)?)?;
    m.step_by(2, 2)?.matmul(m.step_by(2, 2)?)?;
    assert_eq!((calls(), gpu.stats().launches), ([plain + 1, fast], 3));
    gpu.allow_tf32(true);
    assert_eq!((m.matmul(&m)?.to_vec()?, calls()), (vec![4.0; 16], [plain + 1, fast + 1]));
    Ok(())
}

#[test]
fn exhausted_memory_is_an_error_and_the_pool_gives_way() -> Result<()> {
    let _turn = alone();
    let gpu = Cuda::new(0)?;
    // `from_fn` allocates first, so a panic in its closure frees memory that was never touched.
    let hold = |megabytes: usize, then: &dyn Fn()| {
        let attempt = || {
            Matrix::from_fn(&gpu, (megabytes, 1 << 20), |_, _| -> u8 {
                then();
                std::panic::resume_unwind(Box::new(()))
            })
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt))
            .map_or(Ok(()), |result| result.map(drop))
    };
    let refusal = std::cell::OnceCell::new();
    hold(2048, &|| drop(refusal.set(hold(2048, &|| ()))))?;
    let error = refusal.into_inner().unwrap().unwrap_err();
    assert!(
        error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("2048×1048576"),
        "{error}"
    );
    hold(512, &|| ())?;
    hold(3072, &|| ())?;
    assert_eq!(Matrix::<u8, _>::ones(&gpu, (1, 2))?.to_vec()?, [1, 1]);
    Ok(())
}

#[test]
fn each_failing_driver_call_is_an_error_and_harms_nothing_else() -> Result<()> {
    let _turn = alone();
    for calls in 0.. {
        let before = control("emulator_live_objects", 0);
        let gpu = Cuda::new(0)?;
        let bystander = Matrix::from_slice(&gpu, (2, 2), &[1.0f32, 2.0, 3.0, 4.0])?;
        let program = || -> Result<Vec<f32>> {
            let (side, mut pinned) = (gpu.new_stream()?, gpu.pinned::<f32>(4)?);
            let mut y = (&bystander * 2.0).eval()?;
            y.assign_on(&side, bystander.t() + 1.0)?;
            (&bystander + 1.0).sum_into(y.view_mut(..1, ..1)?)?;
            y.t().download_async(&side, &mut pinned)?;
            gpu.record_event()?.elapsed_since(&side.record_event()?)?;
            Ok(pinned.as_slice()?.to_vec())
        };
        control("emulator_fail_after", calls);
        let result = program().and_then(|values| gpu.sync().map(|()| values));
        let failed = control("emulator_fail_after", -1) < 0;
        // Only a release that fails may leave its object with the driver.
        let unfreed =
            result.as_ref().is_err_and(|error| error.to_string().contains("while freeing"));
        assert_eq!(result.ok(), (!failed).then(|| vec![14.0, 3.0, 4.0, 5.0]), "call {calls}");
        assert_eq!(bystander.to_vec()?, [1.0, 2.0, 3.0, 4.0], "call {calls}");
        drop((bystander, gpu));
        let left = control("emulator_live_objects", 0) - before;
        assert!(left <= unfreed.into(), "call {calls} left {left} objects");
        if !failed {
            assert!(calls > 50);
            break;
        }
    }
    Ok(())
}

#[test]
fn the_pool_keeps_at_most_256_buffers() -> Result<()> {
    let _turn = alone();
    let gpu = Cuda::new(0)?;
    let before = control("emulator_live_objects", 0);
    drop((0..400).map(|_| Matrix::from_slice(&gpu, (1, 1), &[0u8])).collect::<Result<Vec<_>>>()?);
    assert_eq!(control("emulator_live_objects", 0) - before, 256);
    gpu.release_unused_memory();
    assert_eq!(control("emulator_live_objects", 0), before);
    Ok(())
}
