"""Would more cases help?"""
