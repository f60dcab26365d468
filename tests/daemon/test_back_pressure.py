"""Clients that do not read their replies."""

import contextlib

import pytest

from daemon import wait_for
from records import record
from service import as_import, open_fds
from wire import Wire, assert_refused, encode

N_RECORDS = 120


@pytest.fixture
def large(home):
    """A daemon whose catalogue `large` has 6 MB, and that gives a stalled listing no grace."""
    with Wire(home.start("--stall-timeout", "0").socket) as wire:
        records = [record(f"Op{n}", note="x" * 50_000) for n in range(N_RECORDS)]
        assert "error" not in wire.call("ImportOps", as_import(*records, catalog="large"))
    return home


def queued_bytes(daemon):
    return daemon.status()["users"][0]["used"]["queued_bytes"]


def stall(daemon, wire, method):
    """Each query that is answered meanwhile gave the listing a turn on their common thread."""
    wire.send(method, {"catalog": "large"}, more=True)
    wait_for(lambda: queued_bytes(daemon) > 100, "the socket to fill")  # not the asking call's own
    with daemon.client() as client:
        for _ in range(40):
            client.call("ListCatalogs")


def read_pages(wire):
    pages = [wire.receive()]
    while pages[-1].get("continues"):
        pages.append(wire.receive())
    return pages


@pytest.mark.parametrize("method", ["ListOps", "ExportOps"])
def test_a_listing_goes_no_faster_than_its_reader(large, method):
    with Wire(large.socket) as wire:
        stall(large, wire, method)
        assert queued_bytes(large) < 512 << 10
        pages = [page["parameters"] for page in read_pages(wire)]
        counts = [len(page.get("records") or page.get("text", "").splitlines()) for page in pages]
        assert sum(counts) == N_RECORDS


def test_a_stalled_listing_ends_with_its_client(large):
    def abandon():
        with Wire(large.socket) as wire:
            stall(large, wire, "ListOps")
        wait_for(lambda: queued_bytes(large) == 0, "the listing to end")
        wait_for(lambda: large.status()["users"][0]["used"]["connections"] == 1, "the rest to go")
        return open_fds(large.process.pid)

    first = abandon()  # SQLite keeps the file of one closed connection, for the next
    assert max(abandon() for _ in range(3)) <= first + 1


def test_a_change_ends_a_listing_that_has_long_been_unread(large):
    with Wire(large.socket) as wire, large.client() as client:
        stall(large, wire, "ListOps")
        client.call("RemoveOps", catalog="large", ops=["Op0"])
        assert_refused(read_pages(wire)[-1], "TimedOut", "left unread")
        wire.assert_serves()


def test_pipelined_calls_are_not_read_while_their_replies_are_not(daemon):
    call = encode("org.varlink.service.GetInterfaceDescription", {"interface": "io.opkiln"})
    with Wire(daemon.socket) as wire:
        wire.socket.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            for n_sent in range(100_000):  # noqa: B007
                wire.socket.send(call)
        # A daemon that keeps up with the calls stops with just one reply in hand.
        wait_for(lambda: queued_bytes(daemon) > 4 << 10, "the socket to fill")
        assert queued_bytes(daemon) < 256 << 10
        wire.socket.settimeout(60)
        assert all("description" in wire.receive()["parameters"] for _ in range(n_sent))
