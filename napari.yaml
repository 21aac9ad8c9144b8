name: napari-texture-annotate
display_name: Texture Annotate
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-texture-annotate.annotate
      title: Annotate by texture
      python_name: napari_texture_annotate.plugin.docks.annotate.dock:AnnotateDock
    - id: napari-texture-annotate.explain
      title: Explain the labels
      python_name: napari_texture_annotate.plugin.docks.explain:ExplainDock
    - id: napari-texture-annotate.settings
      title: Choose scale, channels and texture models
      python_name: napari_texture_annotate.plugin.docks.settings:SettingsDock
    - id: napari-texture-annotate.objects
      title: Teach and find objects made of parts
      python_name: napari_texture_annotate.plugin.docks.objects.dock:ObjectsDock
    - id: napari-texture-annotate.study
      title: Save, import, measure and export
      python_name: napari_texture_annotate.plugin.docks.study.dock:StudyDock
    - id: napari-texture-annotate.search
      title: Find similar patches, and teach categories
      python_name: napari_texture_annotate.plugin.docks.search.dock:SearchDock
    - id: napari-texture-annotate.read_project
      title: Open a project
      python_name: napari_texture_annotate.plugin.readers:project_reader
    - id: napari-texture-annotate.read_images
      title: Open images with their channels and pixel size
      python_name: napari_texture_annotate.plugin.readers:image_reader
    - id: napari-texture-annotate.write_labels
      title: Save labels with their names, colours and pixel size
      python_name: napari_texture_annotate.plugin.writers:write_labels
    - id: napari-texture-annotate.tissue
      title: Open fields of stained tissue
      python_name: napari_texture_annotate.samples:tissue_layers
    - id: napari-texture-annotate.mosaics
      title: Open mosaics of brick, grass and gravel
      python_name: napari_texture_annotate.samples:mosaic_layers
    - id: napari-texture-annotate.sections
      title: Open simulated sections in two groups
      python_name: napari_texture_annotate.samples.jobs:section_layers
    - id: napari-texture-annotate.nuclei
      title: Open simulated nuclei in two conditions
      python_name: napari_texture_annotate.samples.jobs:field_layers
    - id: napari-texture-annotate.volume
      title: Open a simulated volume of nuclei
      python_name: napari_texture_annotate.samples.jobs:stack_layers

  # The first is the main dock, which has a button for each of the others.
  widgets:
    - command: napari-texture-annotate.annotate
      display_name: Annotate
      tabify: true
    - command: napari-texture-annotate.explain
      display_name: Explain
      tabify: true
    - command: napari-texture-annotate.objects
      display_name: Objects
      tabify: true
    - command: napari-texture-annotate.search
      display_name: Search
      tabify: true
    - command: napari-texture-annotate.study
      display_name: Study
      tabify: true
    - command: napari-texture-annotate.settings
      display_name: Settings
      tabify: true

  # A second reader for a file makes `viewer.open(path, plugin=None)` fail, so none that napari or
  # other plugins read is claimed. The main dock takes those when they are dropped.
  readers:
    - command: napari-texture-annotate.read_project
      filename_patterns: ["*.texproj"]
    - command: napari-texture-annotate.read_images
      filename_patterns: [
        "*.wav", "*.flac", "*.m4v", "*.companion.ome", "*.czi", "*.lif", "*.nd2",
        "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st", "*.ima",
      ]

  writers:
    - command: napari-texture-annotate.write_labels
      display_name: OME-TIFF labels
      layer_types: [labels]
      filename_extensions: [.ome.tif, .ome.tiff]
    - command: napari-texture-annotate.write_labels
      display_name: OME-Zarr labels
      layer_types: [labels]
      filename_extensions: [.ome.zarr]
    - command: napari-texture-annotate.write_labels
      display_name: Palette PNG
      layer_types: [labels]
      filename_extensions: [.png]
    - command: napari-texture-annotate.write_labels
      display_name: QuPath GeoJSON
      layer_types: [labels]
      filename_extensions: [.geojson]

  sample_data:
    - command: napari-texture-annotate.tissue
      key: tissue
      display_name: Stained tissue (6 fields)
    - command: napari-texture-annotate.mosaics
      key: mosaics
      display_name: Texture mosaics (4 images)
    - command: napari-texture-annotate.sections
      key: sections
      display_name: Simulated sections (8 images)
    - command: napari-texture-annotate.nuclei
      key: nuclei
      display_name: Simulated nuclei (8 fields)
    - command: napari-texture-annotate.volume
      key: volume
      display_name: Simulated volume of nuclei

  menus:
    napari/layers/annotate:
      - command: napari-texture-annotate.annotate
