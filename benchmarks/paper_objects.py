"""Run another script with every object class learned by the paper's method.

python benchmarks/paper_objects.py SCRIPT [ARGUMENT...]
"""

import runpy
import sys
from functools import partialmethod
from pathlib import Path

from napari_texture_annotate import Project

if __name__ == "__main__":
    Project.define_object = partialmethod(Project.define_object, method="paper")
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_path(sys.argv[0], run_name="__main__")
