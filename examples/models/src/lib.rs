//! Real models, each written once for every device. The programs in `bin` run them.

pub mod chat;
pub mod gguf_tokenizer;
pub mod gpt;
pub mod gpt2;
pub mod gpt2_config;
pub mod hub;
pub mod llama;
pub mod llama_config;
pub mod llama_gguf;
pub mod resnet;
pub mod sampling;
