"""What does private training cost?"""
