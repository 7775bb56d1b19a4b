"""Timings beside peers, for a quiet machine. ``python -m benchmarks`` runs all, and each module runs alone."""
