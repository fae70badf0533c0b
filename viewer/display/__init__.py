"""Progressive refinement, the event overlay and compositing."""
