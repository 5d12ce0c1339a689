"""Tables as people and programs save them."""
