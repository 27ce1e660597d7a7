"""What the core found wrong, in words."""

from dataclasses import dataclass

import numpy as np

from workbench.emulator import abi
from workbench.emulator.abi import Cause
from workbench.emulator.machine import Machine
from workbench.emulator.program import Program
from workbench.errors import WorkbenchError
from workbench.launch import Dim3, Launch

BARRIER_MISSING = "with no barrier between"
NOT_MIRRORED = "differently from lane {mirror}; on RDNA3 and 3.5, lanes 16 to 31 must repeat lanes 0 to 15"
DESCRIPTIONS = {
    Cause.GLOBAL_READ: ("out_of_bounds", "reads {bytes} {place}"),
    Cause.GLOBAL_WRITE: ("out_of_bounds", "writes {bytes} {place}"),
    Cause.READ_ONLY: ("out_of_bounds", "writes {bytes} {place} and is read-only"),
    Cause.LDS_READ: ("out_of_bounds", "reads {bytes} at LDS byte {offset}, and the workgroup has {lds_bytes}"),
    Cause.LDS_WRITE: ("out_of_bounds", "writes {bytes} at LDS byte {offset}, and the workgroup has {lds_bytes}"),
    Cause.SCRATCH_ACCESS: ("out_of_bounds", "uses {bytes} at scratch byte {offset}, and a lane has {scratch_bytes}"),
    Cause.BAD_JUMP: (
        "out_of_bounds",
        "goes to an address that holds no instruction: a bad function pointer, or a path with undefined behaviour",
    ),
    Cause.UNWRITTEN_LDS: (
        "uninitialized_lds",
        "reads LDS byte {offset}, which nothing wrote, and results depend on it",
    ),
    Cause.READ_AFTER_WRITE: (
        "lds_race",
        "reads LDS byte {offset}, which another wave wrote{other}, " + BARRIER_MISSING,
    ),
    Cause.WRITE_AFTER_READ: ("lds_race", "writes LDS byte {offset}, which another wave read, " + BARRIER_MISSING),
    Cause.WRITE_AFTER_WRITE: ("lds_race", "writes LDS byte {offset}, as did another wave{other}, " + BARRIER_MISSING),
    Cause.UNMIRRORED_A: ("wmma_not_mirrored", "holds matrix A " + NOT_MIRRORED),
    Cause.UNMIRRORED_B: ("wmma_not_mirrored", "holds matrix B " + NOT_MIRRORED),
    Cause.BUDGET: (
        "instruction_budget",
        "was still running when its workgroup passed {budget:,} instructions; if it does end, raise `budget`",
    ),
}
STOPS = {
    Cause.TRAP: "a failed assertion, a trap, or a stub that has no code for this target",
    Cause.HOST_CALL: "it calls on the runtime, which is not emulated, for printf, malloc or a grid-wide barrier; "
    "failed assertions and ggml's stubs print before they abort",
}
OWN_REGIONS = {
    abi.CODE_REGION: "the code object, with its constant tables and __device__ variables",
    abi.KERNARG_REGION: "the kernel's arguments",
    abi.DISPATCH_REGION: "the dispatch packet",
}


class UnsupportedInstruction(WorkbenchError):
    """The kernel reached an instruction that the emulator does not implement."""


class KernelTrap(WorkbenchError):
    """The kernel aborted itself, or asked for a service of the runtime."""


@dataclass(frozen=True)
class Fault:
    """The first occurrence of one kind of fault on one line.

    `kind` is out_of_bounds, uninitialized_lds, lds_race, wmma_not_mirrored or instruction_budget. `file` and `line` are
    the kernel's own, and None without line tables; `message` also names the line of an inlined function.
    """

    kind: str
    line: int | None
    message: str
    workgroup: Dim3
    wave: int
    lane: int
    file: str | None
    address: int
    instruction: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


def describe(machine: Machine) -> list[Fault]:
    """The machine's faults. Raises if it stopped at something that is none of the five kinds."""
    launch, program = machine.launch, machine.program
    faults: dict[object, Fault] = {}
    for record in machine.faults:
        cause, index = Cause(record["cause"]), program.index_of_row(record["row"])
        instruction = program.instructions[index]
        where = _where(launch, program, index)
        x, y, z = map(int, record["workgroup"])
        if cause == Cause.UNSUPPORTED:
            objection = program.decoded[index].objection or "rounding other than to nearest"
            raise UnsupportedInstruction(
                f"the emulator does not implement {objection}: `{instruction.text}` at {where} "
                f"of {launch.kernel.name} for {program.target}"
            )
        if cause in STOPS:
            if faults:  # they are the likelier cause
                break
            raise KernelTrap(
                f"{launch.kernel.name} stopped at {where} in workgroup {x, y, z} on {program.target}: {STOPS[cause]}"
            )
        kind, template = DESCRIPTIONS[cause]
        address, wave, lane, other = (int(record[name]) for name in ("address", "wave", "lane", "other_row"))
        width = program.decoded[index].width
        what = template.format(
            bytes=f"{width} byte{'s' * (width > 1)}" if width else "scalar data",
            place=_place(machine, address),
            offset=address - (address >> 31 & 1) * 2**32,
            other=f" at {_where(launch, program, program.index_of_row(other))}" if other < len(program.table) else "",
            mirror=lane - 16,
            lds_bytes=launch.total_lds_bytes,
            scratch_bytes=machine.scratch_bytes,
            budget=machine.budget,
        )
        message = f"{where}: lane {lane} of wave {wave} in workgroup {x, y, z} {what}"
        location = launch.kernel.code.locate(_nearest_with_line(launch, program, index))
        file, line = (location.kernel_file, location.kernel_line) if location else (None, None)
        fault = Fault(kind, line, message, (x, y, z), wave, lane, file, instruction.address, instruction.text)
        faults.setdefault((kind, where), fault)
    return list(faults.values())


def _nearest_with_line(launch: Launch, program: Program, index: int) -> int:
    """The instruction's address or, if the compiler gave it no line, that of the nearest one before it that has."""
    addresses = program.addresses[max(index - 32, 0) : index + 1][::-1].tolist()
    return next((address for address in addresses if launch.kernel.code.locate(address)), addresses[0])


def _where(launch: Launch, program: Program, index: int) -> str:
    location = launch.kernel.code.locate(_nearest_with_line(launch, program, index))
    return str(location or f"{program.instructions[index].mnemonic} at {program.addresses[index]:#x}")


def _place(machine: Machine, address: int) -> str:
    region = address >> abi.REGION_SHIFT
    if region == abi.NULL_REGION:
        return f"at {address:#x}, through a null pointer"
    if not abi.CODE_REGION <= region < len(machine.regions):
        return f"at {address:#x}, which is in no buffer"
    offset, size = address - abi.region_address(region), machine.regions["size"][region]
    if region in OWN_REGIONS:
        return f"at byte {offset} of {OWN_REGIONS[region]}, which has {size} bytes"
    buffer: np.ndarray = machine.launch.buffers[region - abi.FIRST_BUFFER_REGION]
    position = next(position for position, arg in enumerate(machine.launch.args, 1) if arg is buffer)
    return f"at byte {offset} of argument {position} ({buffer.dtype}{list(buffer.shape)}), which has {size} bytes"
