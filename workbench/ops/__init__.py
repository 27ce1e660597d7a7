"""Problems: an operation's shape, its seeded inputs, a float64 reference, and its bytes and FLOPs."""

from workbench.ops.conversions import Dequantize, QuantizeActivations
from workbench.ops.flash_attn import FlashAttn
from workbench.ops.mul_mat import MulMat
from workbench.ops.mul_mat_id import MulMatId
from workbench.ops.problem import Problem

__all__ = ["Dequantize", "FlashAttn", "MulMat", "MulMatId", "Problem", "QuantizeActivations"]
