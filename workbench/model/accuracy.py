"""How far a modelled time can be trusted."""

from workbench.devices import Device
from workbench.model.constants import FIT


def caveat(kernel_name: str, device: Device) -> str:
    """The label that goes beside a modelled time: the model's error on kernels of that kind, or "unvalidated"."""
    if kernel_name.removeprefix("ggml:") not in FIT["kernels"] or device.generation not in FIT["generations"]:
        return "unvalidated"
    return (
        f"median error {FIT['median_error']:.0%} (9 in 10 within {FIT['p90_error']:.0%}) "
        f"on published timings of ggml's {' and '.join(FIT['kernels'])}"
    )
