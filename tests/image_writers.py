"""Writers of the formats that the tests read. Arrays are (Z, C, Y, X), and sizes micrometres."""

import json
import struct

import numpy as np
import pytest
import tifffile
import zarr


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, 120, shape).astype(dtype)


def planes(image):
    """Return (planes, channels, height, width)."""
    everything = slice(None)
    return np.stack([image.read(n, everything, everything).values for n in range(image.planes)])


def write_czi(path, scenes, size=0.5, names=None, **options):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(path), **options) as file:
        for scene, array in enumerate(scenes):
            for z, c in np.ndindex(array.shape[:2]):
                plane = np.ascontiguousarray(array[z, c][..., None])
                file.write(plane, (1000 * scene - 7, 3), {"Z": z, "C": c}, scene=scene)
        scales = {"scale_x": size * 1e-6, "scale_y": size * 1e-6, "scale_z": 2e-6}
        file.write_metadata(channel_names=dict(enumerate(names or ())), **scales)
    return path


def write_lif(path, series, size=0.5):
    """Each series is (tiles, Z, C, Y, X). Z runs downwards, as Leica often has it."""
    elements, blocks = "", b""
    for number, array in enumerate(series):
        m, z, c, y, x = np.ascontiguousarray(array).strides
        channels = "".join(
            f'<ChannelDescription DataType="{int(array.dtype.kind == "f")}" ChannelTag="0" '
            f'Resolution="{8 * array.itemsize}" NameOfMeasuredQuantity="" Min="0" Max="1" Unit="" '
            f'LUTName="Gray" IsLUTInverted="0" BytesInc="{c * at}" BitInc="0"/>'
            for at in range(array.shape[2])
        )
        axes = (1, 4, x, size), (2, 3, y, size), (3, 1, z, -2), (10, 0, m, 0)
        dimensions = "".join(
            f'<DimensionDescription DimID="{kind}" NumberOfElements="{array.shape[at]}" Origin="0" '
            f'Length="{step * 1e-6 * (array.shape[at] - 1)}" Unit="m" BitInc="0" '
            f'BytesInc="{stride}"/>'
            for kind, at, stride, step in axes
            if array.shape[at] > 1
        )
        name = f"MemBlock_{number}"
        elements += (
            f'<Element Name="Series{number}"><Data><Image><ImageDescription><Channels>{channels}'
            f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{array.nbytes}" MemoryBlockID="{name}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 14 + 2 * len(name), 42, array.nbytes, 42, len(name))
        blocks += name.encode("utf-16-le") + array.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="study"><Children>'
        f"{elements}</Children></Element></LMSDataContainerHeader>"
    )
    start = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 42, len(xml))
    path.write_bytes(start + xml.encode("utf-16-le") + blocks)
    return path


def write_mrc(path, volume, size=0.5):
    with pytest.importorskip("mrcfile").new(path, np.ascontiguousarray(volume)) as mrc:
        mrc.voxel_size = size * 1e4, size * 1e4, 2e4
    return path


def write_nifti(path, volume, size=0.5):
    nibabel = pytest.importorskip("nibabel")
    image = nibabel.Nifti1Image(volume.T, np.diag([size, size, 2, 1]))
    image.header.set_xyzt_units("micron", "msec")
    nibabel.save(image, path)
    return path


def write_hdf5(path, array, order="zcyx", size=0.5, name="volume/data"):
    steps = {"z": 2000, "y": size * 1000, "x": size * 1000, "c": 0}
    with pytest.importorskip("h5py").File(path, "a") as file:
        stored = array.transpose(["zcyx".index(axis) for axis in order])
        dataset = file.create_dataset(name, data=stored, compression="gzip")
        tags = [{"key": key, "typeFlags": 2, "resolution": steps[key]} for key in order]
        dataset.attrs["axistags"] = json.dumps({"axes": tags})
        dataset.attrs["axis_units"] = json.dumps(dict.fromkeys("zyx", "nm"))
    return path


def write_dicom(folder, volume, size=0.5, series="1.2.3", depths=None, **attributes):
    """Write a file a slice, without a suffix, and named in no order."""
    pydicom = pytest.importorskip("pydicom")
    folder.mkdir(exist_ok=True)
    for at, plane in enumerate(volume):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID = pydicom.uid.CTImageStorage
        dataset.set_pixel_data(plane, "MONOCHROME2", 8 * plane.itemsize)
        dataset.SeriesInstanceUID, dataset.InstanceNumber = series, at
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        dataset.ImagePositionPatient = [0, 0, depths[at] if depths else 2.5 * at]
        dataset.PixelSpacing = [size / 1000] * 2
        dataset.update(attributes)
        dataset.save_as(folder / f"{series}.{(at * 7 + 3) % 11}", enforce_file_format=True)
    return folder


def write_slices(folder, volume, name="slice_{}.tif"):
    folder.mkdir(exist_ok=True)
    for at, plane in enumerate(volume, 8):
        tifffile.imwrite(folder / name.format(at), plane)
    return folder


def write_zarr(path, array, size=0.5, names=(), time_scale=1, translation=None):
    """The array may also be (T, Z, C, Y, X)."""
    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    time = {"name": "t", "type": "time", "unit": "minute"}
    transforms = [{"type": "scale", "scale": [time_scale, 1, 2000, size * 1000, size * 1000]}]
    transforms += [{"type": "translation", "translation": translation}] if translation else []
    multiscale = {
        "axes": [time, {"name": "c", "type": "channel"}, *space],
        "datasets": [{"path": "0", "coordinateTransformations": transforms}],
    }
    omero = {"channels": [{"label": name} for name in names]}
    ome = {"version": "0.5", "multiscales": [multiscale], "omero": omero}
    group = zarr.create_group(path, attributes={"ome": ome})
    group.create_array("0", data=np.array(array, ndmin=5).swapaxes(1, 2))
    return path


def write_plate(path, wells):
    """By well, such as "B/3": its fields."""
    plate = {"wells": [{"path": well} for well in wells]}
    root = zarr.create_group(path, attributes={"ome": {"version": "0.5", "plate": plate}})
    for well, fields in wells.items():
        images = [{"path": str(at)} for at in range(len(fields))]
        root.create_group(well, attributes={"ome": {"well": {"images": images}}})
        for at, field in enumerate(fields):
            write_zarr(path / well / str(at), field)
    return path


def write_ome_set(folder, volume, companion=False):
    """Write a file a plane, each with all the XML, or else with a pointer to a companion file."""
    folder.mkdir(exist_ok=True)
    names = [f"part{z}.ome.tif" for z in range(len(volume))]
    entries = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{z}</UUID>'
        "</TiffData>"
        for z, name in enumerate(names)
    )
    depth, height, width = volume.shape
    image = (
        f'<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="{volume.dtype}" '
        f'SizeX="{width}" SizeY="{height}" SizeZ="{depth}" SizeC="1" SizeT="1">'
        f'<Channel ID="Channel:0" SamplesPerPixel="1"/>{entries}</Pixels></Image>'
    )
    root = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        'UUID="urn:uuid:{}">{}</OME>'
    )
    if companion:
        (folder / "set.companion.ome").write_text(root.format("companion", image))
        image = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:companion"/>'
    for z, name in enumerate(names):
        invented = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER", "metadata": None}
        tifffile.imwrite(folder / name, volume[z], description=root.format(z, image), **invented)
    return [folder / name for name in names]


def write_micro_manager(path, frames, positions, times):
    """Write an image stack file from 16-bit planes by (time, position)."""
    summary = {"MicroManagerVersion": "2.0", "Prefix": "run", "Frames": times, "Channels": 1}
    summary |= {"Positions": positions, "Slices": 1, "PixelSize_um": 5.2, "Interval_ms": 5000}
    text = json.dumps(summary).encode().ljust(256)
    body, index, at = b"", b"", 40 + len(text)
    for number, ((time, position), plane) in enumerate(frames.items(), 1):
        (height, width), end = plane.shape, at + 162 + plane.nbytes
        tags = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: at + 162, 277: 1}
        tags |= {278: height, 279: plane.nbytes, 284: 1, 296: 1, 339: 1}
        page = b"".join(struct.pack("<HHII", code, 4, 1, value) for code, value in tags.items())
        page += struct.pack("<HHII", 51123, 2, 8, end)
        following = (end + 8) * (number < len(frames))
        body += struct.pack("<H", 13) + page + struct.pack("<I", following)
        body += plane.tobytes() + b'{"a":1}\0'
        index += struct.pack("<5I", 0, 0, time, position, at)
        at = end + 8
    start = struct.pack("<4sIII16xII", b"II*\0", 40 + len(text), 54773648, at, 2355492, len(text))
    path.write_bytes(start + text + body + struct.pack("<II", 3453623, len(frames)) + index)
    return path
