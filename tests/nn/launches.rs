//! What a token and an optimiser's step ask of the emulated CUDA device.

#[expect(dead_code, reason = "only the driver's calls are counted")]
#[path = "../cuda/counters.rs"]
mod counters;
#[expect(dead_code, reason = "these weights are plain")]
#[path = "../../examples/models/src/llama.rs"]
mod llama;

use fusemat::Result;
use fusemat::nn::*;
use fusemat::prelude::*;

use crate::{assert_near, read};
use llama::{Llama, Settings};

fn tiny<D: Backend>(device: &D, layers: usize) -> Result<Llama<f32, D>> {
    let settings = Settings {
        vocabulary: 24,
        width: 16,
        inner: 24,
        layers,
        heads: 4,
        shared_heads: 2,
        head_width: 8,
        epsilon: 1e-5,
        tied_head: true,
        frequencies: vec![1.0, 0.3, 0.1, 0.03],
        weights: llama::Weights::Plain,
    };
    Llama::new(Parameters::new(device, 1), settings, &|_| ())
}

/// The launches of one more token, which must not wait until its logits are read.
fn token(gpu: &Cuda, layers: usize) -> Result<u64> {
    let (model, on_cpu) = (tiny(gpu, layers)?, tiny(&Cpu::new(), layers)?);
    let mut text = model.text(3)?;
    for token in [5, 7] {
        model.extend(&mut text, &[token])?.to_vec()?;
    }
    let before = gpu.stats().launches;
    let (logits, calls) = counters::driver_calls(|| model.extend(&mut text, &[2]));
    assert_eq!((calls.waits(), calls.allocations), (0, 0));
    let expected = on_cpu.extend(&mut on_cpu.text(3)?, &[5, 7, 2])?;
    assert_near(&read(logits?.as_view()), &read(expected.as_view()));
    Ok(gpu.stats().launches - before)
}

/// The launches of AdamW's step for that many layers, which must not wait.
fn step(gpu: &Cuda, layers: usize) -> Result<u64> {
    let tape = Tape::new(gpu);
    let mut params = Parameters::<f32, _>::new(&tape, 1);
    let layers = (0..layers).map(|index| Linear::new(&mut params, &index.to_string(), 3, 3));
    let layers = layers.collect::<Result<Vec<_>>>()?;
    let config =
        AdamWConfig { decay_vectors: false, max_grad_norm: Some(1.0), ..AdamWConfig::default() };
    let mut optimiser = AdamW::new(&mut params, config)?;
    let gradients = tape.backward(&params.get(layers[0].bias())?.along([0]).sum()?)?;
    optimiser.step(&mut params, &gradients)?;
    let before = gpu.stats().launches;
    let (outcome, calls) = counters::driver_calls(|| optimiser.step(&mut params, &gradients));
    assert_eq!(calls.waits(), 0);
    outcome.map(|()| gpu.stats().launches - before)
}

/// The emulator counts the waits of the whole process, so this is the only test here that uses it.
#[test]
#[ignore = "it needs tests/cuda/emulator/run"]
fn a_token_and_a_step_take_few_launches() -> Result<()> {
    let gpu = &Cuda::new(0)?;
    let (one, two) = (token(gpu, 1)?, token(gpu, 2)?);
    let (few, many) = (step(gpu, 1)?, step(gpu, 40)?);
    println!("a token: {one} launches for one layer and {two} for two; a step: {few} and {many}");
    assert!(two - one <= 10 && one <= 15 && few.max(many) <= 5);
    crate::optimisers::adamw_follows_its_formula(gpu)
}
