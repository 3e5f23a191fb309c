"""All that surgest knows of the formats of its earlier releases.

It imports nothing else of surgest, so any layer may call it, and no change elsewhere alters what an old file means.
"""
