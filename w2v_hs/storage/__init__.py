"""Files: opening inputs, writing outputs safely, and every format."""
