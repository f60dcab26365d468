"""The targets, which are for an H100, and what the sections find."""

from dataclasses import dataclass, field
from typing import NamedTuple

from measure import figure, print_table, verdict


class Target(NamedTuple):
    subject: str
    bound: float
    unit: str
    is_ceiling: bool = False

    def is_met(self, value: float) -> bool:
        return value < self.bound if self.is_ceiling else value >= self.bound


OF_A_COPY = "% of a copy's bandwidth"
ELEMENTWISE = Target("element-wise kernels", 85, OF_A_COPY)
REDUCTIONS = Target("reductions", 85, OF_A_COPY)
SEQUENCES = Target("scatter and select", 70, OF_A_COPY)
SEQUENCES_OVER_EAGER = Target("scatter and select", 3, " times PyTorch")
JOBS_OVER_COMPILED = Target("whole jobs", 1, " times torch.compile")
LAUNCH = Target("a launch from Python", 8, " us", is_ceiling=True)
FIRST_CALL = Target("a first call", 150, " ms", is_ceiling=True)
SECOND_PROCESS = Target("a first call in a second process", 10, " ms", is_ceiling=True)


@dataclass
class Findings:
    values: dict[Target, dict[str, float | None]] = field(default_factory=dict)
    faults: list[list[str]] = field(default_factory=list)  # which fail the run
    notes: list[list[str]] = field(default_factory=list)

    def judge(self, target: Target, case: str, value: float | None) -> str:
        """Returns the value, as a table shows it. A case with none does not meet its target."""
        self.values.setdefault(target, {})[case] = value
        if value is None:
            return "-"
        return figure(value) + ("" if target.is_met(value) else " MISSED")

    def print(self) -> None:
        rows = [["target", "cases that meet it", "the worst case"]]
        for target, cases in self.values.items():
            values = {case: value for case, value in cases.items() if value is not None}
            worst = sorted(values, key=values.__getitem__, reverse=target.is_ceiling)[:1]
            n_met = sum(map(target.is_met, values.values()))
            relation = "under" if target.is_ceiling else "at"
            wanted = f"{target.subject} {relation} {target.bound}{target.unit}"
            rows.append(
                [
                    verdict(wanted, n_met == len(cases)),
                    f"{n_met} of {len(cases)}",
                    "".join(f"{figure(values[case])}, {case}" for case in worst),
                ]
            )
        if self.notes:
            print_table("Left out", [["case", "side", "why"], *self.notes])
        print_table("The targets", rows)
        if self.faults:
            print_table("FAULTS", [["case", "side", "what"], *self.faults])
