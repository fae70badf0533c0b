"""Images, videos and the HTML overlap report, rendered without a window."""
