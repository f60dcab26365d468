"""What each client of the soak does, and the board on which all note their changes."""

import itertools
import multiprocessing
import os
import random
import time
import warnings
from collections import Counter

import numpy as np

from libopkiln import SERVED, Client, OpkilnError
from numpy_steps import NumpySteps
from programs import check_random_program
from records import record
from service import as_import

N_CLIENTS, N_NAMES, N_PROGRAMS = 32, 64, 120
X = np.arange(5)
FAULTS = ("Unavailable", "CompileFailed")  # what a killed daemon or worker may cost a call


def is_removal(version):
    return version % 4 == 0


class Board:
    """Operator n is changed by one client. Its version v adds v to its input, or removes it."""

    def __init__(self):
        self.sent = multiprocessing.RawArray("q", N_NAMES)
        self.acknowledged = multiprocessing.RawArray("q", N_NAMES)
        self.is_over = multiprocessing.Event()
        self.tallies = multiprocessing.SimpleQueue()

    def check(self, client, n, flags=0):
        """The answer must be of a version that held at some moment of the call."""
        oldest = self.acknowledged[n]
        try:
            answer = client.run(f"Soak{n}", X, flags=flags) - X
        except OpkilnError as error:
            if not str(error).startswith("UnknownOperator"):
                raise
            answer = None
        possible = range(oldest, self.sent[n] + 1)
        if answer is None:
            assert any(map(is_removal, possible)), f"Soak{n} is lost; it was in {possible}"
        else:
            assert (answer == answer[0]).all()
            assert int(answer[0]) in possible, f"Soak{n} ran as {answer[0]}, not in {possible}"

    def change(self, client, n):
        """A change that was cut off may have been made, and is sent again by the next call."""
        is_repeat = self.sent[n] > self.acknowledged[n]
        version = self.sent[n] = self.acknowledged[n] + 1
        if not is_removal(version):
            body = {"op_pattern": "broadcast", "dynamic_shape": True, "compute": f"x + {version}"}
            client.call("ImportOps", **as_import(record(f"Soak{n}", "int64 int64", **body)))
        else:
            try:
                client.call("RemoveOps", ops=[f"Soak{n}"])
            except OpkilnError as error:
                if not (is_repeat and str(error).startswith("UnknownOperator")):
                    raise
        self.acknowledged[n] = version


def work(board, number, runtime_folder, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    os.environ["XDG_RUNTIME_DIR"] = str(runtime_folder)
    warnings.simplefilter("ignore")  # NumPy warns of edge values
    chance, tally = random.Random(number), Counter()
    seeds = itertools.cycle(chance.sample(range(N_PROGRAMS), N_PROGRAMS))
    with Client(b"", flags=0) as client:
        steps = {
            "programs": lambda: check_random_program(client, NumpySteps, next(seeds)),
            "operators": lambda: board.check(
                client, chance.randrange(N_NAMES), chance.choice([0, 0, 0, SERVED])
            ),
            "changes": lambda: board.change(client, chance.randrange(number, N_NAMES, N_CLIENTS)),
        }
        while not board.is_over.is_set():
            (kind,) = chance.choices(list(steps), weights=[6, 12, 1])
            try:
                steps[kind]()
                tally[kind] += 1
            except OpkilnError as error:
                if not str(error).startswith(FAULTS):
                    raise
                tally[str(error).partition(":")[0]] += 1
            time.sleep(chance.uniform(0, 0.01))
    board.tallies.put(tally)
