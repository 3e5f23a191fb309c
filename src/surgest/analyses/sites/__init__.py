"""Do the results hold at another site?"""
