"""Check, then time, one point on a GPU."""

from workbench import runtime
from workbench.sweeps.evaluation import Evaluation
from workbench.sweeps.verify import verify


def measure_point(
    evaluation: Evaluation, session: runtime.Session, cache: str, sampling: runtime.Sampling | None
) -> Evaluation:
    """Without `sampling`, the GPU only checks."""
    # Fresh buffers, so that nothing the emulator wrote can pass for the card's work.
    evaluation.operation = operation = evaluation.point.prepare()
    evaluation.row |= session.gpu.columns() | ({"cache": cache} if sampling else {})
    try:
        session.run(operation.launches)
        verdict = verify(evaluation.point, operation.output)
        evaluation.row["nmse"] = verdict.nmse
        if verdict.reason:
            return evaluation.reject("wrong", f"on the GPU: {verdict.reason}")
        if sampling:
            evaluation.row |= session.time(operation.launches, operation.weights, cache, sampling).columns()
    except runtime.GpuTimeout as error:
        return evaluation.reject("timeout", str(error))
    except runtime.GpuFault as error:
        return evaluation.reject("fault", str(error))
    return evaluation
