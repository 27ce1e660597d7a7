import struct

import numpy as np
import pytest

from workbench import toolchain
from workbench.errors import InputError
from workbench.launch import Launch

SOURCE = """
template <class A, class B> struct Three { A a; B b, c; };
__attribute__((global, amdgpu_flat_work_group_size(1, 64)))
void scale(const float* in, int count, Three<int, float> three, float factor, float* out) {
    out[0] = in[count] * factor + three.b;
}
"""
FLOATS = np.zeros(8, np.float32)
ARGS = [FLOATS, np.int32(7), struct.pack("<iff", 1, 2, 3), np.float32(0.5), None]


@pytest.fixture(scope="module")
def kernel():
    return toolchain.compile_text(SOURCE, "gfx1100").kernel("scale")


def test_arguments_land_at_their_own_alignment(kernel):
    packed = Launch(kernel, 3, (8, 8), ARGS).pack(lambda array: 0x1234)
    assert struct.unpack_from("<Qiifff4xQ", packed) == (0x1234, 7, 1, 2, 3, 0.5, 0)


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros(8), "argument 1 .* float64"),
        (0, FLOATS[::2], "C-contiguous"),
        (0, [1.0], "needs a NumPy array"),
        (1, 7, "np.int32"),
        (1, np.int64(7), "4 bytes, and the int64 given has 8"),
        (1, np.float32(7), "is int, not float32"),
        (1, FLOATS, "argument 2 .* NumPy scalar"),
        (2, bytes(8), "12 bytes"),
        (3, np.int32(1), "is float, not int32"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(kernel, position, value, message):
    with pytest.raises(InputError, match=message):
        Launch(kernel, 1, 32, [*ARGS[:position], value, *ARGS[position + 1 :]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"args": ARGS[:-1]}, "takes 5 arguments, and 4"),
        ({"block": (32, 3)}, "launch bound of 64"),
        ({"grid": (4, 0)}, "positive whole numbers"),
        ({"grid": 2.5}, "positive whole numbers"),
        ({"grid": 2**27}, "2\\^32"),
        ({"lds_bytes": 65537}, "65537 bytes of LDS"),
    ],
)
def test_an_impossible_launch_is_refused(kernel, change, message):
    with pytest.raises(InputError, match=message):
        Launch(kernel, **{"grid": 1, "block": 32, "args": ARGS, **change})
