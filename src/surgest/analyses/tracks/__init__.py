"""How well are the learned tracks found?"""
