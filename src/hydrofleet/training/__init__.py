"""Pre-training on sonar images, training by gradient descent, and fitting the broad head."""
