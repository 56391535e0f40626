//! The tokenizer that a GGUF file describes.

use std::collections::{BTreeMap, HashMap};

use fusemat::io::GgufValue;
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use crate::hub::Result;

type Metadata = BTreeMap<String, GgufValue>;

/// How Llama 3 cuts a text into words.
const LLAMA_3_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

fn value<'a>(metadata: &'a Metadata, key: &str) -> Option<&'a GgufValue> {
    metadata.get(&format!("tokenizer.ggml.{key}"))
}

fn list<'a, T>(
    metadata: &'a Metadata,
    key: &str,
    each: impl Fn(&'a GgufValue) -> Option<T>,
) -> Result<Vec<T>> {
    let all = value(metadata, key).and_then(GgufValue::as_array);
    let all = all.and_then(|all| all.iter().map(each).collect());
    Ok(all.ok_or(format!("tokenizer.ggml.{key} is missing, or has another type"))?)
}

/// The number and the text of a special token, such as "bos" or "eos".
pub fn special<'a>(metadata: &'a Metadata, which: &str) -> Option<(u32, &'a str)> {
    let id = value(metadata, &format!("{which}_token_id"))?.as_usize()?;
    Some((id as u32, value(metadata, "tokens")?.as_array()?.get(id)?.as_str()?))
}

/// Builds the byte-level BPE of SmolLM or Llama 3, or the SentencePiece of Llama 2 and Mistral.
pub fn tokenizer(metadata: &Metadata) -> Result<Tokenizer> {
    let text = |key| value(metadata, key).and_then(GgufValue::as_str).unwrap_or("default");
    let flag = |key, default| value(metadata, key).and_then(GgufValue::as_bool).unwrap_or(default);
    let tokens = list(metadata, "tokens", GgufValue::as_str)?;
    let ids: HashMap<&str, usize> = tokens.iter().copied().zip(0..).collect();
    if let Some(id) = tokens.iter().position(|token| token.len() > 1024) {
        Err(format!("token {id} has more than 1,024 bytes"))?;
    }

    let bytes = |use_regex: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": use_regex});
    let (mut all, starts) = match (text("model"), text("pre")) {
        ("gpt2", words @ ("smollm" | "llama-bpe")) => {
            let is_llama = words == "llama-bpe";
            let first = match is_llama {
                true => {
                    json!({"type": "Split", "pattern": {"Regex": LLAMA_3_WORDS}, "behavior": "Isolated", "invert": false})
                }
                false => json!({"type": "Digits", "individual_digits": true}),
            };
            let merges = list(metadata, "merges", |merge| merge.as_str()?.split_once(' '))?;
            if let Some((a, b)) = merges.iter().find(|(a, b)| !ids.contains_key(&*[*a, b].concat()))
            {
                Err(format!("the merge of {a:?} and {b:?} gives no token"))?;
            }
            let all = json!({
                "model": {"merges": merges, "ignore_merges": is_llama},
                "pre_tokenizer": {"type": "Sequence", "pretokenizers": [first, bytes(!is_llama)]},
                "decoder": bytes(true),
            });
            (all, is_llama)
        }
        ("llama", _) => {
            let scores = list(metadata, "scores", GgufValue::as_f64)?;
            (sentence_piece(&tokens, &ids, &scores, flag("add_space_prefix", true)), true)
        }
        (model, words) => Err(format!(
            "a tokenizer of the model {model:?} with the words {words:?} is not implemented"
        ))?,
    };
    (all["model"]["type"], all["model"]["vocab"]) = (json!("BPE"), json!(ids));

    // Tokens of the types 2 to 4 (unknown, control and user-defined) are never split.
    let types =
        list(metadata, "token_type", GgufValue::as_usize)?.into_iter().zip(&tokens).enumerate();
    let added = types.filter(|(_, (kind, _))| (2..=4).contains(kind)).map(|(id, (kind, text))| {
        json!({"id": id, "content": text, "special": kind != 4, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    });
    all["added_tokens"] = added.collect();
    if let Some((id, start)) = special(metadata, "bos").filter(|_| flag("add_bos_token", starts)) {
        let pieces = json!([{"SpecialToken": {"id": start, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]);
        all["post_processor"] = json!({
            "type": "TemplateProcessing", "single": pieces, "pair": pieces,
            "special_tokens": {start: {"id": start, "ids": [id], "tokens": [start]}},
        });
    }
    all.to_string().parse()
}

/// SentencePiece joins the two neighbours that make the token with the best score.
fn sentence_piece(
    tokens: &[&str],
    ids: &HashMap<&str, usize>,
    scores: &[f64],
    adds_space: bool,
) -> Value {
    let mut best = Vec::from_iter(tokens.iter().zip(scores));
    best.sort_by(|a, b| b.1.total_cmp(a.1));
    let cuts =
        best.iter().flat_map(|(token, _)| token.char_indices().map(|(at, _)| token.split_at(at)));
    let merges = Vec::from_iter(cuts.filter(|(a, b)| ids.contains_key(a) && ids.contains_key(b)));
    let replace = |old: &str, new: &str| json!({"type": "Replace", "pattern": {"String": old}, "content": new});
    let prefix = adds_space.then(|| json!({"type": "Prepend", "prepend": "▁"}));
    let strip = json!({"type": "Strip", "content": " ", "start": u8::from(adds_space), "stop": 0});
    json!({
        "model": {"merges": merges, "byte_fallback": true},
        "normalizer": {"type": "Sequence", "normalizers": Vec::from_iter(prefix.into_iter().chain([replace(" ", "▁")]))},
        "decoder": {"type": "Sequence", "decoders": [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}, strip]},
    })
}
