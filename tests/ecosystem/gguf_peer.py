"""Writes GGUF files with Python's gguf package, and what it makes of them: `gguf_peer.py FOLDER`."""

import sys
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

folder, random = Path(sys.argv[1]), np.random.default_rng(29)
writer = gguf.GGUFWriter(folder / "all.gguf", "gpt-oss")
writer.add_custom_alignment(64)
writer.add_block_count(7)
writer.add_int64("negative", -(2**63))
writer.add_float32("quarter", 0.25)
writer.add_bool("yes", True)
writer.add_array("words", ["größe", ""])

for kind in (Type.Q8_0, Type.Q4_0, Type.Q5_0, Type.Q4_K, Type.Q6_K, Type.Q5_K):
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (19, 512 // length * size), np.uint8)
    writer.add_tensor(kind.name, blocks, raw_dtype=kind)
    with np.errstate(invalid="ignore"):
        np.save(folder / f"{kind.name}.npy", gguf.dequantize(blocks, kind))

# The rows have many scales. One has ties, and one only zeros.
weights = (random.standard_normal((40, 96)) * np.logspace(-9, 4, 40)[:, None]).astype(np.float32)
weights[3], weights[4] = random.integers(-254, 255, 96) / 2, 0
weights[3, ::32] = 127
writer.add_tensor("weights", weights)
for kind in (Type.Q8_0, Type.Q4_0):
    writer.add_tensor(f"rounded to {kind.name}", gguf.quantize(weights, kind), raw_dtype=kind)

counting = np.arange(24).reshape(2, 3, 4)
for plain in ("float16", "float64", "int8", "int16", "int32", "int64"):
    writer.add_tensor(plain, counting.astype(plain))
halves = gguf.quantize(counting.astype(np.float32), Type.BF16)
writer.add_tensor("bfloat16", halves, raw_dtype=Type.BF16)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
