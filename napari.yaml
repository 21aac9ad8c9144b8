name: napari-texture-annotate
display_name: Texture Annotate
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-texture-annotate.annotate
      title: Annotate by texture
      python_name: napari_texture_annotate.plugin.widgets.main_dock:MainDock
    - id: napari-texture-annotate.explain
      title: Explain the labels
      python_name: napari_texture_annotate.plugin.widgets.explain_dock:ExplainDock
    - id: napari-texture-annotate.settings
      title: Choose scale, channels and texture models
      python_name: napari_texture_annotate.plugin.widgets.settings_dock:SettingsDock
    - id: napari-texture-annotate.tissue
      title: Open fields of stained tissue
      python_name: napari_texture_annotate.samples:tissue_layers
    - id: napari-texture-annotate.mosaics
      title: Open mosaics of brick, grass and gravel
      python_name: napari_texture_annotate.samples:mosaic_layers

  # The first is the main dock, which has a button for each of the others.
  widgets:
    - command: napari-texture-annotate.annotate
      display_name: Annotate
      tabify: true
    - command: napari-texture-annotate.explain
      display_name: Explain
      tabify: true
    - command: napari-texture-annotate.settings
      display_name: Settings
      tabify: true

  sample_data:
    - command: napari-texture-annotate.tissue
      key: tissue
      display_name: Stained tissue (6 fields)
    - command: napari-texture-annotate.mosaics
      key: mosaics
      display_name: Texture mosaics (4 images)

  menus:
    napari/layers/annotate:
      - command: napari-texture-annotate.annotate
