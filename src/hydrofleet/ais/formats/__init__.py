"""The formats in which AIS is delivered."""
