"""The fuzz targets, and the makers of their seeds. Run them with "make fuzz"."""
