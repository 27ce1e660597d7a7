"""The vendor's BLAS as a baseline for a product of floats."""

import numpy as np

from workbench.formats import floats
from workbench.ops import MulMat, Problem
from workbench.runtime.errors import GpuFault
from workbench.runtime.session import Session
from workbench.runtime.work import BlasProduct

FLOATS = {each.name: each for each in floats.FORMATS}
NMSE_LIMIT = 5e-4


def blas_time_us(session: Session, problem: Problem, cache: str = "cold") -> float | None:
    """Checked, then timed. None without the library, and for anything but one dense product of floats."""
    if not isinstance(problem, MulMat) or problem.type not in FLOATS:
        return None
    if problem != MulMat(problem.type, problem.m, problem.n, problem.k) or not (name := session.blas()):
        return None
    inputs = problem.inputs()
    activations = inputs["activations"].astype(FLOATS[problem.type].dtype)
    product = BlasProduct(problem.type, inputs["weights"], activations, problem.new_output())
    session.run([product])
    reference = problem.reference()
    if not np.sum((product.output - reference) ** 2) <= NMSE_LIMIT * np.sum(reference**2):
        raise GpuFault(f"{name} got {problem} wrong")
    return session.time([product], [product.weights], cache).time_us
