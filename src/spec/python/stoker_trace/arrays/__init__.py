"""What a traced spec holds in place of NumPy arrays and of its integer dims."""
