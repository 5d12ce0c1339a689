"""A physical simulator of ships, the sea and USVs. See docs/explanation/simulator.md."""
