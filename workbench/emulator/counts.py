"""A launch's totals."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Counts:
    """Sums over every wave of the grid; a sampled run's are scaled up to it. Instructions are counted per wave."""

    instructions: int
    waves: int
    valu_cycles: int  # of the vector and matrix pipes, which do not overlap
    matrix_cycles: int
    transcendental_cycles: int
    salu_instructions: int
    barriers: int

    lds_instructions: int
    lds_cycles: int
    lds_conflict_cycles: int  # the part of lds_cycles beyond one for each phase
    lds_misaligned: int  # accesses with an address that is no multiple of their width

    vmem_instructions: int
    vmem_dwords: int  # registers moved per lane, scratch included
    global_load_bytes: int  # as the lanes asked
    global_store_bytes: int
    line_bytes: int  # of the 128-byte lines that each instruction touched
    used_bytes: int  # the part of line_bytes that some lane asked for
    workgroup_footprint_bytes: int  # of the distinct lines that each workgroup touched
    buffer_footprint_bytes: tuple[int, ...]  # the same for each of launch.buffers
    scratch_traffic_bytes: int

    memory_waits: int  # dependent round trips: waits for a load that was issued after the previous such wait
    first_touch_waits: int  # those for a line that was new to the workgroup
    memory_wait_cover_cycles: int  # vector cycles between those loads and their waits, at most 2000 each
    lds_waits: int
    scalar_waits: int
