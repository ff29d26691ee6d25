import os
import subprocess
import sys
import time

from benchmarks.traffic import basket as basket


def eventually(check, seconds=30):
    """The first true value that `check` gives."""
    until = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.05)
    return value


def codes(order):
    return {reason["code"] for reason in order["reasons"]}


def problem(response, status):
    """The cause that an error names."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def command(*words, system=None, **options):
    reach = {"CABINET_URL": system.client.url, "CABINET_OPERATOR_KEY": system.key} if system else {}
    return subprocess.run(
        [sys.executable, "-m", "cabinet", *map(str, words)],
        env={**os.environ, **reach},
        capture_output=True,
        text=True,
        **options,
    )
