"""Labels from AIS: which ship was near which USV, and when."""
