"""Taking a stored file apart with json, zipfile and NumPy alone, and putting it together again."""

import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np


class Stored:
    def __init__(self, path):
        with ZipFile(path) as file:
            self.entries = {name: file.read(name) for name in file.namelist()}
        self.document = json.loads(self.entries.pop("document.json"))

    def at(self, place):
        """Return the field at a place such as ("value", "examples", 0)."""
        data = self.document
        for key in place:
            data = data[key]
        return data

    def places(self, place=()):
        """Yield the place of every field and item."""
        data = self.at(place)
        if isinstance(data, dict | list):
            for key in data if isinstance(data, dict) else range(len(data)):
                yield (*place, key)
                yield from self.places((*place, key))

    def array(self, place):
        return np.load(io.BytesIO(self.entries[f"arrays/{self.at(place)['$array']}.npy"]))

    def put_array(self, place, array):
        """Put an array in a field's place, and declare it truly."""
        np.save(content := io.BytesIO(), array)
        self.put_entry(place, content.getvalue(), array.shape, array.dtype.str)

    def put_entry(self, place, content, shape, dtype):
        self.entries["arrays/other.npy"], field = content, self.at(place)
        field["$array"] = "other"
        if "shape" in field:
            field.update(shape=shape, dtype=dtype)

    def write(self, path, method=0):
        with ZipFile(path, "w", method) as file:
            file.writestr("document.json", json.dumps(self.document), method or ZIP_DEFLATED, 1)
            for name, content in self.entries.items():
                file.writestr(name, content)
        return path
