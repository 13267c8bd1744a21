"""Campaigns that try `stoker optimize` as a night would. docs/overnight.md has their figures."""
