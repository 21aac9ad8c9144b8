name: napari-texture-annotate
display_name: Texture Annotate
