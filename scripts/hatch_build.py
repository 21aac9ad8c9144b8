"""Copy the manifest into the package for editable installs, since npe2 looks only there."""

import shutil
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CopyManifest(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable":
            root = Path(self.root)
            shutil.copy(root / "napari.yaml", root / "src" / "napari_texture_annotate")
