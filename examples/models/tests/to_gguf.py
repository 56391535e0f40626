"""Writes a Llama as a GGUF file that llama.cpp runs: `to_gguf.py MODEL FILE`.

MODEL is a folder with SmolLM2's files, or `random` for seeded weights in the shape of Llama 3.2 1B.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import load_file

RANDOM = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
}


def random_weights() -> Iterator[tuple[str, Any]]:
    random = np.random.default_rng(29)
    pool = (random.standard_normal(1 << 22, np.float32) * 0.02).astype(ml_dtypes.bfloat16)

    def matrix(rows: int, cols: int) -> Any:
        return np.resize(pool[random.integers(1, 1 << 20) :], (rows, cols))

    width, inner, keys = 2048, 8192, 512
    yield "model.embed_tokens.weight", matrix(128256, width)
    yield "model.norm.weight", np.ones(width)
    parts = {f"self_attn.{part}_proj": (width, width) for part in "qo"}
    parts |= {f"self_attn.{part}_proj": (keys, width) for part in "kv"}
    parts |= {f"mlp.{part}_proj": (inner, width) for part in ("gate", "up")}
    for layer in range(16):
        for part, shape in (parts | {"mlp.down_proj": (width, inner)}).items():
            yield f"model.layers.{layer}.{part}.weight", matrix(*shape)
        for part in ("input", "post_attention"):
            yield f"model.layers.{layer}.{part}_layernorm.weight", np.ones(width)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    config = json.loads((folder / "tokenizer_config.json").read_text())
    numbers, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType.NORMAL, gguf.TokenType.CONTROL
    writer.add_token_types([kinds[token in special] for token in tokens])
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(numbers[config["bos_token"]])
    writer.add_eos_token_id(numbers[config["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(config["chat_template"])


def main(model: str, path: str) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    config: dict[str, Any]
    if model == "random":
        config, weights = RANDOM, random_weights()
        writer.add_tokenizer_model("none")
    else:
        config = json.loads((Path(model) / "config.json").read_text())
        weights = iter(load_file(Path(model) / "model.safetensors").items())
        add_tokenizer(writer, Path(model))
    heads, shared = config["num_attention_heads"], config["num_key_value_heads"]
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in weights:
        stored = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(stored, values.astype(np.float32))
            continue
        if "q_proj" in name or "k_proj" in name:
            # The two elements of each rotary pair are neighbours in this format.
            halves = values.reshape(heads if "q_proj" in name else shared, 2, -1, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(stored, values.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
