"""Do gestures predict the outcomes?"""
