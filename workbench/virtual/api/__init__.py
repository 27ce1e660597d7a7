"""HIP's, hipRTC's, hipBLAS's and rocBLAS's functions, under their own names. calls.py says how they are called."""

from functools import cache

from rocm.bindings import hip, hiprtc

from workbench.virtual.api import blas, copies, devices, graphs, kernels, memory, pools, rtc, streams
from workbench.virtual.calls import HANDLERS, Arguments, Int, IntOut, Out, entry
from workbench.virtual.card import Card
from workbench.virtual.errors import Refusal, Unimplemented
from workbench.virtual.process.library import LOGGED, OWN

__all__ = ["blas", "copies", "devices", "graphs", "kernels", "memory", "pools", "rtc", "streams"]

PER_THREAD = "_spt"  # ends the names that a program calls when each of its threads has a default stream
# The compiler's own, and those that hip-python does not list.
ALSO_EXPORTED = """__hipRegisterSurface __hipRegisterTexture hipConfigureCall hipSetupArgument hipLaunchByPtr
    hipCreateChannelDesc hipApiName hipRegisterTracerCallback hipGetCmdName hipHccModuleLaunchKernel hipGLGetDevices
    hipGraphicsGLRegisterBuffer hipGraphicsGLRegisterImage"""


@cache
def exported() -> tuple[str, ...]:
    """Every name of the library. One that has no handler fails, by name, when it is called."""
    listed = (name for module in (hip, hiprtc) for name, each in vars(module).items() if _is_call(name, each))
    names = {*listed, *HANDLERS, *ALSO_EXPORTED.split()} - {*OWN, *LOGGED}
    per_thread = (name + PER_THREAD for name in names if name.startswith(("hipMem", "hipStream", "hipLaunch")))
    return *OWN, *LOGGED, *sorted({*names, *per_thread, "hipEventRecord_spt", "hipGraphLaunch_spt"})


def call(arguments: Arguments) -> int | None:
    if not (handler := HANDLERS.get(arguments.name.removesuffix(PER_THREAD))):
        raise Unimplemented
    return handler(arguments)


def status_of(name: str, error: str) -> int:
    """What the function returns for one of HIP's errors, in its own library's numbers."""
    if name.startswith(("hipblas", "rocblas")):
        return blas.status_of(name, error)
    return rtc.status_of(error) if name.startswith("hiprtc") else int(hip.hipError_t[f"hipError{error}"])


def _is_call(name: str, member: object) -> bool:
    return name.startswith("hip") and callable(member) and not isinstance(member, type)


@entry()
def hipGetProcAddress(card: Card, name: str, address: Out, version: Int, flags: int, found: IntOut) -> None:
    if version >= 600 and f"{name}R0600" in HANDLERS:
        name += "R0600"
    found.offer(name not in exported())
    if name not in exported():
        raise Refusal
    address.put(card.host.entry_point(exported().index(name)))
