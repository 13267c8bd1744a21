"""Traces a NumPy or PyTorch spec into the graph of docs/graph.md.

`graph` holds the primitives and their sizes, `arrays` the objects that a spec computes with, and `library`
the functions that stand in for NumPy's. `pytorch` brings PyTorch's operators to those. The modules beside
this one load a spec, trace it and check it.
"""
