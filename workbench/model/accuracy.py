"""How far the model can be trusted."""

from workbench.devices import Device


def caveat(kernel_name: str, device: Device) -> str:
    """The label that goes beside a modelled time."""
    return "unvalidated"
