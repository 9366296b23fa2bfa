"""A run explained: `report.html`, and the parts of it that the studio and `phyrpr trace` show."""

from .page import write_report

__all__ = ["write_report"]
