"""The frame model, which classifies each sample from a short window around it."""
