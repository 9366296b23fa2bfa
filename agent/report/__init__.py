"""A run explained: `report.html`, and the parts of it that the studio and `phyrpr trace` show."""
