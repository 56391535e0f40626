//! How complex numbers are printed.

use fusemat::Result;
use fusemat::prelude::*;

use super::harness::row;

suite!(each_part_has_one_sign_and_few_digits);

fn each_part_has_one_sign_and_few_digits<D: Backend>(device: &D) -> Result<()> {
    for (re, im, text) in [
        (1.0, -0.0, "1-0i"),
        (1e-30, 1.0, "1e-30+1i"),
        (-0.0, 0.0, "-0+0i"),
        (0.1, -2.5e30, "0.1-2.5e30i"),
        (f64::NEG_INFINITY, f64::NEG_INFINITY, "-inf-infi"),
        (f64::NAN, -f64::NAN, "NaN+NaNi"),
    ] {
        let single = Complex::new(re as f32, im as f32);
        assert_eq!(row(device, [Complex::new(re, im)]).to_string(), format!("[[{text}]]"));
        assert_eq!(row(device, [single]).to_string(), format!("[[{text}]]"));
    }
    let column =
        Matrix::from_rows(device, &[[Complex::new(1.0f32, -0.0)], [Complex::new(-10.0, 0.25)]])?;
    assert_eq!(format!("{column:.2}"), "[[  1.00-0.00i],\n [-10.00+0.25i]]");
    Ok(())
}
