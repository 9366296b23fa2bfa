"""Turning a plan into frames, and frames into files."""
