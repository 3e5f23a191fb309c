"""Do the models serve every group alike?"""
