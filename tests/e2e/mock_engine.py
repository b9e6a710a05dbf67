#!/usr/bin/env python3
"""A scriptable OpenAI-compatible streaming server on loopback, with /health and vLLM's /metrics.

As a class:    with MockEngine(tpot_s=0.01) as engine: ... engine.url ... engine.set(slots=2)
As a program:  mock_engine.py --port 8000 --tpot-s 0.01     (prints its URL; SIGTERM ends it)

Each key of SETTINGS is a keyword and a flag. POST /control with a JSON object changes them.
"""
import argparse
import asyncio
import json
import signal
import threading
import time
from pathlib import Path

SETTINGS = {
    "models": ["mock"],
    "ttft_s": 0.02,
    "prefill_s_per_token": 0.0,
    "tpot_s": 0.005,
    "tpot_s_per_running": 0.0,  # added for each other request in the batch
    "slowdown_file": "",        # holds a factor for every delay, and is read for each
    "slots": 0,                 # requests beyond these wait; 0 for no limit
    "loading_s": 0.0,           # for so long after the start, all but /control is 503
    "api_key": "",
    "usage": True,
    "tokens_per_word": 1.0,
    "tokens_per_chunk": 1,
    "most_text_tokens": 0,      # later ones are special, and have no text; 0 for no limit
    "most_output_tokens": 0,    # stops here, as a server does that has no ignore_eos
    "strict": False,            # refuses ignore_eos
    "keep_alive": True,         # else it hangs up on a connection's second request, unannounced
    # For each request in turn, round and round: "", "refuse" (HTTP 500), "cut" (the connection
    # drops), "short" (the stream ends with no last event), "error" (inside the stream), "hang".
    "faults": [],
    "metrics": {},              # values that replace the true ones, by name without "vllm:"
    "metrics_status": 200,      # 0 never answers
}
BOUNDS_S = (0.001, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
HISTOGRAMS = ("time_to_first_token_seconds", "inter_token_latency_seconds")


class MockEngine:
    """Serves from a thread until close(). `requests` has each completion's body and `at_s`."""

    def __init__(self, port=0, tls=None, host="127.0.0.1", **settings):
        self.settings = dict(SETTINGS)
        self.requests = []
        self.values = dict.fromkeys(("num_requests_running", "num_requests_waiting",
                                     "prompt_tokens_total", "generation_tokens_total"), 0)
        self.most_running = 0
        self._buckets = {name: [0] * (len(BOUNDS_S) + 1) for name in HISTOGRAMS}
        self._sums = dict.fromkeys(HISTOGRAMS, 0.0)
        self._started_s = time.monotonic()
        self.set(**settings)
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(
            self._serve, host, port, backlog=4096, ssl=tls))
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def set(self, **settings):
        unknown = set(settings) - set(SETTINGS)
        assert not unknown, f"unknown settings: {unknown}"
        self.settings.update(settings)

    def observe(self, histogram, seconds, count=1):
        """Adds to one of HISTOGRAMS, as if requests had taken so long."""
        self._buckets[histogram][sum(seconds > bound for bound in BOUNDS_S)] += count
        self._sums[histogram] += seconds * count

    def close(self):
        if self._loop.is_closed():
            return
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self):
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def metrics_text(self):
        label = f'model_name="{self.settings["models"][0]}"'
        running = self.values["num_requests_running"]
        values = {**self.values, "kv_cache_usage_perc": running / (self.settings["slots"] or 1024),
                  **self.settings["metrics"]}
        lines = []
        for name, value in values.items():
            lines += [f"# TYPE vllm:{name} {'counter' if name.endswith('_total') else 'gauge'}",
                      f"vllm:{name}{{{label}}} {float(value)}"]
        for name, buckets in self._buckets.items():
            lines.append(f"# TYPE vllm:{name} histogram")
            for place, bound in enumerate((*BOUNDS_S, "+Inf")):
                count = float(sum(buckets[:place + 1]))
                lines.append(f'vllm:{name}_bucket{{le="{bound}",{label}}} {count}')
            lines += [f"vllm:{name}_sum{{{label}}} {self._sums[name]}",
                      f"vllm:{name}_count{{{label}}} {float(sum(buckets))}"]
        return "\n".join(lines) + "\n"

    async def _serve(self, reader, writer):
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value
                           for name, value in (line.split(": ", 1) for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                await self._route(first.split()[1], headers, body, reader, writer)
                if not self.settings["keep_alive"]:
                    await reader.read(1)
                    raise ConnectionResetError
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            writer.close()

    async def _route(self, path, headers, body, reader, writer):
        now = self.settings
        given_key = headers.get("authorization", "")
        if path == "/control":
            self.set(**json.loads(body or "{}"))
            reply(writer, 200, {"requests": len(self.requests), "most_running": self.most_running})
        elif time.monotonic() - self._started_s < now["loading_s"]:
            reply(writer, 503, {"error": {"message": "Loading model"}})
        elif path == "/health":
            reply(writer, 200, "")
        elif path == "/metrics" and not now["metrics_status"]:
            await reader.read()
        elif path == "/metrics":
            reply(writer, now["metrics_status"], self.metrics_text())
        elif now["api_key"] and given_key != f"Bearer {now['api_key']}":
            reply(writer, 401, {"error": {"message": f"Incorrect key: {given_key}"}})
        elif path == "/v1/models":
            reply(writer, 200, {"data": [{"id": model} for model in now["models"]]})
        elif path in ("/v1/completions", "/v1/chat/completions"):
            await self._complete(json.loads(body), given_key, reader, writer)
        else:
            reply(writer, 404, {"detail": "Not Found"})

    async def _complete(self, request, given_key, reader, writer):
        now = self.settings
        fault = now["faults"][len(self.requests) % len(now["faults"])] if now["faults"] else ""
        request["at_s"] = time.monotonic()
        self.requests.append(request)
        if request["model"] not in now["models"]:
            return reply(writer, 404, {"message": f"The model {request['model']} does not exist"})
        if now["strict"] and "ignore_eos" in request:
            return reply(writer, 400, {"error": {"message": "Unrecognized argument: ignore_eos"}})
        if fault == "refuse":
            return reply(writer, 500, {"error": {"message": f"out of memory {given_key}"}})
        if fault == "hang":
            return await reader.read()
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                     b"Transfer-Encoding: chunked\r\n\r\n")
        self.values["num_requests_waiting"] += 1
        while 0 < now["slots"] <= self.values["num_requests_running"]:
            await asyncio.sleep(0.002)
        self.values["num_requests_waiting"] -= 1
        self.values["num_requests_running"] += 1
        self.most_running = max(self.most_running, self.values["num_requests_running"])
        try:
            await self._generate(request, fault, reader, writer)
        finally:
            self.values["num_requests_running"] -= 1
        return writer.write(b"0\r\n\r\n")

    def _slowdown(self):
        try:
            path = self.settings["slowdown_file"]
            return float(Path(path).read_text()) if path else 1
        except (OSError, ValueError):
            return 1

    async def _generate(self, request, fault, reader, writer):
        now = self.settings
        chat = "messages" in request
        prompt = request["messages"][-1]["content"] if chat else request["prompt"]
        prompt_tokens = round(len(prompt.split()) * now["tokens_per_word"])
        wanted = min(request["max_tokens"], now["most_output_tokens"] or request["max_tokens"])
        if chat:
            event(writer, {"choices": [{"delta": {"role": "assistant", "content": ""}}]})
        due_s, last_s, sent = time.monotonic(), request["at_s"], 0
        while sent < wanted:
            count = min(now["tokens_per_chunk"], wanted - sent) if sent else 1
            others = self.values["num_requests_running"] - 1
            due_s += self._slowdown() * (
                count * (now["tpot_s"] + now["tpot_s_per_running"] * others) if sent
                else now["ttft_s"] + now["prefill_s_per_token"] * prompt_tokens)
            await asyncio.sleep(due_s - time.monotonic())
            if reader.at_eof() or writer.is_closing() or (sent and fault == "cut"):
                raise ConnectionResetError
            if sent and fault == "error":
                event(writer, {"error": {"message": "the engine died"}})
                return event(writer, "[DONE]")
            if sent and fault == "short":
                return None
            text = "" if 0 < now["most_text_tokens"] <= sent else " tok" * count
            event(writer, {"choices": [{"delta": {"content": text}} if chat else {"text": text}]})
            self.observe(HISTOGRAMS[bool(sent)], time.monotonic() - last_s)
            self.values["prompt_tokens_total"] += 0 if sent else prompt_tokens
            self.values["generation_tokens_total"] += count
            last_s, sent = time.monotonic(), sent + count
        event(writer, {"choices": [{"finish_reason": "length"}]})
        if now["usage"]:
            event(writer, {"choices": [],
                           "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": sent}})
        return event(writer, "[DONE]")


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def reply(writer, status, body):
    data = as_text(body).encode()
    writer.write(b"HTTP/1.1 %d Reply\r\nContent-Length: %d\r\n\r\n%b" % (status, len(data), data))


def event(writer, value):
    data = f"data: {as_text(value)}\n\n".encode()
    writer.write(b"%x\r\n%b\r\n" % (len(data), data))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--host", default="127.0.0.1")
    for name, default in SETTINGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", default=default,
                            type=str if isinstance(default, str) else json.loads)
    settings = vars(parser.parse_args())
    stops = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    with MockEngine(**settings) as engine:
        print(engine.url, flush=True)
        signal.sigwait(stops)


if __name__ == "__main__":
    main()
