"""Files on a disk or in a bucket: the store, its formats, and safe writing."""
