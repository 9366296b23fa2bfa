"""Scenarios, baselines and benchmarks."""
