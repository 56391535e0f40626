//! What the machine allows, and how the cost of an element grows with the matrix.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use fusemat::prelude::*;

use crate::measure::{Table, show_time};
use crate::row::matrix;

/// The median time of one call, from samples of `count` calls.
fn median(count: usize, mut work: impl FnMut()) -> f64 {
    let mut samples = [(); 9].map(|()| {
        let start = Instant::now();
        (0..count).for_each(|_| work());
        start.elapsed().as_secs_f64() / count as f64
    });
    samples.sort_by(f64::total_cmp);
    samples[4]
}

/// Bytes read and written in a second, while each core copies within `bytes` of its own.
fn bandwidth(bytes: usize) -> f64 {
    let start = &Barrier::new(rayon::current_num_threads());
    let rates = rayon::broadcast(|_| {
        let [from, mut to] =
            [(); 2].map(|()| Matrix::<u8>::ones(&Cpu::new(), (1, bytes / 2)).unwrap());
        start.wait();
        let copy = || black_box(to.as_mut_slice()).copy_from_slice(from.as_slice());
        bytes as f64 / median((1usize << 30).div_ceil(bytes), copy)
    });
    rates.into_iter().sum()
}

pub fn run() {
    let title = "The machine's limits";
    if !Table::new(title, &[]).wants("") {
        return;
    }
    println!("\n### {title}\n\n| | measured |\n|---|--:|");
    for (level, kib) in [("L1", 16), ("L2", 256), ("L3", 4 << 10), ("memory", 256 << 10)] {
        println!(
            "| all cores copy, each within {kib} KiB ({level}) | {:.0} GB/s |",
            bandwidth(kib << 10) / 1e9
        );
    }
    let mut single = matrix::<f32>(0, (1, 1));
    let launch = median(100_000, || *black_box(&mut single) += 1.0);
    println!("| a statement on one element | {} |", show_time(launch));
    for n in [1024, 4096, 12_953] {
        let (a, b) = (matrix::<f32>(0, (n, n)), matrix::<f32>(1, (n, n)));
        let mut y = a.clone();
        let time = median((1usize << 26).div_ceil(n * n), || y.assign(&a * 1.5 + &b).unwrap());
        println!(
            "| one element of `y = a*s + b` at {n}² | {:.2} ns |",
            time * 1e9 / (n * n) as f64
        );
    }
}
