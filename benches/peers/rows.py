"""The inputs of compare/rows.rs."""

from typing import Any

import numpy as np
from works import operand


def inputs(name: str, rows: int, cols: int) -> list[Any]:
    x = operand("f32", 0, rows, cols)
    if name == "rows-norm":
        return [x, operand("f32", 2, 1, cols)[0], operand("f32", 1, 1, cols)[0]]
    return [x, np.where(np.arange(cols) < cols // 4 * 3, 0, -np.inf).astype("f4")]
