"""Each model's way of training, as the privacy audit repeats it on other cases."""
