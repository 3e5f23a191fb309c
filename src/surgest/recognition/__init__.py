"""From encoded video to gesture probabilities and timelines, and their scores."""
