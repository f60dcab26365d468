"""Runs the cells, and judges them by the targets."""

import statistics
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from grid import beside
from grid.cell import ALONE, LIMIT, OURS, PEERS, USUAL, WORDS, is_wanted
from grid.chart import draw
from grid.operators import DTYPES, OPERATORS
from libopkiln import BUILD
from measure import figure, print_table, verdict

SIZES = {64: "64", 1 << 16: "64 Ki", 1 << 20: "1 Mi", 1 << 24: "16 Mi"}
LARGEST = max(SIZES)
MEANS_WANTED = {1 << 16: 10, 1 << 20: 10, 1 << 24: 4}


class Place(NamedTuple):
    operator: str
    dtype: str
    n: int
    threads: int

    def __str__(self) -> str:
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"{self.operator}, {self.dtype}, {SIZES[self.n]}, {threads}"


Times = dict[str, float]


def gain(times: Times, peers: Iterable[str] = ("NumPy", "PyTorch")) -> float:
    return min(times[peer] for peer in peers if peer in times) / times[OURS]


def words_of(operator: str, dtype: str, n: int) -> str:
    return f"{operator} {dtype} {SIZES[n].replace(' ', '')}"


def measure_grid(dtypes: Iterable[str], sizes: Iterable[int]) -> dict[Place, Times]:
    grid = {}
    for operator in OPERATORS:
        for dtype in dtypes:
            for n in sizes:
                if not is_wanted(words_of(operator.__name__, dtype, n)):
                    continue
                cell = operator(dtype, n)
                cell.moved = cell.moved if n == LARGEST else ()
                for threads in (1, 2):
                    grid[Place(cell.name, dtype, n, threads)] = cell.measure(threads)
    return grid


def print_grid(grid: dict[Place, Times], threads: int) -> None:
    sizes = sorted({place.n for place in grid})
    rows = [["case", *(SIZES[n] for n in sizes), "of the limit"]]
    for operator, dtype in dict.fromkeys(place[:2] for place in grid):
        cells = [grid[Place(operator, dtype, n, threads)] for n in sizes]
        texts = [f"{figure(t[OURS])} / {gain(t):.1f} / {gain(t, PEERS):.1f}" for t in cells]
        last = cells[-1]
        rows.append(
            [
                f"{operator}, {dtype}",
                *texts,
                f"{last[LIMIT] / last[OURS]:.0%}" if LIMIT in last else "",
            ]
        )
    title = f"The grid on {'one thread' if threads == 1 else 'two threads'}"
    print_table(f"{title}: microseconds / times NumPy or PyTorch / times the fastest peer", rows)


def slower_than_a_peer(name: str, times: Times) -> Iterator[list[str]]:
    if gain(times, PEERS) < 1 / 1.1:
        peer = min((each for each in PEERS if each in times), key=times.__getitem__)
        yield [name, f"{1 / gain(times, PEERS):.2f} times {peer}'s time"]


def misses(grid: dict[Place, Times]) -> Iterator[list[str]]:
    for place, times in grid.items():
        yield from slower_than_a_peer(str(place), times)
        if LIMIT in times and times[LIMIT] / times[OURS] < 0.85:
            yield [str(place), f"{times[LIMIT] / times[OURS]:.0%} of the limit"]
        if place.threads == 1:
            continue
        speedup = times[ALONE] / times[OURS]
        is_bound_by_memory = LIMIT in times and times[LIMIT] / times[OURS] >= 0.85
        if speedup < 1 / 1.05 or (times[ALONE] > 500 and not is_bound_by_memory and speedup < 1.6):
            yield [str(place), f"{speedup:.2f} times as fast as one thread"]


def print_means(grid: dict[Place, Times]) -> None:
    rows = [["elements", "NumPy or PyTorch", "target", "their usual spellings", "the fastest peer"]]
    for n in sorted({place.n for place in grid}):
        cells = [times for place, times in grid.items() if place.n == n]
        mean = statistics.geometric_mean(map(gain, cells))
        strict = statistics.geometric_mean(gain(times, PEERS) for times in cells)
        usual = statistics.geometric_mean(gain(times, [USUAL]) for times in cells)
        wanted = MEANS_WANTED.get(n)
        rows.append(
            [
                SIZES[n],
                f"{mean:.2f}",
                verdict(str(wanted), mean >= wanted) if wanted else "",
                f"{usual:.2f}",
                f"{strict:.2f}",
            ]
        )
    print_table("The grid's geometric means, in times faster", rows)


def report_grid(quick: bool = False) -> None:
    grid = (
        measure_grid(["float16", "float32"], [64, 1 << 20])
        if quick
        else measure_grid(DTYPES, SIZES)
    )
    for threads in (1, 2):
        print_grid(grid, threads)
    print_means(grid)
    print_table("Cells of the grid that miss a target", [["cell", "is"], *misses(grid)])
    if not quick and not WORDS:
        path = BUILD / "bench/grid.svg"
        draw(path, {(p.operator, p.dtype, SIZES[p.n], p.threads): gain(t) for p, t in grid.items()})
        print(f"\nThe chart is in {path}")


def report_beside() -> None:
    rows = [["case", OURS, *PEERS, "times the fastest"]]
    for name, make in beside.cells():
        if is_wanted(name):
            cell = make()
            cell.name, cell.moved = name, ()
            times = cell.measure(1)
            texts = [figure(times[side]) if side in times else "-" for side in (OURS, *PEERS)]
            note = ": MISSED" * any(slower_than_a_peer(name, times))
            rows.append([name, *texts, f"{gain(times, PEERS):.2f}{note}"])
    print_table("Beside the grid: 1 Mi elements, one thread, in microseconds", rows)
