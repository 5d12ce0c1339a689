"""The ways to learn: pre-training on sonar images, gradient stages, and the broad head."""
