//! The feature `nn`, against plain loops in `f64`.

mod files;
#[cfg(feature = "cuda")]
mod launches;
mod layers;
mod optimisers;
mod quantized;

use fusemat::nn::Parameters;
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

/// Made-up values between -1 and 1.
fn values(count: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| f64::from(random.f32() * 2.0 - 1.0)).collect()
}

fn matrix<D: Backend, S: Shape>(device: &D, shape: S, values: &[f64]) -> Result<Matrix<f32, D, S>> {
    Matrix::from_vec(device, shape, values.iter().map(|&value| value as f32).collect())
}

fn read<T: Element + Into<f64>, D: Backend, S: Shape>(view: View<'_, T, D, S>) -> Vec<f64> {
    view.to_vec().unwrap().into_iter().map(Into::into).collect()
}

fn weights<S: Shape>(params: &Parameters<f32, impl Backend>, name: &str) -> Vec<f64> {
    read(params.get(params.find::<S>(name).unwrap()).unwrap())
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-5 * (1.0 + b.abs());
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?}, not {expected:?}"
    );
}

#[track_caller]
fn assert_refused<R>(result: Result<R>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("it was not refused") };
    let has_words = words.iter().all(|word| error.to_string().contains(word));
    assert!(error.kind() == kind && has_words, "{error:?}");
}
