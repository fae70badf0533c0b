"""Events in memory and on disk, and the analysis of their hits, histories and tracks."""
