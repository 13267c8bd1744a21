"""Traces PyTorch specs: `torch.export` records ATen operators, and `ops` replays them on the stand-in arrays.

Only `detect` may be imported where PyTorch is not installed.
"""
