"""Objects made of parts: Jaimes and Chang's Visual Apprentice.

image -> regions -> perceptual areas -> parts -> objects -> scenes
"""
