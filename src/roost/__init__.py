"""Roost, a batch cluster scheduler. Only the names exported here are public."""

__all__ = ["__version__"]

__version__ = "0.1.0"
