"""The phase model: a linear classifier of pictures, and a hidden Markov model of the order of phases."""
