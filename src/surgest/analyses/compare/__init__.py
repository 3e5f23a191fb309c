"""Which backbone, head and way of fine-tuning recognise best?"""
