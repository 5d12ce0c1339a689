"""Reading audio and image files, and cutting audio into windows."""
