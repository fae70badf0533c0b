"""The panels of the window, one to a file."""
