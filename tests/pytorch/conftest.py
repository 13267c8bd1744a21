"""These tests need PyTorch, which is optional. They share one process, since importing it is slow."""

from importlib.util import find_spec

collect_ignore_glob = [] if find_spec("torch") else ["test_*.py"]
