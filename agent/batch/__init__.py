"""Many runs from one sheet, in this process or on a Ray cluster."""
