"""A physical simulator of ships, the sea and the USVs that listen. See docs/simulator.md."""
