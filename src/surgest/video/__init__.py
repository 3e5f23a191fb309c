"""Decoding recordings onto the time grid."""
