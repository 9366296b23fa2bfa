"""The plan and its laws of motion. Knows no pixels."""

from .fitting import Fit, fit
from .plan import Plan, read_plan
from .primitives import PRIMITIVES
from .solving import Solution, solve

__all__ = ["PRIMITIVES", "Fit", "Plan", "Solution", "fit", "read_plan", "solve"]
