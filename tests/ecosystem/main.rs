//! Files and other crates' types. The tests that need Python are ignored unless asked for:
//! `cargo test --all-features --test ecosystem -- --include-ignored`.

mod bad_files;
#[path = "../conformance/child.rs"]
mod child;
mod decompositions;
mod files;
mod gguf;
mod interop;
mod memory;
mod plain;
mod python;
#[cfg(unix)]
mod replacing;
mod serde;
mod shards;
mod singular;
mod systems;
mod tensors;

use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

const CPU: &Cpu = &Cpu::new();

/// A matrix that counts up from 0 in row-major order.
fn counting(rows: usize, cols: usize) -> Matrix<f32> {
    Matrix::from_fn(CPU, (rows, cols), |row, col| (row * cols + col) as f32).unwrap()
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    let text = error.to_string();
    assert!(error.kind() == kind && words.iter().all(|word| text.contains(word)), "{error:?}");
}
