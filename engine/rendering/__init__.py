"""Views, cameras and the Renderer that ray traces them into images."""
