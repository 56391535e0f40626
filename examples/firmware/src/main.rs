//! fusemat on a Cortex-M4. It checks its own results, and QEMU's exit status is the verdict.

#![no_std]
#![no_main]

mod exit;
mod kalman;

use core::hint::black_box;

use cortex_m_rt::entry;
use cortex_m_semihosting::{debug, hprintln};
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

/// Calibrates a burst from a three-axis sensor, one reading to a row, and scales it to bytes.
fn calibration() -> Result<()> {
    const GAIN: Matrix<f32, Stack, Dim2<1, 3>> = Matrix::new([[0.5, 0.25, 2.0]]);
    let raw = black_box(Matrix::new([[100i16, -40, 7], [600, 80, -3]]));
    let mut level = (raw.cast::<f32>() * GAIN.broadcast(raw.shape())?).eval()?;
    level += 12.0;
    level.row_mut(1)?.update(|x| if_positive(x - 10.0, x, 0.0))?;
    hprintln!("{}", level);
    assert_eq!(level.cast::<u8>().eval()?.to_array(), [[62, 2, 26], [255, 32, 0]]);
    Ok(())
}

fn numeric_rules() -> Result<()> {
    let x = black_box(Matrix::new([[1.0f32, 10.0, 0.25]]));
    let close = |got: Matrix<f32, Stack, Dim2<1, 3>>, expected: [f32; 3]| {
        got.iter()
            .zip(expected)
            .all(|(got, expected)| (got - expected).abs() <= 4e-7 * expected.abs())
    };
    assert!(close(x.exp().eval()?, [core::f32::consts::E, 22_026.465, 1.284_025_4]));
    assert!(close(x.ln().eval()?, [0.0, core::f32::consts::LN_10, -1.386_294_4]));
    assert_eq!(x.sqrt().round().eval()?.to_array(), [[1.0, 3.0, 1.0]]);

    let (a, c) = black_box((Matrix::new([[1.0f32 + 1.0 / 4096.0]]), -1.0 - 1.0 / 2048.0));
    assert_eq!(((a * a + c)[(0, 0)], a.mul_add(a, c).eval()?[(0, 0)]), (0.0, 1.0 / 16_777_216.0));
    assert_eq!((black_box(Matrix::new([[f32::MIN_POSITIVE]])) / 2.0)[(0, 0)].to_bits(), 0x40_0000);
    let (n, d) = black_box((Matrix::new([[i32::MIN, 1]]), Matrix::new([[-1, 0]])));
    assert_eq!((n / d).to_array(), [[i32::MIN, 0]]);

    assert_eq!(x.cast::<f16>().eval()?.to_array()[0].map(f16::to_bits), [0x3c00, 0x4900, 0x3400]);
    assert_eq!(black_box(Matrix::new([[Complex::new(3.0f32, -4.0)]])).abs().eval()?[(0, 0)], 5.0);
    Ok(())
}

fn errors() -> Result<()> {
    let mut m = black_box(Matrix::new([[4, 6]]));
    assert_eq!(
        m.try_div_assign(0).err().map(|error| error.kind()),
        Some(ErrorKind::DivisionByZero)
    );
    let error = m.view(.., 1..3).err();
    assert_eq!(error.as_ref().map(|error| error.kind()), Some(ErrorKind::OutOfRange));
    error.inspect(|error| hprintln!("refused: {}", error));
    assert_eq!(m.to_array(), [[4, 6]]);
    Ok(())
}

#[entry]
fn main() -> ! {
    let checks: [fn() -> Result<()>; 4] = [calibration, numeric_rules, errors, kalman::check];
    for check in checks {
        check().unwrap();
    }
    hprintln!("firmware: {} passed, 0 failed", checks.len());
    exit::exit(debug::EXIT_SUCCESS)
}
