"""From a click, a box or a name to masks."""
