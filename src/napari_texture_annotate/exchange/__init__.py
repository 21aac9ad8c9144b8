"""Examples in; labels, tables and reports out. `__init__.pyi` lists the public names."""

import lazy_loader

# On first use, so that opening a dock does not wait for pandas, Zarr and Shapely.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
