"""The frame loop, input handling and docking, and the GLFW window that shows them on a desktop."""
