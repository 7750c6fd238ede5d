"""Multi-band GeoTIFFs: bands, image and mask pairs, and what `bnn predict` writes of a scene."""
