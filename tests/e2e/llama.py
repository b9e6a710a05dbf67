"""A real llama-server on loopback, with a tiny model that talks nonsense.

    with LlamaServer(folder) as server: ... server.url ... server.metrics() ...

It raises SkipTest unless scripts/fetch-llama has run, or $LLAMA_SERVER names the program.
"""
import json
import os
import random
import socket
import string
import struct
import subprocess
import time
import unittest
import urllib.request
from pathlib import Path

from support import ROOT

PROGRAM = Path(os.environ.get("LLAMA_SERVER", ROOT / "build/deps/llama/bin/llama-server"))
MODEL_NAME = "tiny"
WIDTH, HIDDEN, ALIGNMENT = 64, 128, 32
# GGUF's numbers for the types of values, and for the kinds of tokens.
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9
NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6


def encode(kind, value):
    if kind == STRING:
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack({UINT32: "<I", INT32: "<i", FLOAT32: "<f"}[kind], value)


def entry(key, kind, value):
    if isinstance(value, list):
        items = b"".join(encode(kind, item) for item in value)
        return encode(STRING, key) + struct.pack("<IIQ", ARRAY, kind, len(value)) + items
    return encode(STRING, key) + struct.pack("<I", kind) + encode(kind, value)


def write_model(path):
    """One layer, a token for each character, and weights that only ever choose letters."""
    vocabulary = [("<unk>", UNKNOWN), ("<s>", CONTROL), ("</s>", CONTROL),
                  *((f"<0x{byte:02X}>", BYTE) for byte in range(256)),
                  *((letter, NORMAL) for letter in "\u2581" + string.ascii_lowercase)]
    entries = [
        entry("general.architecture", STRING, "llama"),
        entry("llama.context_length", UINT32, 4096),
        entry("llama.embedding_length", UINT32, WIDTH),
        entry("llama.feed_forward_length", UINT32, HIDDEN),
        entry("llama.block_count", UINT32, 1),
        entry("llama.attention.head_count", UINT32, 2),
        entry("llama.attention.layer_norm_rms_epsilon", FLOAT32, 1e-5),
        entry("tokenizer.ggml.model", STRING, "llama"),
        entry("tokenizer.ggml.tokens", STRING, [text for text, _ in vocabulary]),
        entry("tokenizer.ggml.token_type", INT32, [kind for _, kind in vocabulary]),
        entry("tokenizer.ggml.scores", FLOAT32, [0.0] * len(vocabulary)),
    ]
    chance = random.Random(1)

    def noise(rows, columns):
        return [[chance.gauss(0, 0.02) for _ in range(columns)] for _ in range(rows)]

    # Every embedding has a large first part, which the output turns into a vote for the letters.
    tensors = {
        "token_embd": [[1.0, *row] for row in noise(len(vocabulary), WIDTH - 1)],
        "output": [[5.0 * (text in string.ascii_lowercase), *noise(1, WIDTH - 1)[0]]
                   for text, _ in vocabulary],
        **{name: [[1.0] * WIDTH] for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")},
        **{f"blk.0.attn_{name}": noise(WIDTH, WIDTH) for name in ("q", "k", "v", "output")},
        **{f"blk.0.ffn_{name}": noise(HIDDEN, WIDTH) for name in ("gate", "up")},
        "blk.0.ffn_down": noise(WIDTH, HIDDEN),
    }
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(entries)) + b"".join(entries)
    weights = b""
    for name, rows in tensors.items():
        head += encode(STRING, f"{name}.weight")
        head += struct.pack("<IQQIQ", 2, len(rows[0]), len(rows), 0, len(weights))
        weights += b"".join(struct.pack(f"<{len(row)}f", *row) for row in rows)
    path.write_bytes(head + bytes(-len(head) % ALIGNMENT) + weights)


class LlamaServer:
    """Ready when made. Each of its `slots` holds 1024 tokens; `flags` go to the program."""

    def __init__(self, folder, *flags, slots=4):
        if not PROGRAM.exists():
            raise unittest.SkipTest("no llama-server: scripts/fetch-llama needs micromamba")
        model, log = Path(folder) / "tiny.gguf", Path(folder) / "llama.log"
        write_model(model)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        words = [PROGRAM, "--offline", "--metrics", "--model", model, "--alias", MODEL_NAME,
                 "--host", "127.0.0.1", "--port", self.port, "--threads", 1, "--parallel", slots,
                 "--ctx-size", 1024 * slots, *flags]
        with log.open("w") as output:
            self.process = subprocess.Popen([str(word) for word in words], stdout=output,
                                            stderr=output, stdin=subprocess.DEVNULL)
        deadline_s = time.monotonic() + 60
        while not self._healthy():
            if self.process.poll() is not None or time.monotonic() > deadline_s:
                self.close()
                raise AssertionError(f"llama-server did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.05)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.process.kill()
        self.process.wait()

    def fetch(self, path, body=None):
        """The reply's text. With a `body`, it is a POST of that as JSON."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(),
                                         {"Content-Type": "application/json"})
        with opener.open(request, timeout=60) as reply:
            return reply.read().decode()

    def metrics(self):
        """By name, without "llamacpp:"."""
        lines = (line.split() for line in self.fetch("/metrics").splitlines() if line[:1] != "#")
        return {name.split(":")[1]: float(value) for name, value in lines}

    def _healthy(self):
        try:
            return bool(self.fetch("/health"))
        except OSError:
            return False
