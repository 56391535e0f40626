//! Statements on CUDA device 0, against a device-to-device copy and against Python's libraries.
//!
//! benches/peers/cuda.py runs beside this program and takes its turns in the same rounds. A
//! library that is not installed leaves its column empty.

use std::process::Command;
use std::time::Duration;

use cudarc::driver::sys;
use fusemat::prelude::*;

use crate::foreign::Server;
use crate::gpu::{Operands, queued, statements};
use crate::measure::{OURS, Table, timed};

const COLUMNS: [&str; 5] = ["copy", "PyTorch", "torch.compile", "CuPy", "cupy.fuse"];

pub fn run() {
    let gpu = &Cuda::new(0).unwrap();
    println!("\nCuda is {gpu:?}.");
    let mut table = Table::new("Statements on Cuda", &COLUMNS);
    let python =
        Server::start(Command::new("python3").args(["-c", include_str!("../peers/cuda.py")]));
    // How long a peer takes to repeat a statement; `None` if it cannot.
    let time = &|peer: &str, statement: usize, n: usize, count: u64| {
        python
            .ask(&format!("{peer} {statement} {n} {count}"))
            .parse()
            .ok()
            .map(Duration::from_secs_f64)
    };
    for (index, (name, bytes, ours)) in statements().into_iter().enumerate() {
        for n in [32, 1024, 4096, 16384] {
            let label = format!("`{name}` {n}²");
            if !table.wants(&label) {
                continue;
            }
            let (mut operands, half) = (Operands::new(gpu, n), bytes * n * n / 2);
            let [from, mut to] = [(); 2].map(|()| Matrix::<u8, _>::zeros(gpu, (1, half)).unwrap());
            let copy = move || {
                let status = gpu.with_raw([from.share(), to.share_mut()], |raw, [from, to]| {
                    // SAFETY: both buffers have that many bytes, and `to` is shared mutably.
                    unsafe {
                        sys::cuMemcpyDtoDAsync_v2(
                            to.buffer,
                            from.buffer,
                            half,
                            raw.queue as sys::CUstream,
                        )
                    }
                });
                status.unwrap().result().unwrap();
            };
            let mut contenders = vec![
                queued(OURS, gpu, move || ours(&mut operands).unwrap()),
                queued(COLUMNS[0], gpu, copy),
            ];
            for peer in COLUMNS[1..].iter().filter(|peer| time(peer, index, n, 1).is_some()) {
                contenders.push(timed(peer, move |count| time(peer, index, n, count).unwrap()));
            }
            table.row(&label, contenders);
        }
    }
}
