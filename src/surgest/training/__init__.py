"""What every PyTorch model shares: the training loop, its schedule and its device."""
