"""Do the models expose anyone?"""
