//! A model's chat template, which is a Jinja program that turns a conversation into one text.

use fusemat::io::{Gguf, GgufValue};
use minijinja::{Environment, ErrorKind, context};
use serde::Serialize;
use serde_json::Value;

use crate::gguf_tokenizer::special;
use crate::hub::{self, Result};

#[derive(Serialize)]
pub struct Message {
    /// "system", "user" or "assistant".
    pub role: &'static str,
    pub content: String,
}

pub struct Template {
    source: String,
    start: String,
    /// The token that ends an answer.
    pub end: String,
}

impl Template {
    /// Reads it from `tokenizer_config.json`, or else from `chat_template.jinja`.
    pub fn of(model: &str) -> Result<Self> {
        let config: Value = hub::read_json(&hub::file(model, "tokenizer_config.json")?)?;
        let own = &config["chat_template"];
        let named =
            own.as_array().and_then(|all| all.iter().find(|each| each["name"] == "default"));
        let source = match named.map_or(own, |each| &each["template"]).as_str() {
            Some(source) => source.to_string(),
            None => hub::file(model, "chat_template.jinja")
                .and_then(|path| Ok(std::fs::read_to_string(path)?))
                .map_err(|cause| {
                    format!("found no chat template ({cause}); --raw continues a text without one")
                })?,
        };
        // A special token is either its text or an object with that text.
        let [start, end] = ["bos_token", "eos_token"].map(|key| {
            config[key].as_str().or(config[key]["content"].as_str()).unwrap_or_default().to_string()
        });
        Ok(Self { source, start, end })
    }

    /// Reads it from a GGUF file.
    pub fn of_gguf(file: &Gguf) -> Result<Self> {
        let source = file.metadata().get("tokenizer.chat_template").and_then(GgufValue::as_str);
        let source = source.ok_or("it has no chat template; --raw continues a text without one")?;
        let [start, end] = ["bos", "eos"]
            .map(|which| special(file.metadata(), which).unwrap_or_default().1.into());
        Ok(Self { source: source.into(), start, end })
    }

    /// The conversation so far, up to where the assistant's next answer starts.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        // Templates are written for Python's Jinja, as the transformers library sets it up.
        let mut jinja = Environment::new();
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| {
            Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        let values = context! {
            messages, add_generation_prompt => true, bos_token => self.start, eos_token => self.end
        };
        Ok(jinja
            .render_str(&self.source, values)
            .map_err(|cause| format!("the chat template failed: {cause}"))?)
    }
}
