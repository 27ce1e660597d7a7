"""Launches of probes.hip."""

from pathlib import Path

import numpy as np

from workbench import toolchain
from workbench.launch import Launch


def probe(session, name):
    return toolchain.compile(Path(__file__).with_suffix(".hip"), session.gpu.device).kernel(name)


def constant(array):
    array.flags.writeable = False
    return array


def affine(session, x, y, scale=2.0, offset=1.0, **options):
    args = [x, y, np.uint32(y.size), np.array([scale, offset, 0], np.float32).tobytes()]
    return Launch(probe(session, "affine"), -(-y.size // 64), 64, args, **options)


def spin(session, steps):
    return Launch(probe(session, "spin"), 1, 64, [np.arange(64, dtype=np.uint32), np.uint32(steps)])
