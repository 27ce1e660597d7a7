"""One question each, answered from sweeps."""
