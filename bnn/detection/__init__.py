"""Boxes from a spiking network's SSD heads: anchors, decoding, mAP, pictures and scenes."""
