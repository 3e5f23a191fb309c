"""Is the step under study found in a whole operation?"""
