"""One class for each kind of model, behind the interface of base.py."""
