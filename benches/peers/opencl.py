"""PyOpenCL's `ElementwiseKernel` on the statements of compare/gpu.rs."""

import functools

import numpy as np
import pyopencl as cl
import pyopencl.array
from protocol import Idiom
from pyopencl.elementwise import ElementwiseKernel
from works import operand

BODIES = [
    "y[i] *= s",
    "y[i] = a[i]*s + b[i]",
    "y[i] = (a[i]*b[i] + c[i])*(a[i] - b[i]) + c[i]*s + a[i]",
    "y[i] = 1.0f/(exp(-a[i]) + 1.0f)",
    "y[i] = y[i]*y[i] - b[i]",
    "y[i] = a[i] > 0.0f ? a[i] : a[i]*s",
    "q[i] = convert_uchar_sat(p[i]*s + 200.0f)",
    # It takes no pitched arrays.
    None,
    "y[i] = a[i]*s + b[i]",
]
PARAMETERS = "float *y, float *a, float *b, float *c, unsigned char *q, unsigned char *p, float s"


@functools.cache
def queue() -> cl.CommandQueue:
    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


def idioms(index: int, n: int) -> list[Idiom]:
    if (body := BODIES[index]) is None:
        return []
    kinds = [("f32", 0), ("f32", 0), ("f32", 1), ("f32", 2), ("u8", 1), ("u8", 1)]
    arrays = [pyopencl.array.to_device(queue(), operand(*kind, n, n)) for kind in kinds]
    kernel = ElementwiseKernel(queue().context, PARAMETERS, body)

    def result() -> list[float]:
        queue().finish()
        return [0.0]

    return [Idiom("PyOpenCL", lambda: kernel(*arrays, np.float32(-1)), result)]
