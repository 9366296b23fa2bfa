"""The studio: a local page on which to mark a photo, see the draft, chat and watch the trace."""
