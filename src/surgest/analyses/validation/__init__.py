"""Do the final models hold on new cases?"""
