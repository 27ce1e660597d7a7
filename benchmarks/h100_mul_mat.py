"""Our matrix products beside ggml's CUDA back end and cuBLAS, on one NVIDIA GPU, in one run, with cold weights.

Every kernel that takes a case runs it with its defaults, is checked, and is then timed. The fastest stands for us.
"""

import argparse
import itertools
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from h100_ggml import Ggml
from threadpoolctl import threadpool_limits

from workbench import catalog, formats, registry, runtime
from workbench.catalog import Operation, Point
from workbench.devices import Device
from workbench.errors import WorkbenchError, choose
from workbench.ops import MulMat, Problem, model_products
from workbench.progress import track

BATCHES = (1, 2, 3, 4, 5, 8, 16, 32, 64, 512)
TYPE_GROUPS = {"floats": formats.FLOATS, "quantized": formats.STANDARD}
GGML_NMSE = 5e-4
# An H100's ceilings, measured: a kernel that only reads, and cuBLAS on bf16 at 8192 cubed. TF32 has half that rate.
READ_GBPS, MATRIX_TFLOPS = 3193, 793
# Types, batch sizes, and the geometric mean speed-up over ggml to reach.
TARGETS = {
    "quantized, n=1": (formats.STANDARD, (1,), 1.5),
    "quantized, n=2 to 8": (formats.STANDARD, (2, 3, 4, 5, 8), 1.9),
    "quantized, n=16 to 64": (formats.STANDARD, (16, 32, 64), 2.8),
    "quantized, n=512": (formats.STANDARD, (512,), 2.1),
    "q4_K, q5_K and q8_0, n=4 to 16": (("q4_K", "q5_K", "q8_0"), (4, 5, 8, 16), 1.4),
    "f16 and bf16, n=2 to 16": (("f16", "bf16"), (2, 3, 4, 5, 8, 16), 1.15),
    "f16 and bf16, n=512": (("f16", "bf16"), (512,), 0.95),
}
LEAST_SPEEDUP = 1.0
MOST_TIME_AT_N1 = 1.05
VOCABULARY_ROWS = 100_000


def parse_arguments() -> argparse.Namespace:
    def words(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--types", type=words, default=list(TYPE_GROUPS), help="ggml's names, floats or quantized")
    add("-n", type=lambda text: list(map(int, words(text))), default=BATCHES)
    add("-m", type=int, default=4096)
    add("-k", type=int, default=14336)
    add("--models", type=words, help="presets, whose layers' shapes take the place of -m and -k")
    add("--kernels", type=words, help="names or .py files; KERNEL@LOW-HIGH limits one to those n")
    add("--set", action="append", default=[], metavar="[KERNEL.]NAME=V,..", help="try every combination of these")
    add("--space", action="store_true", help="try each kernel's usual space")
    add("--ggml", type=Path, default=os.environ.get("GGML_CUDA_LIBRARIES"), help="the folder of ggml's libraries")
    add("--peers", type=Path, help="while tuning: take ggml's and cuBLAS's times from an earlier run's CSV")
    add("--seconds", type=float, default=np.inf, help="start nothing after this long, and report what there is")
    add("--csv", type=Path, help="a row for every point")
    return parser.parse_args()


def problems_of(options: argparse.Namespace) -> list[Problem]:
    spellings = {name: (name,) for name in formats.FLOATS + formats.STANDARD} | TYPE_GROUPS
    types = [name for word in options.types for name in choose("type", word, spellings)]
    layers = [product.problem for model in options.models or () for product in model_products(model)]
    # The vocabulary's matrix only ever meets a few tokens, and the experts' router is not quantized.
    shapes = dict.fromkeys(each for each in layers if each.type != "f32" and each.m < VOCABULARY_ROWS)
    shapes = shapes or {MulMat("f16", options.m, 1, options.k): None}
    return [replace(shape, type=name, n=n) for name in types for shape in shapes for n in options.n]


def points_for(problem: Problem, device: Device, options: argparse.Namespace) -> Iterator[Point]:
    usual = [name for name, kernel in catalog.builtin_kernels().items() if kernel.op is type(problem)]
    for name, _, batches in (each.partition("@") for each in options.kernels or usual):
        kernel = load_kernel(name)
        low, high = map(int, batches.split("-")) if batches else (1, problem.n)
        if kernel.op is not type(problem) or problem.type not in kernel.types or not low <= problem.n <= high:
            continue
        chosen = {}
        for setting, _, values in (each.partition("=") for each in options.set):
            owner, _, parameter = setting.rpartition(".")
            if owner in ("", kernel.name):
                chosen[parameter] = values.split(",")
        spaces = kernel.space(problem, device) if options.space and kernel.space else {}
        found = {}
        for axes in [{}, *([spaces] if isinstance(spaces, dict) else spaces)]:
            axes = {**axes, **chosen}
            for values in itertools.product(*axes.values()):
                point = kernel.point(problem, device, dict(zip(axes, values, strict=True)))
                found[tuple(point.settings.items())] = point
        yield from (point for point in found.values() if not point.objection())


load_kernel = cache(registry.get)
References = dict[tuple[Problem, str | None], np.ndarray]  # by how the activations are rounded


def nmse(output: np.ndarray, reference: np.ndarray) -> float:
    error = (output - reference).ravel()
    return float(error @ error / np.vdot(reference, reference))


def compile_point(point: Point, deadline: float) -> Operation | WorkbenchError:
    if time.monotonic() > deadline:
        return WorkbenchError("out of time")
    try:
        return point.prepare()
    except WorkbenchError as error:
        return error


@dataclass
class Bench:
    session: runtime.Session
    ggml: Ggml | None
    earlier: pd.DataFrame | None

    def __post_init__(self) -> None:
        self._cublas_us = cache(lambda problem: runtime.blas_time_us(self.session, problem) or np.nan)

    def peers(self, problem: Problem, reference: np.ndarray) -> dict[str, float]:
        if self.earlier is not None:
            rows = self.earlier.query(
                "type == @problem.type and m == @problem.m and n == @problem.n and k == @problem.k"
            )
            return rows[["ggml_us", "cublas_us"]].median().to_dict()
        times = {"cublas_us": np.nan, "ggml_us": np.nan}
        if isinstance(problem, MulMat):
            times["cublas_us"] = self._cublas_us(
                problem if problem.type in formats.FLOATS else replace(problem, type="f16")
            )
        if self.ggml:
            times["ggml_us"], output = self.ggml.time(problem)
            times["ggml_nmse"] = nmse(output, reference)
        return times

    def ours(self, point: Point, operation: Operation | WorkbenchError, references: References) -> dict[str, object]:
        settings = " ".join(f"{name}={value}" for name, value in point.settings.items())
        row = {"kernel": point.declaration.name, "settings": settings}
        if isinstance(operation, WorkbenchError):
            return row | {"status": "compile_error", "reason": getattr(operation, "summary", str(operation))}
        code = operation.launches[-1].kernel
        row |= {"vgprs": code.vgprs, "scratch_bytes": code.scratch_bytes, "compiler": code.compiler}
        try:
            self.session.run(operation.launches)
            row["nmse"] = nmse(operation.output, references[point.problem, None])
            error = nmse(operation.output, references[point.problem, point.precision.activations])
            row["nmse_on_rounded_activations"] = error
            if not error <= point.precision.tolerance:
                return row | {"status": "wrong", "reason": f"NMSE {error:.2g}"}
            return row | {"status": "ok"} | self.session.time(operation.launches, operation.weights).columns()
        except runtime.GpuFault as fault:
            return row | {"status": "fault", "reason": str(fault)}


def measure(options: argparse.Namespace) -> Iterator[dict[str, object]]:
    start = time.monotonic()
    problems = problems_of(options)
    with runtime.Session() as session:
        device = session.gpu.device
        points = {problem: list(points_for(problem, device, options)) for problem in problems}
        wanted = list(
            {(p, point.precision.activations) for p in problems for point in points[p]} | {(p, None) for p in problems}
        )
        wanted.sort(key=lambda pair: problems.index(pair[0]))
        # The host is quiet again before anything is timed, since ggml's times come from its clock.
        with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
            compile_deadline = start + 0.7 * options.seconds
            jobs = {point: pool.submit(compile_point, point, compile_deadline) for p in problems for point in points[p]}
            references = dict(zip(wanted, pool.map(lambda pair: pair[0].reference(pair[1]), wanted), strict=True))
            operations = {point: job.result() for point, job in track(jobs.items(), "compiling", len(jobs))}
        print(f"{len(jobs)} points prepared in {time.monotonic() - start:.1f} s for {device}, {session.gpu.driver}")

        earlier = pd.read_csv(options.peers) if options.peers else None
        ggml = Ggml(options.ggml, device.l2_mib * 2**20) if options.ggml and earlier is None else None
        bench = Bench(session, ggml, earlier)
        for problem in track(problems, "measuring", len(problems)):
            case = {"type": problem.type, "m": problem.m, "n": problem.n, "k": problem.k, "op": problem.op}
            case |= {"floor_us": floor_us(problem)}
            case |= bench.peers(problem, references[problem, None])
            if not points[problem]:
                yield case | {"status": "invalid", "reason": "no kernel takes this case"}
            for point in points[problem]:
                yield case | bench.ours(point, operations.pop(point), references)
                if time.monotonic() - start > options.seconds:
                    print(f"out of time at {problem}")
                    return
        print(f"done in {time.monotonic() - start:.1f} s")


def floor_us(problem: Problem) -> float:
    rate = MATRIX_TFLOPS / (2 if problem.type == "f32" else 1)
    return max(problem.weight_bytes / READ_GBPS / 1e3, problem.flops / rate / 1e6)


def report(rows: pd.DataFrame) -> None:
    failed = rows[rows.kernel.notna() & (rows.status != "ok")]
    for (kernel, status, reason), group in list(failed.groupby(["kernel", "status", "reason"]))[:10]:
        print(f"{len(group)} {status}, as in {kernel} {group.type.iloc[0]} n={group.n.iloc[0]}: {reason[:200]}")
    if (wrong := rows[rows.ggml_nmse.fillna(0) > GGML_NMSE]).size:
        print(f"ggml is past its own NMSE limit in {', '.join(wrong.type.unique())}")

    best = rows.sort_values("time_us").drop_duplicates(["op", "type", "m", "n", "k"]).sort_index()
    best["speedup"] = best.ggml_us / best.time_us
    best["over_cublas"] = best.cublas_us / best.time_us
    best["share_of_ceiling"] = best.floor_us / best.time_us
    if len(best) <= 40:
        columns = ["type", "n", "kernel", "time_us", "ggml_us", "cublas_us", "speedup", "share_of_ceiling", "settings"]
        print(best[columns].to_csv(index=False, sep=" ", float_format="%.2f"))
    else:
        for column in ("time_us", "speedup"):
            grid = best.pivot_table(column, ["type", "op", "m", "k"], "n", sort=False)
            print(f"\n{column}\n{grid.to_string(float_format='%.2f' if column == 'speedup' else '%.1f', na_rep='-')}")

    best = best.dropna(subset="speedup")
    print()
    for name, (types, batches, target) in TARGETS.items():
        if len(cases := best[best.type.isin(types) & best.n.isin(batches)]):
            mean = np.exp(np.log(cases.speedup).mean())
            print(f"{name}: {mean:.2f} times ggml's speed (target {target}), {len(cases)} cases")
    bounded = best[best.type.isin(formats.STANDARD) | (best.n <= 64)]
    if len(bounded):
        worst = bounded.nsmallest(1, "speedup").iloc[0]
        case = f"{worst.type} m={worst.m} n={worst.n} k={worst.k}"
        below = (bounded.speedup < LEAST_SPEEDUP).sum()
        print(f"worst case: {worst.speedup:.2f}, {case} (target {LEAST_SPEEDUP}; {below} below it)")
    single = rows[(rows.n == 1) & rows.kernel.isin(["mmvf", "mmvq"])].dropna(subset=["time_us", "ggml_us"])
    for kernel, cases in single.groupby("kernel"):
        ratios = (cases.time_us / cases.ggml_us).groupby([cases.type, cases.m, cases.k]).min()
        print(
            f"{kernel} at n=1: at most {ratios.max():.2f} of ggml's time, {ratios.idxmax()} (target {MOST_TIME_AT_N1})"
        )


def main() -> None:
    options = parse_arguments()
    rows: list[dict[str, object]] = []
    try:
        rows.extend(measure(options))
    except WorkbenchError as error:
        sys.exit(str(error))
    finally:
        if rows:
            columns = ["type", "m", "n", "k", "kernel", "settings", "status", "reason", "time_us", "ggml_nmse"]
            table = pd.concat([pd.DataFrame(columns=columns), pd.DataFrame(rows)]).infer_objects()
            if options.csv:
                table.to_csv(options.csv, index=False, float_format="%.5g")
            report(table)
    if not options.ggml and not options.peers:
        print("ggml was not timed: pass --ggml FOLDER (docs/speed.md)")


if __name__ == "__main__":
    main()
