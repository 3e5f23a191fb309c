"""Whether the models hold at another site, and serve every group alike."""
