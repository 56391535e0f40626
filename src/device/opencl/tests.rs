//! Devices that a test machine does not have, made by changing what OpenCL reports.

use std::boxed::Box;
use std::string::ToString;

use super::{OpenCl, OpenClDriver, Queue};
use crate::device::gpu::Facts;
use crate::prelude::*;
use crate::{ErrorKind, Result};

fn device(change: impl FnOnce(&mut Facts)) -> OpenCl {
    let mut driver = OpenClDriver::open(0).unwrap();
    change(&mut driver.facts);
    OpenCl(Queue::new(Box::new(driver)).unwrap())
}

#[test]
fn without_fp64_only_f64_is_refused() -> Result<()> {
    let gpu = device(|facts| facts.info.fp64 = false);
    let mut x = Matrix::from_slice(&gpu, (1, 2), &[1.0f32, 2.0])?;
    for error in [
        Matrix::<f64, _>::zeros(&gpu, (1, 1)).unwrap_err(),
        x.update(|x| x.cast::<f64>().cast()).unwrap_err(),
    ] {
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains("has no f64"),
            "{error}"
        );
    }
    assert_eq!((x * 1.5).to_vec()?, [1.5, 3.0]);
    Ok(())
}

#[test]
fn a_failed_build_gives_its_log_and_leaves_the_device_usable() -> Result<()> {
    let gpu = device(|_| ());
    let error =
        gpu.0.kernel(&(), || Ok("__kernel void run() { no_such_name; }".into())).err().unwrap();
    assert!(
        error.kind() == ErrorKind::Compilation && error.to_string().contains("no_such_name"),
        "{error}"
    );
    assert_eq!(Matrix::<u8, _>::ones(&gpu, (1, 2))?.to_vec()?, [1, 1]);
    Ok(())
}

#[test]
fn a_gpu_with_small_groups_transposes_without_tiles() -> Result<()> {
    let gpu = device(|facts| (facts.info.is_cpu, facts.limits.group_size) = (false, 48));
    let m = Matrix::from_fn(&gpu, (20, 50), |row, col| (row * 50 + col) as i32)?;
    assert!(m.t().expr().eval()?.to_vec()?.into_iter().eq((0..1000).map(|i| i % 20 * 50 + i / 20)));
    Ok(())
}

#[test]
fn a_statement_with_too_many_arguments_is_refused() -> Result<()> {
    let gpu = device(|facts| facts.limits.argument_bytes = 100);
    let (a, mut b) =
        (Matrix::from_slice(&gpu, (1, 1), &[1])?, Matrix::from_slice(&gpu, (1, 1), &[2])?);
    let error = b.assign(&a + &a.clone()).unwrap_err();
    assert!(
        error.to_string().contains("104 bytes of kernel arguments, but the device takes 100"),
        "{error}"
    );
    assert_eq!(b.to_vec()?, [2]);
    Ok(())
}

#[test]
fn a_full_cache_drops_the_kernel_that_was_unused_for_longest() -> Result<()> {
    let gpu = device(|_| ());
    // The cache of a unit test holds 8.
    let compiled_by = |keys: &[i32]| {
        let before = gpu.stats().compilations;
        keys.iter().for_each(|key| {
            drop(gpu.0.kernel(key, || Ok("__kernel void run() {}".into())).unwrap())
        });
        gpu.stats().compilations - before
    };
    assert_eq!(
        [compiled_by(&[0, 1, 2, 3, 4, 5, 6, 7, 0, 8]), compiled_by(&[0, 2, 8]), compiled_by(&[1])],
        [9, 0, 1]
    );
    Ok(())
}
