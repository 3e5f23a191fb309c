"""How well are gestures recognised?"""
