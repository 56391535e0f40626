"""Numba's side of compare/simulations.rs. The first argument of each step is its result."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange
from protocol import Idiom
from works import operand


def jacobi(a: Any, b: Any) -> None:
    rows, cols = a.shape
    for i in prange(1, rows - 1):
        for j in range(1, cols - 1):
            b[i, j] = (a[i, j] + a[i, j - 1] + a[i, j + 1] + a[i + 1, j] + a[i - 1, j]) * 0.2
    for i in prange(1, rows - 1):
        for j in range(1, cols - 1):
            a[i, j] = (b[i, j] + b[i, j - 1] + b[i, j + 1] + b[i + 1, j] + b[i - 1, j]) * 0.2


def fdtd(hz: Any, ex: Any, ey: Any) -> None:
    rows, cols = hz.shape
    for j in range(cols):
        ey[0, j] = 1.0
    for i in prange(1, rows):
        for j in range(cols):
            ey[i, j] -= (hz[i, j] - hz[i - 1, j]) * 0.5
    for i in prange(rows):
        for j in range(1, cols):
            ex[i, j] -= (hz[i, j] - hz[i, j - 1]) * 0.5
    for i in prange(rows - 1):
        for j in range(cols - 1):
            hz[i, j] -= (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j]) * 0.7


def bodies(accelerations: Any, places: Any, masses: Any) -> None:
    x, y, z = places[0], places[1], places[2]
    for i in prange(len(masses)):
        ax = ay = az = 0.0
        for j in range(len(masses)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            square = dx * dx + dy * dy + dz * dz + 0.01
            pull = masses[j] / (square * np.sqrt(square))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        accelerations[0, i], accelerations[1, i], accelerations[2, i] = ax, ay, az


STEPS: dict[str, Callable[..., None]] = {"jacobi": jacobi, "fdtd": fdtd, "bodies": bodies}


def idioms(name: str, rows: int, cols: int) -> list[Idiom]:
    def state() -> list[Any]:
        if name == "bodies":
            places = operand("f64", 0, 3, rows)
            return [places.copy(), places, operand("f64", 2, 1, rows)[0]]
        return [operand("f64", which, rows, cols) for which in range(2 + (name == "fdtd"))]

    def idiom(parallel: bool, fastmath: bool) -> Idiom:
        compiler = numba.njit(parallel=parallel, fastmath=fastmath, error_model="numpy")
        column, arrays = "Numba with `fastmath`" if fastmath else "Numba", state()
        return Idiom(column, functools.partial(compiler(STEPS[name]), *arrays), lambda: arrays[0])

    return [idiom(parallel, fastmath) for parallel in (False, True) for fastmath in (False, True)]
