"""The cores and the memory that this process may use."""

from neurank.machine import cores, peak_memory, usable_memory

__all__ = ["cores", "peak_memory", "usable_memory"]
