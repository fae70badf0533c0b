"""Application state, commands and background tasks. Imports no GLFW, imgui or OpenGL."""
