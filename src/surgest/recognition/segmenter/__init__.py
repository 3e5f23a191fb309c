"""The multi-stage, boundary-aware segmenter, and the decoding of its output."""
