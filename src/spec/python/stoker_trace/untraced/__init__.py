"""A spec that cannot be traced is its own reference. docs/untraced.md gives the rules in prose."""
