"""The geometry model, its compilation into kernel tables, and the selection of placed volumes."""
