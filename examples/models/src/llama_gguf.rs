//! The settings of a Llama in a GGUF file.

use fusemat::io::{Gguf, GgufValue};
use fusemat::prelude::*;

use super::llama::{Settings, Weights};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The tensor with which Llama 3 slows some of its rotary pairs.
pub const SLOWING: &str = "rope_freqs.weight";

/// The settings, and the most tokens that the model takes. It refuses what is not implemented.
pub fn settings(file: &mut Gguf) -> Result<(Settings, usize)> {
    let has = |name: &str| file.axes(name).is_ok();
    let (tied_head, is_slowed) = (!has("output.weight"), has(SLOWING));
    let slowing: Option<Matrix<f64>> =
        if is_slowed { Some(file.array(SLOWING)?.load_cast(&Cpu::new())?) } else { None };

    let architecture = file.metadata().get("general.architecture").and_then(GgufValue::as_str);
    if architecture != Some("llama") {
        let own = architecture.unwrap_or_default();
        Err(format!("general.architecture is {own:?}, but this program runs only \"llama\""))?;
    }
    let value = |key: &str| file.metadata().get(&format!("llama.{key}"));
    let count = |key: &str, default: Option<usize>| {
        let found = value(key).map_or(default, GgufValue::as_usize);
        found
            .filter(|count| (1..1 << 24).contains(count))
            .ok_or(format!("llama.{key} is missing, or is no count from 1 to 2²⁴"))
    };
    let number = |key: &str, default: Option<f64>| {
        let found = value(key).map_or(default, GgufValue::as_f64);
        found
            .filter(|&number| number > 0.0)
            .ok_or(format!("llama.{key} is missing, or is no positive number"))
    };

    let (width, heads) = (count("embedding_length", None)?, count("attention.head_count", None)?);
    let shared_heads = count("attention.head_count_kv", Some(heads))?;
    let head_width = count("attention.key_length", Some(width / heads))?;
    if !heads.is_multiple_of(shared_heads) {
        Err(format!("{shared_heads} heads of keys do not divide the {heads} heads of queries"))?;
    } else if head_width > 256 || !head_width.is_multiple_of(2) {
        Err(format!("the heads are {head_width} wide, but must be even, and at most 256"))?;
    } else if count("rope.dimension_count", Some(head_width))? != head_width {
        Err("rotary embeddings of only a part of each head are not implemented")?;
    }
    let factor = match value("rope.scaling.type").and_then(GgufValue::as_str).unwrap_or("linear") {
        "none" => 1.0,
        "linear" => number("rope.scaling.factor", Some(number("rope.scale_linear", Some(1.0))?))?,
        other => Err(format!("a llama.rope.scaling.type of {other:?} is not implemented"))?,
    };
    let slowing = slowing.map_or(Ok(vec![1.0; head_width / 2]), Matrix::into_vec)?;
    if slowing.len() != head_width / 2 {
        Err(format!("{SLOWING} does not have a number for each of {} pairs", head_width / 2))?;
    }
    let base = number("rope.freq_base", Some(10_000.0))?;
    let frequency = |(pair, slowing): (usize, f64)| {
        base.powf(-2.0 * pair as f64 / head_width as f64) / factor / slowing
    };
    let settings = Settings {
        vocabulary: file.axes("token_embd.weight")?[0],
        width,
        inner: count("feed_forward_length", None)?,
        layers: count("block_count", None)?,
        heads,
        shared_heads,
        head_width,
        epsilon: number("attention.layer_norm_rms_epsilon", None)?,
        tied_head,
        frequencies: slowing.into_iter().enumerate().map(frequency).collect(),
        weights: Weights::Gguf,
    };
    Ok((settings, count("context_length", None)?))
}
