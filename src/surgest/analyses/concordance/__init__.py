"""Can the model's timelines stand in for annotations?"""
