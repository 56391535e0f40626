//! A Llama's `config.json`. It is apart from the model, which is also built with no JSON parser.

use std::f64::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::hub::{self, Result};
use crate::llama::{Settings, Weights};

/// The keys that change the result, with the defaults of the transformers library.
#[derive(Deserialize)]
#[serde(default)]
pub struct Config {
    model_type: String,
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    hidden_act: String,
    pub max_position_embeddings: usize,
    rms_norm_eps: f64,
    tie_word_embeddings: bool,
    rope_theta: f64,
    rope_scaling: Value,
    /// Version 5 of transformers writes this in the place of the two keys above.
    rope_parameters: Value,
    rope_interleaved: bool,
    attention_bias: bool,
    mlp_bias: bool,
    quantization_config: Value,
    eos_token_id: Value,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model_type: "llama".into(),
            vocab_size: 32000,
            hidden_size: 4096,
            intermediate_size: 11008,
            num_hidden_layers: 32,
            num_attention_heads: 32,
            num_key_value_heads: None,
            head_dim: None,
            hidden_act: "silu".into(),
            max_position_embeddings: 2048,
            rms_norm_eps: 1e-6,
            tie_word_embeddings: false,
            rope_theta: 10_000.0,
            rope_scaling: Value::Null,
            rope_parameters: Value::Null,
            rope_interleaved: false,
            attention_bias: false,
            mlp_bias: false,
            quantization_config: Value::Null,
            eos_token_id: 2.into(),
        }
    }
}

impl Config {
    /// Reads the file, and refuses what the model does not implement.
    pub fn read(path: &Path) -> Result<(Self, Settings)> {
        let config: Self = hub::read_json(path)?;
        let settings = config.settings().map_err(|cause| format!("{}: {cause}", path.display()))?;
        Ok((config, settings))
    }

    fn settings(&self) -> Result<Settings> {
        let Self { model_type, hidden_act, .. } = self;
        if model_type != "llama" {
            Err(format!("model_type is {model_type:?}, but this program runs only \"llama\""))?;
        } else if hidden_act != "silu" {
            Err(format!("hidden_act is {hidden_act:?}, but only \"silu\" is implemented"))?;
        }
        for (key, is_used) in [
            ("attention_bias", self.attention_bias),
            ("mlp_bias", self.mlp_bias),
            ("rope_interleaved", self.rope_interleaved),
            ("quantization_config", !self.quantization_config.is_null()),
        ] {
            if is_used {
                Err(format!("{key} is not implemented"))?;
            }
        }
        let heads = self.num_attention_heads;
        let shared_heads = self.num_key_value_heads.unwrap_or(heads);
        if heads == 0 || !heads.is_multiple_of(shared_heads) {
            Err(format!(
                "num_key_value_heads is {shared_heads}, which does not divide the num_attention_heads of {heads}"
            ))?;
        }
        let head_width = self.head_dim.unwrap_or(self.hidden_size / heads);
        if !(2..=256).contains(&head_width) || !head_width.is_multiple_of(2) {
            Err(format!("head_dim is {head_width}, but must be even, and from 2 to 256"))?;
        }
        Ok(Settings {
            vocabulary: self.vocab_size,
            width: self.hidden_size,
            inner: self.intermediate_size,
            layers: self.num_hidden_layers,
            heads,
            shared_heads,
            head_width,
            epsilon: self.rms_norm_eps,
            tied_head: self.tie_word_embeddings,
            frequencies: self.frequencies(head_width)?,
            weights: Weights::Plain,
        })
    }

    fn frequencies(&self, head_width: usize) -> Result<Vec<f64>> {
        let rope =
            if self.rope_scaling.is_null() { &self.rope_parameters } else { &self.rope_scaling };
        let number = |key: &str| {
            let positive = rope[key].as_f64().filter(|&value| value > 0.0);
            positive.ok_or(format!("the rotary embeddings' settings need a positive {key}"))
        };
        let base = rope["rope_theta"].as_f64().unwrap_or(self.rope_theta);
        if base <= 0.0 {
            Err(format!("rope_theta is {base}, but must be positive"))?;
        }
        let plain =
            (0..head_width / 2).map(|pair| base.powf(-2.0 * pair as f64 / head_width as f64));
        match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
            "default" => Ok(plain.collect()),
            "linear" => {
                Ok(number("factor").map(|factor| plain.map(|each| each / factor).collect())?)
            }
            // Pairs that turn few times in the original context are slowed by the factor, those that
            // turn often are not, and those between get a blend.
            "llama3" => {
                let (factor, context) =
                    (number("factor")?, number("original_max_position_embeddings")?);
                let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
                let slowed = |frequency: f64| {
                    let kept = ((context * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
                    frequency * (kept + (1.0 - kept) / factor)
                };
                Ok(plain.map(slowed).collect())
            }
            other => Err(format!("a rope_type of {other:?} is not implemented").into()),
        }
    }

    /// The tokens that end a text.
    pub fn end_tokens(&self) -> Vec<u32> {
        hub::token_ids(&self.eos_token_id)
    }
}
