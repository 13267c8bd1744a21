"""The functions that a traced spec gets in place of those of NumPy, SciPy, math and the builtins."""
