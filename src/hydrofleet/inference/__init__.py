"""Using a trained model: from a file to its predictions."""
