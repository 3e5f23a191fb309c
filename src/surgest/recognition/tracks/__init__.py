"""Learning tracks, whose labels may overlap: instruments in view, actions, errors."""
