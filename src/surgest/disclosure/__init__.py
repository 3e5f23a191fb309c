"""Disclosure control: what the manuscript and the committed metrics may say of patients."""
