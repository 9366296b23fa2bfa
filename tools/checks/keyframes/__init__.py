"""Checks of edited keyframes and of masks."""
