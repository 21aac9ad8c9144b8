"""The napari side: the only package that imports napari, magicgui or Qt.

A `Session` holds one viewer's project. Example layers turn strokes and shapes into its edits,
result layers show its answers, and the docks are views of it. `workspace` puts these together.
"""
