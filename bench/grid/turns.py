"""Times opkiln's side of a cell, a turn at a time, for a program that compares builds.

It first prints the cells' names and thread counts. It then answers each line, which names a cell
and a thread count, with the microseconds of one turn and a checksum of the cell's result.
"""

import functools
import json
import sys
import zlib

import opkiln
from grid import beside, operators
from grid.cell import OURS, Cell, Rival, is_wanted
from grid.report import SIZES, words_of


def makers() -> dict[str, tuple[str, beside.Maker, list[int]]]:
    """Each cell's group, its maker and its thread counts, by its name."""
    cells: dict[str, tuple[str, beside.Maker, list[int]]] = {}
    for operator in operators.OPERATORS:
        for dtype in operators.DTYPES:
            for n, size in SIZES.items():
                make = functools.partial(operator, dtype, n)
                cells[words_of(operator.__name__, dtype, n)] = f"the grid at {size}", make, [1, 2]
    cells |= {name: ("beside the grid", make, [1]) for name, make in beside.cells()}
    return {name: cell for name, cell in cells.items() if is_wanted(name)}


def main() -> None:
    cells = makers()

    @functools.lru_cache(maxsize=1)
    def prepared(name: str) -> tuple[Cell, Rival, int]:
        operators.reseed()
        cell = cells[name][1]()
        ours = next(rival for rival in cell.rivals if rival.name == OURS)
        return cell, ours, zlib.crc32(cell.answer_of(ours))

    print(json.dumps([[name, each[0], each[2]] for name, each in cells.items()]), flush=True)
    for name, threads in map(json.loads, sys.stdin):
        opkiln.set_num_threads(threads)
        cell, ours, checksum = prepared(name)
        print(json.dumps([cell.take_turn(ours, threads), checksum]), flush=True)


if __name__ == "__main__":
    main()
