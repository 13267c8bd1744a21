"""The parts of bench/compare.py. Only the modules that a job's own process runs import PyTorch."""
