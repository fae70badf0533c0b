"""imgui widgets, forms and manipulators that panels are built from."""
