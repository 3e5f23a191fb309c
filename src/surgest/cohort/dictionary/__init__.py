"""The data dictionary, in which users say once what their clinical columns hold."""
