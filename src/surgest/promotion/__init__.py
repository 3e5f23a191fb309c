"""Moving the `champion` alias behind gates, and back."""
