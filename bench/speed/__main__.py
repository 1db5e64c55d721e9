"""Prints the tables of docs/speed.md. `harness-tuner` must be on PATH."""

import argparse
import tempfile
from pathlib import Path

from speed.commands import every_command, library
from speed.rollouts import beside_inspect, many_at_once

PARTS = {
    "inspect": beside_inspect,
    "concurrent": many_at_once,
    "commands": every_command,
    "library": library,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=PARTS)
only = parser.parse_args().only
for name, measure in PARTS.items():
    if only in (None, name):
        # Not the system's temporary folder, which may be in memory, where a sync is free.
        with tempfile.TemporaryDirectory(dir="target") as scratch:
            measure(Path(scratch).resolve())
        print()
