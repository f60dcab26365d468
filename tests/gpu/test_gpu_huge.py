"""Each sink on more elements than 32 bits count, signed and unsigned.

PyTorch checks the answers a piece at a time, since some of its own kernels stop at 2^31.
"""

import fcntl

import pytest
import torch
from operands import packed

import opkiln
from gpu_device import DEVICE, IS_REHEARSAL
from skips import not_checked

ROW = 4099
PIECE = 1 << (16 if IS_REHEARSAL else 26)
# So far past the power of two that the 15/16 of them which a mask picks are past it too.
SIZES = {f"2^{bits}": (PIECE << bits - 26) * 9 // 8 // ROW * ROW for bits in (31, 32)}


@pytest.fixture(params=SIZES)
def x(request, device, tmp_path_factory):
    """Random bytes below 255. Only one test at a time has so much memory."""
    n = SIZES[request.param]
    if not IS_REHEARSAL and torch.cuda.mem_get_info()[1] < 6 * n:
        pytest.skip(not_checked(f"the GPU has less than {6 * n >> 30} GiB"))
    with (tmp_path_factory.getbasetemp().parent / "gpu_huge.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        torch.manual_seed(0)
        x = torch.empty(n, dtype=torch.uint8, device=DEVICE)
        for piece in x.split(PIECE):
            piece.random_(0, 255)
        yield x
        x.set_()
        torch.cuda.empty_cache()


def assert_pieces(got, expected):
    """`expected` gives the result's pieces in order."""
    at = 0
    for piece in expected:
        assert torch.equal(got[at : at + len(piece)], piece), f"from element {at}"
        at += len(piece)
    assert at == len(got)


def test_store(x):
    assert_pieces(opkiln.compile("x * 3 + 1")(x), (each * 3 + 1 for each in x.split(PIECE)))


def test_store_of_a_transposed_input(x):
    rows, out = x.view(-1, ROW), torch.zeros_like(x).view(ROW, -1)
    opkiln.compile("x + 1")(rows.T, out=out)
    assert_pieces(out.T, (each + 1 for each in rows.split(PIECE // ROW)))


def test_pack_and_unpack(x):
    bits = opkiln.compile("packbits(x > 127)")(x)
    assert_pieces(bits, (packed(each > 127) for each in x.split(PIECE)))
    assert_pieces(opkiln.unpackbits(bits, len(x)), (each > 127 for each in x.split(PIECE)))


def test_scatter(x):
    def expected():
        at = 0
        for each in x.split(PIECE):
            mask = each >= 16
            yield each.masked_scatter(mask, x[at : at + PIECE])
            at += int(mask.sum())

    assert_pieces(opkiln.compile("masked_scatter(x, x >= 16, source)")(x, x), expected())


def test_select(x):
    got = opkiln.compile("masked_select(x, x >= 16)")(x)
    assert_pieces(got, (each[each >= 16] for each in x.split(PIECE)))


def test_nonzero(x):
    expected = ((each == 0).nonzero() + i * PIECE for i, each in enumerate(x.split(PIECE)))
    assert_pieces(opkiln.compile("nonzero(x == 0)")(x), expected)


def test_count(x):
    expected = sum(int((each >= 16).sum()) for each in x.split(PIECE))
    assert int(opkiln.compile("count(x >= 16)")(x)) == expected


def test_folds(x):
    x[-5] = 255
    total, place = opkiln.compile("sum(x), argmax(x)")(x)
    assert (int(total), int(place)) == (sum(int(p.sum()) for p in x.split(PIECE)), len(x) - 5)
    rows = x.view(-1, ROW)
    pieces = rows.split(PIECE // ROW)
    assert_pieces(opkiln.compile("sum(x, axis=1)")(rows), (each.sum(1) for each in pieces))
    assert_pieces(opkiln.compile("sum(x, axis=0)")(rows), [sum(each.sum(0) for each in pieces)])
