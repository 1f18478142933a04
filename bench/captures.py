"""Recorded requests of real frameworks. Each run's truth.json lists its planted sensitive values."""

import json

_CONTENT_TYPES = {"json": "application/json"}


def send_all(folder, http, endpoint):
    for path in sorted(folder.glob("*/*/[0-9]*")):
        _, signal, suffix = path.name.split(".")
        headers = {"content-type": _CONTENT_TYPES.get(suffix, "application/x-protobuf")}
        http.post(
            f"http://{endpoint}/v1/{signal}", content=path.read_bytes(), headers=headers
        ).raise_for_status()


def sensitive_values(folder):
    return _planted(folder, "sensitive")


def values_that_must_survive(folder):
    return _planted(folder, "must_survive")


def _planted(folder, kind):
    return {value for path in folder.glob("*/*/truth.json") for value in json.loads(path.read_text())[kind]}


def found_in(text, values):
    """Also as JSON writes them."""
    return sorted(value for value in values if value in text or json.dumps(value)[1:-1] in text)
