"""The tables of large calls."""

from collections.abc import Iterable

from gpu import findings as targets
from gpu.cases import N_ELEMS, Case, grid_cases, job_cases, reduction_cases, row_cases
from gpu.findings import OF_A_COPY, Findings, Target
from gpu.sides import COMPILED, COPY, CUPY, EAGER, measure
from grid.cell import OURS
from grid.operators import OPERATORS, scatter, select
from measure import figure, stream_table

SEQUENCE_GOALS = {COPY: targets.SEQUENCES, EAGER: targets.SEQUENCES_OVER_EAGER}


def report(title: str, cases: Iterable[Case], findings: Findings, goals: dict[str, Target]) -> None:
    """`goals` has a target for opkiln's speed beside some of the sides."""
    sides = [OURS, EAGER, COMPILED, CUPY, *[COPY] * (COPY in goals)]

    def row(case: Case) -> list[str]:
        us = measure(case, findings)
        cells = [case.name, *(figure(us[side]) if side in us else "-" for side in sides)]
        for side, target in goals.items():
            scale = 100 if target.unit == OF_A_COPY else 1
            gain = scale * us[side] / us[OURS] if side in us and OURS in us else None
            cells.append(findings.judge(target, case.name, gain))
        return cells

    heading = [*sides, *(target.unit.strip() for target in goals.values())]
    columns = [("case", 30), *((text, 7) for text in heading)]
    copy = "; the copy moves as many bytes" * (COPY in goals)
    stream_table(f"{title}: {N_ELEMS:,} elements, in microseconds{copy}", columns, map(row, cases))


def report_grid(findings: Findings) -> None:
    others = [make for make in OPERATORS if make not in (scatter, select)]
    report("Element-wise operators", grid_cases(others), findings, {COPY: targets.ELEMENTWISE})
    report("Scatter and select", grid_cases([scatter, select]), findings, SEQUENCE_GOALS)


def report_rows(findings: Findings) -> None:
    report("Scatter and select of whole rows", row_cases(), findings, SEQUENCE_GOALS)


def report_reductions(findings: Findings) -> None:
    report("Reductions", reduction_cases(), findings, {COPY: targets.REDUCTIONS})


def report_jobs(findings: Findings) -> None:
    report("Whole jobs", job_cases(), findings, {COMPILED: targets.JOBS_OVER_COMPILED})
