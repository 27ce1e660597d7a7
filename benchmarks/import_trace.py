"""Time and peak memory of `workbench import` on rocprofv3 kernel traces of up to a million rows."""

import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

ROWS = 1_000_000
TARGET_SECONDS, TARGET_MIB = 10, 1536
HEADER = (
    '"Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name","Correlation_Id",'
    '"Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count",'
    '"Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"\n'
)
# About as long as ggml's: a row takes 400 bytes.
PARAMETERS = ", ".join(["char const*"] * 4 + ["HIP_vector_type<unsigned int, 3u>", "int", "int"] * 4)
KERNELS = [
    f"void mul_mat_q<(ggml_type){type}, {width}, false>({PARAMETERS})" for type in range(20) for width in (16, 64, 128)
]
WAYS = {
    "read_results": ["-c", "import sys, workbench; workbench.read_results(sys.argv[1])"],
    "import --format csv": ["-m", "workbench", "import", "--format", "csv"],
    "import --format json": ["-m", "workbench", "import", "--format", "json"],
}


def write_trace(path: Path, rows: int) -> None:
    random, clock = Random(0), 48_439_564_708_329
    with path.open("w") as file:
        file.write(HEADER)
        for dispatch in range(rows):
            kernel, start, clock = random.randrange(len(KERNELS)), clock, clock + random.randrange(1_000, 900_000)
            file.write(
                f'"KERNEL_DISPATCH","Agent 1",1,1,548355,{dispatch},{kernel},"{KERNELS[kernel]}",{dispatch},'
                f"{start},{clock},0,0,{8 * (1 + kernel % 32)},0,128,32,8,1,{1024 * (1 + kernel)},8,1\n"
            )


def run(arguments: list[str]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak MiB of a new process, start-up included."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print(f"target: {ROWS:,} rows in {TARGET_SECONDS} s and {TARGET_MIB} MiB, growing linearly")
    with TemporaryDirectory() as folder:
        trace = Path(folder) / "kernel_trace.csv"
        for rows in (ROWS // 4, ROWS // 2, ROWS):
            write_trace(trace, rows)
            for way in WAYS if rows == ROWS else ["read_results"]:
                seconds, cpu, peak = run([*WAYS[way], str(trace)])
                print(f"{rows:>9,} rows, {way:20} {seconds:5.1f} s ({cpu:.1f} s of CPU) {peak:5.0f} MiB")


if __name__ == "__main__":
    main()
