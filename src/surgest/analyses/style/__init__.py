"""Does each surgeon have a style of their own?"""
