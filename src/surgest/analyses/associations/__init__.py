"""Which gestures go with each outcome?"""
