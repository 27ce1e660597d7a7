"""How often a kernel timed against itself is called different, and what timing a point costs. Needs a GPU."""

import time

import numpy as np

import workbench as wb
from workbench import runtime

# Kernel, type and n, at Llama 3 8B's down projection.
CASES = [("mmvq", "q4_K", 1), ("mmvf", "f16", 4)]
TRIALS = 20
TARGET = 1 / 20
COST_TARGET_S = 0.1


def main() -> None:
    if not runtime.gpus():
        raise SystemExit("this benchmark needs a GPU")
    with runtime.Session() as session:
        print(f"{session.gpu.device}, {session.gpu.driver}")
        for name, type, n in CASES:
            kernel = wb.kernel(name)
            point = kernel.point(kernel.problem(type, n=n), session.gpu.device)
            duels, costs = [], []
            for _ in range(TRIALS):
                one, other = (runtime.Work(each.launches, each.weights) for each in (point.prepare(), point.prepare()))
                duels.append(session.duel(one, other))
                start = time.perf_counter()
                session.run(one.steps)
                session.time(one.steps, one.weights)
                costs.append(time.perf_counter() - start)
            different = sum(duel.verdict != "tied" for duel in duels)
            print(
                f"{name} {type} n={n}, {duels[0].incumbent.time_us:.1f} us: called different in {different} "
                f"of {TRIALS} trials (target {TARGET * TRIALS:.0f}); largest apparent change "
                f"{max(abs(duel.speedup - 1) for duel in duels):.2%}; "
                f"{np.median(costs):.3f} s to run and time it (target {COST_TARGET_S})",
                flush=True,
            )


if __name__ == "__main__":
    main()
