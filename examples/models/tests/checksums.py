"""Prints a checksum of each tensor of a GGUF file, as Python's gguf dequantises it: `checksums.py FILE`."""

import sys

import gguf
import numpy as np

for tensor in gguf.GGUFReader(sys.argv[1]).tensors:
    bits = gguf.dequantize(tensor.data, tensor.tensor_type).ravel().view(np.uint32)
    odd = 2 * np.arange(bits.size, dtype=np.uint64) + 1
    print(tensor.name, tensor.tensor_type.name, (bits * odd).sum())
