"""The DAGs, and running them."""
