"""The protocol by hand, for what no well-behaved client would send."""

import base64
import json
import socket

import numpy as np


def inline(array):
    data = base64.b64encode(array.tobytes()).decode()
    return {"tensor": {"dtype": array.dtype.name, "shape": array.shape, "data": data}}


def from_inline(tensor):
    return np.frombuffer(base64.b64decode(tensor["data"]), tensor["dtype"]).reshape(tensor["shape"])


def encode(method, parameters=None, **envelope):
    name = method if "." in method else f"io.opkiln.{method}"
    return json.dumps({"method": name, "parameters": parameters or {}} | envelope).encode() + b"\0"


def small_run(dtype="float32", op="GreaterEqual"):
    return {"op": op, "inputs": [inline(np.arange(4, dtype=dtype)), {"scalar": "2"}]}


class Wire:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(str(path))
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def send(self, method, parameters=None, **envelope):
        self.socket.sendall(encode(method, parameters, **envelope))

    def receive(self):
        while b"\0" not in self.unread:
            received = self.socket.recv(1 << 20)
            if not received:
                raise ConnectionError("the daemon closed the connection")
            self.unread += received
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, parameters=None):
        self.send(method, parameters)
        return self.receive()

    def register(self, file):
        socket.send_fds(self.socket, [encode("RegisterBuffer", fds=1)], [file.fileno()])
        return self.receive()

    def buffer(self, file):
        return self.register(file)["parameters"]["buffer"]

    def assert_serves(self):
        reply = self.call("Run", small_run())
        assert from_inline(reply["parameters"]["out"]).tolist() == [False, False, True, True]


def assert_refused(reply, error, words):
    __tracebackhide__ = True
    assert reply.get("error") == f"io.opkiln.{error}", reply
    assert words in reply["parameters"]["message"]
