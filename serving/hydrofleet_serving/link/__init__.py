"""The link between USVs: what DMTC takes from MobilityFirst, on Zenoh."""
