#!/usr/bin/env python3
"""Tries `stoker optimize` as a night would, and prints the figures as JSON."""

import argparse
import json
import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from overnight import ceiling, cluster, kills, soak
from overnight.rig import CampaignError, Rig


def parse_arguments() -> argparse.Namespace:
    build = os.environ.get("STOKER_BUILD", Path(__file__).resolve().parents[1] / "build")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=build, help="the folder that holds stoker (build)")
    parser.add_argument("--seed", type=int, default=1)
    campaigns = parser.add_subparsers(dest="campaign", required=True)

    options = campaigns.add_parser("kills", help=kills.__doc__)
    options.add_argument("--kills", type=int, default=100)
    options.add_argument("--signals", nargs="+", choices=["KILL", "INT", "TERM", "HUP"], default=["KILL"])
    options = campaigns.add_parser("soak", help=soak.__doc__)
    options.add_argument("--candidates", type=int, default=20000)
    options = campaigns.add_parser("ceiling", help=ceiling.__doc__)
    options.add_argument("--workers", type=int, default=64)
    options.add_argument("--candidates", type=int, default=5000)
    campaigns.add_parser("cluster", help=cluster.__doc__)
    return parser.parse_args()


def run(rig: Rig, arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.campaign == "kills":
        signals = [signal.Signals["SIG" + name] for name in arguments.signals]
        return kills.run(rig, arguments.seed, arguments.kills, signals)
    if arguments.campaign == "soak":
        return soak.run(rig, arguments.seed, arguments.candidates)
    if arguments.campaign == "ceiling":
        return ceiling.run(rig, arguments.seed, arguments.workers, arguments.candidates)
    return cluster.run(rig)


def main() -> int:
    arguments = parse_arguments()
    with TemporaryDirectory() as folder, Rig(arguments.build, Path(folder)) as rig:
        try:
            print(json.dumps(run(rig, arguments), indent=2))
        except CampaignError as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
