"""Time every public method on each engine, and name whatever grows faster than its job.

python benchmarks/sweep.py [--method NAME ...] [--engine NAME ...] [--dimension NAME ...] [--cpu]

Each call runs at a usual size, and with ten times the rows, the columns, the levels and the
observations, one at a time. It uses all rows. sweep_cases.py has the sizes and the calls. A short
call is timed three times. A result's plot, page and file are timed once on each engine.
"""

import _thread
import argparse
import ctypes
import gc
import re
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sweep_cases import CASES, MODELS, USES, Setting, Size
from workloads import print_table

from explainers import Result

USUAL = "usual"
#: A growth is named if it passes the job's by this factor, and by this many seconds.
SLACK, NOISE = 1.5, 0.02
#: The model's own cost for a row is part of the job on these engines, which must call it.
CALLS_MODEL = ("encoded", "black_box")


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    was_stopped: bool


def peak_megabytes(reset=False):
    """Return the process's peak size since the last reset, which only Linux can tell."""
    if sys.platform != "linux":
        return 0.0
    if reset:
        # Memory that the allocator kept from an earlier call would hide the next one's.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def timed(call, clock, repeats):
    """Return the least time and the answer. Only a short call is repeated."""
    times = []
    while len(times) < repeats and sum(times) < 0.1:
        start = clock()
        answer = call()
        times.append(clock() - start)
    return min(times), answer


@contextmanager
def stopped_after(seconds):
    """Press Ctrl-C on a block that runs too long. The event that is yielded says if it did."""
    late = threading.Event()
    timer = threading.Timer(seconds, lambda: (late.set(), _thread.interrupt_main()))
    timer.start()
    try:
        yield late
    except KeyboardInterrupt:
        if not late.is_set():
            raise
    finally:
        timer.cancel()


class Sweep:
    """The costs so far, by method, engine and dimension."""

    def __init__(self, methods, clock, factor, limit):
        self.methods, self.clock, self.factor, self.limit = methods, clock, factor, limit
        self.calls, self.uses, self.cells = {}, defaultdict(list), defaultdict(list)
        self.model, self.failures = {}, []

    def run(self, engine, dimension, size, folder):
        setting = Setting(engine, size, folder)
        # One pass of the garbage collector over all modules and models would outlast a small call.
        gc.collect()
        gc.freeze()
        rows = setting.X.sample(5000, replace=True, random_state=0)
        self.model[engine, dimension], _ = timed(lambda: setting.model.predict(rows), self.clock, 3)
        for method in self.methods:
            if dimension == USUAL or getattr(CASES[method], dimension) is not None:
                try:
                    self._measure(setting, method, dimension)
                except Exception as error:  # One failure must not cost the whole run.
                    self.failures.append(f"{method}, {engine}, {dimension}: {error!r}")
        gc.unfreeze()

    def _measure(self, setting, method, dimension):
        case = CASES[method]
        if case.needs:
            getattr(setting, case.needs)
        before, start = peak_megabytes(reset=True), self.clock()
        with stopped_after(self.limit) as late:
            seconds, answer = timed(partial(case.call, setting), self.clock, 1 if case.once else 3)
        if late.is_set():
            seconds, answer = self.clock() - start, None
        cost = Cost(seconds, peak_megabytes() - before, late.is_set())
        self.calls[method, setting.engine, dimension] = cost
        if isinstance(answer, Result) and not case.once:
            for name, use in USES.items():
                seconds, _ = timed(partial(use, answer, setting.folder), self.clock, 1)
                self.uses[method, name, dimension].append(seconds)
            self.cells[method, dimension].append(1 + sum(t.size for t in answer.tables().values()))

    def growths(self, method, dimension):
        """Yield each engine, its usual and its large time, and how much the job grew."""
        for engine in MODELS:
            usual, large = (self.calls.get((method, engine, at)) for at in (USUAL, dimension))
            if usual and large:
                job = self.factor ** getattr(CASES[method], dimension)
                if engine in CALLS_MODEL and dimension in ("columns", "levels"):
                    job *= max(1, self.model[engine, dimension] / self.model[engine, USUAL])
                yield engine, usual.seconds, large.seconds, job

    def use(self, method, name, dimension):
        """Return the median over the engines, whose results have the same form."""
        return statistics.median(self.uses.get((method, name, dimension)) or [0.0])

    def excesses(self, dimensions):
        """Yield a line for each growth beyond that of the job."""
        for method in self.methods:
            for dimension in dimensions:
                growths = list(self.growths(method, dimension))
                if (method, dimension) in self.cells and (method, USUAL) in self.cells:
                    job = max(
                        1, max(self.cells[method, dimension]) / min(self.cells[method, USUAL])
                    )
                    for name in USES:
                        times = (self.use(method, name, at) for at in (USUAL, dimension))
                        growths.append((f"`{name}`", *times, job))
                for what, usual, large, job in growths:
                    if large > SLACK * job * usual + NOISE:
                        yield (
                            f"{method}, {what}, {dimension}: {large / usual:.1f}x, from "
                            f"{milliseconds(usual)} to {milliseconds(large)} ms; the job {job:.0f}x"
                        )

    def stopped(self):
        return [key for key, cost in self.calls.items() if cost.was_stopped]


def milliseconds(seconds):
    return f"{seconds * 1000:,.{int(seconds < 0.00995)}f}"


def call_row(sweep, method, engines, dimensions):
    row = {"method": method}
    for engine in engines:
        cost = sweep.calls.get((method, engine, USUAL))
        row[f"{engine}, ms"] = milliseconds(cost.seconds) if cost else "failed"
    for dimension in dimensions:
        worst = max(
            (large / usual for _, usual, large, _ in sweep.growths(method, dimension)), default=0
        )
        mark = "²" * (getattr(CASES[method], dimension) == 2)
        over = "over " * any(key[::2] == (method, dimension) for key in sweep.stopped())
        row[dimension] = f"{over}{worst:.{int(worst < 9.95)}f}x{mark}" if worst else ""
    peaks = [cost.megabytes for (name, *_), cost in sweep.calls.items() if name == method]
    return row | {"MB": f"{max([0, *peaks]):.0f}"}


def use_row(sweep, method, dimensions):
    row = {"ms, usual / largest": method}
    for name in USES:
        times = [sweep.use(method, name, at) for at in (USUAL, *dimensions)]
        row[f"`{name}`"] = f"{times[0] * 1000:,.0f} / {max(times) * 1000:,.0f}"
    return row


def print_sweep(sweep, engines, dimensions):
    print(
        "The usual time on each engine; the worst growth on any engine, with ² where the job grows "
        "with the square; and the most that the process grew."
    )
    print_table([call_row(sweep, method, engines, dimensions) for method in sweep.methods])
    if used := [method for method in sweep.methods if (method, USUAL) in sweep.cells]:
        print_table([use_row(sweep, method, dimensions) for method in used])
    for title, lines in (
        (f"Over {SLACK} times the job's growth", list(sweep.excesses(dimensions))),
        (f"Stopped after {sweep.limit:g} s", list(map(", ".join, sweep.stopped()))),
        ("Failed", sweep.failures),
    ):
        print(f"\n{title}:" + ("".join(f"\n- {line}" for line in lines) or " none."))


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, known in (("method", CASES), ("engine", MODELS), ("dimension", Size._fields)):
        parser.add_argument(f"--{name}", nargs="*", choices=list(known), default=list(known))
    parser.add_argument("--factor", type=int, default=10, help="how much each dimension grows")
    parser.add_argument("--limit", type=float, default=12, help="seconds until a call is stopped")
    parser.add_argument("--cpu", action="store_true", help="read the CPU clock, on a busy machine")
    parser.add_argument("--each", action="store_true", help="also list every time")
    return parser.parse_args()


def main(folder):
    given = arguments()
    methods = [method for method in CASES if method in given.method]
    new_sweep = partial(Sweep, methods, time.process_time if given.cpu else time.perf_counter)
    sweep, usual = new_sweep(given.factor, given.limit), Size()
    sizes = {USUAL: usual} | {
        name: usual._replace(**{name: given.factor * getattr(usual, name)})
        for name in given.dimension
    }
    for engine in given.engine:
        if engine not in CALLS_MODEL:
            # Only a large job starts the tree kernels, which then serve the small ones too.
            setting = Setting(engine, usual._replace(observations=1000), folder)
            setting.explainer.predict_parts(setting.observations)
            # Sampled Shapley values and wide tables have kernels of their own.
            wide = Setting(engine, usual._replace(columns=given.factor * usual.columns), folder)
            for method in ("shap", "accumulated"):
                CASES[method].call(wide)
        # This round only loads libraries and the other kernels.
        new_sweep(1, 600).run(engine, USUAL, usual._replace(rows=100), folder)
        for dimension, size in sizes.items():
            sweep.run(engine, dimension, size, folder)
    print_sweep(sweep, given.engine, given.dimension)
    for key, cost in sorted(sweep.calls.items()) if given.each else ():
        print(*key, f"{milliseconds(cost.seconds)} ms", f"{cost.megabytes:.0f} MB", sep=", ")
    return bool(sweep.failures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(main(Path(name)))
