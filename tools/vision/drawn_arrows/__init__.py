"""Arrows that are drawn on a photo."""
