"""Pre-training on sonar images, and the mean teacher."""
