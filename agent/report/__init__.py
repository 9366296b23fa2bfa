"""`report.html`: a run explained on one page."""
