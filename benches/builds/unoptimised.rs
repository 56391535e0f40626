//! Prints a table row for each statement: ndarray's time over ours, in the profile of this build.

use std::time::Instant;

use fusemat::prelude::*;
use ndarray::Array2;

fn row(label: &str, n: usize, mut ours: impl FnMut(), mut theirs: impl FnMut()) {
    let time = |work: &mut dyn FnMut()| {
        let start = Instant::now();
        (0..(1usize << 16).div_ceil(n * n + 64)).for_each(|_| work());
        start.elapsed().as_secs_f64()
    };
    let mut ratios = [(); 9].map(|()| time(&mut theirs) / time(&mut ours));
    ratios.sort_by(f64::total_cmp);
    println!("| `{label}` {n}² | {:.2} |", ratios[4]);
}

fn main() {
    for n in [3, 32, 255] {
        let values = [0.25f32, 0.5, 2.0];
        let [a, b, c] = &values.map(|value| Matrix::full(&Cpu::new(), (n, n), value).unwrap());
        let [p, q, r] = &values.map(|value| Array2::from_elem((n, n), value));
        let (mut y, mut z) = (a.clone(), p.clone());
        row("y *= s", n, || y *= -1.0, || z *= -1.0);
        row("y = a*s + b", n, || y.assign(a * 1.5 + b).unwrap(), || z = p * 1.5 + q);
        row(
            "y = (a*b + c)*(a - b) + c*s + a",
            n,
            || y.assign((a * b + c) * (a - b) + c * 1.5 + a).unwrap(),
            || z = (p * q + r) * (p - q) + r * 1.5 + p,
        );
        row(
            "y = 1/(exp(-a) + 1)",
            n,
            || y.assign(1.0 / ((-a).exp() + 1.0)).unwrap(),
            || z = 1.0 / ((-p).mapv_into(f32::exp) + 1.0),
        );
    }
}
