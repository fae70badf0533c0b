"""The browser and notebook front end: streams the frames of the window, and receives its input."""
