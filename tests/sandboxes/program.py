"""What a user's program does, in any sandbox: it prints its daemon's socket if all is right."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import opkiln

x = np.float32([-2, 0.5, 3, 1])


def check(dtype):
    assert opkiln.greater_equal(x.astype(dtype), 1).tolist() == [False, False, True, True]


with ThreadPoolExecutor(3) as pool:
    list(pool.map(check, ["f4", "f4", "f4"]))
assert opkiln.run("Abs", x).tolist() == [2, 0.5, 3, 1]
for name in sys.argv[1:]:  # the user's own operators
    assert opkiln.run(name, x).tolist() == [False, False, True, False]

if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
    print(opkiln.status()["socket"])
else:
    check("f8")
    os._exit(0)
