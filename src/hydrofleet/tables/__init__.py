"""Tables as people and programs save them, and the tracks in them."""
