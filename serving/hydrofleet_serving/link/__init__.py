"""The link between USVs. It provides on Zenoh what DMTC takes from MobilityFirst."""
