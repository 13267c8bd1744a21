"""The graph: its nodes, their sizes as formulas over the dims, and their values in NumPy."""
