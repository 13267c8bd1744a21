"""Starts the tracer, once it is sure that this Python can run it.

With a second argument, it serves the reference of a spec that cannot be traced.
"""

import json
import sys


def missing_part() -> str:
    if sys.version_info < (3, 10):  # noqa: UP036
        return "it is older than Python 3.10"
    try:
        import numpy
    except ImportError:
        return "it has no NumPy"
    return "" if int(numpy.__version__.split(".")[0]) >= 2 else "its NumPy is older than 2.0"


if __name__ == "__main__":
    if len(sys.argv) > 2:
        from stoker_trace.untraced.serve import serve

        serve(sys.argv[1])
    print("stoker tracer", flush=True)
    cause = missing_part()
    if cause:
        sys.stdin.buffer.read()
        json.dump({"fault": "environment", "error": cause}, sys.stdout)
    else:
        from stoker_trace.main import main

        main()
