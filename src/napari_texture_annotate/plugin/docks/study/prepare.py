"""The tab for what comes before annotating: metadata, existing annotations and a region."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from magicgui import widgets
from napari.layers import Layer

from .... import exchange
from ....errors import InputError
from ....images import Image, open_image
from ....parallel import Progress
from ....project.project import Project
from ... import dialogs
from ...layers.image_loader import is_marked
from ...layers.region import limit_to_region
from ...layers.user_layers import Importer, importer, user_layers
from ...wording import counted
from ...workspace import Workspace
from ..widgets.basic import Policy, button, heading, row, scrolling, text, tip

if TYPE_CHECKING:
    from ....exchange import Imported
    from ....project.model import Model

ANNOTATION_FILES = "Annotations (*.csv *.tsv *.txt *.geojson *.json *.tif *.tiff *.png)"
MODEL_SUFFIX = ".texmodel"
MODEL_FILES = f"Models (*{MODEL_SUFFIX})"


def _captioned(caption: str, field: widgets.Widget) -> widgets.Container:
    label = widgets.Label(value=caption)
    label.native.setFixedWidth(105)
    return row(label, field)


class PrepareTab:
    def __init__(self, workspace: Workspace) -> None:
        self._session, self._derived = workspace.session, workspace.derived
        self.about = text()
        self.axes = self._field(
            self._set_axes, "As stored, such as ZYX or CYX. S is the colour of an RGB image"
        )
        self.pixel_size = self._field(self._set_pixel_size, "In micrometres: one; Y, X; or Z, Y, X")
        self.pixel_size.native.setPlaceholderText("unknown")
        self.group = self._field(self._set_group, "Such as treated. By default, the folder's name")
        self.for_all = widgets.CheckBox(text="Set these for all listed images")
        self.layer = widgets.ComboBox(choices=self._layer_choices)
        self.layer.native.setPlaceholderText("Add Labels, Shapes or Points")
        self.layer.native.setSizePolicy(Policy.Ignored, Policy.Fixed)
        self.as_examples = button(
            "As examples",
            self._import_layer,
            "A feature called name, label or class gives the "
            "labels. Without one, shapes and points are of the label being taught",
        )
        self.as_region = button(
            "As region", self._set_region, "Label and measure only inside it, on every plane"
        )
        self.lift = button("Lift region", self._lift_region, "Work on the whole image again")
        self.from_file = button(
            "File…", self._import_file, "A table of points, QuPath GeoJSON or a label image"
        )
        self.from_folder = button(
            "Folder…", self._import_folder, "Label images or GeoJSON, named after the images"
        )
        self.from_model = button(
            "Model…", self._bring_label, "Bring a label that a saved model has learned"
        )
        self.widget = scrolling(
            heading("This image"),
            self.about,
            _captioned("Axes", self.axes),
            _captioned("Pixel size (µm)", self.pixel_size),
            _captioned("Group", self.group),
            self.for_all,
            heading("Import examples"),
            row(self.from_file, self.from_folder, self.from_model),
            heading("Use a layer"),
            self.layer,
            row(self.as_examples, self.as_region, self.lift),
        )

    def refresh(self) -> None:
        state, image = self._session.state, self._session.image
        image = state.images.get(image.name) if image else None
        self.layer.reset_choices()
        self.widget.enabled = image is not None
        self.as_examples.enabled = self.as_region.enabled = bool(self.layer.choices)
        if image is None:
            self.about.value = "There is no image in view."
            return
        planes = f"{image.planes:,} planes of " * (image.planes > 1)
        self.about.value = (
            f"{image.name}: {planes}{image.width:,} \N{MULTIPLICATION SIGN} {image.height:,} "
            f"pixels, {counted(image.channels, 'channel')}"
        )
        self.lift.enabled = image.name in state.regions
        sizes = list(dict.fromkeys(f"{side:.6g}" for side in image.pixel_size or ()))
        if image.pixel_size and image.z_spacing:
            sizes = [f"{side:.6g}" for side in (image.z_spacing, *image.pixel_size)]
        for field, value in (
            (self.axes, image.header.axes.replace(".", "")),
            (self.pixel_size, ", ".join(sizes)),
            (self.group, state.group(image.name)),
        ):
            if not field.native.isModified():
                field.value = value

    def _field(self, apply: Callable[[Project, list[Image], str], None], about: str) -> Any:
        """Return a line that takes effect on Enter, or when it is left after typing."""
        field = widgets.LineEdit(tooltip=tip(about))

        def enter(always: bool) -> None:
            session, typed = self._session, field.native.isModified()
            field.native.setModified(False)
            if session.image and (typed or always):
                names = session.order if self.for_all.value else [session.image.name]
                with session.edit() as project:
                    apply(project, [project.images[name] for name in names], field.value.strip())
                self.refresh()

        field.native.returnPressed.connect(partial(enter, True))
        field.native.editingFinished.connect(partial(enter, False))
        return field

    def _set_axes(self, project: Project, images: list[Image], axes: str) -> None:
        new = [open_image(image, axes=axes) for image in images]
        reshaped = [
            image.name
            for image, other in zip(images, new, strict=True)
            if (image.planes, image.sizes) != (other.planes, other.sizes)
        ]
        if not reshaped:
            project.replace_images(new)
            return
        groups = project.state.groups
        for image in images:
            if is_marked(project.state, image.name):
                raise InputError(
                    f"What is marked on {image.name!r} would not fit the axes {axes}: "
                    "remove it first."
                )
            project.remove_image(image.name)
        for image in project.add_images(new):
            if image.name in groups:
                project.set_group(image.name, groups[image.name])

    def _set_pixel_size(self, project: Project, images: list[Image], typed: str) -> None:
        # A comma before a space separates, and any other is a decimal comma.
        parts = typed.replace(", ", " ").replace(",", ".").split()
        try:
            size = [float(part) for part in parts]
        except ValueError:
            raise InputError(f"A pixel size is like 0.5, or 0.5, 0.25; not {typed!r}.") from None
        project.replace_images(open_image(image, pixel_size=size) for image in images)

    def _set_group(self, project: Project, images: list[Image], group: str) -> None:
        for image in images:
            project.set_group(image.name, group)

    def _layer_choices(self, _: object) -> list[tuple[str, Layer]]:
        """List the layers of the image in view, and then those of the others."""
        image, here, elsewhere = self._session.image, [], []
        for layer in user_layers(self._session):
            owner = self._derived.image_of(layer)
            if owner is None or (image and owner == image.name):
                here.append((layer.name, layer))
            else:
                elsewhere.append((f"{layer.name} (of {owner})", layer))
        return here + elsewhere

    def _set_region(self) -> None:
        session, layer = self._session, self.layer.value
        if session.image and layer is not None:
            limit_to_region(session, layer)

    def _lift_region(self) -> None:
        if image := self._session.image:
            with self._session.edit() as project:
                project.set_region(image.name, None)

    def _import_layer(self) -> None:
        session, layer = self._session, self.layer.value
        if session.image and layer is not None:
            self._import(importer(layer, session))

    def _import_file(self) -> None:
        session = self._session
        if session.image and (path := dialogs.file_to_open("Import examples", ANNOTATION_FILES)):
            from ....exchange.reading.matching import Matcher

            # A file that is named after no image is for the one in view.
            image = Matcher(session.state.images).annotated_by(path) or session.image
            self._import(partial(exchange.import_examples, path=path, image=image.name))

    def _import_folder(self) -> None:
        if path := dialogs.folder("Import examples"):
            self._import(partial(exchange.import_examples, path=path))

    def _import(self, read: Importer) -> None:
        """Read into a draft behind the window, then add to the project what the draft gained."""
        session, before = self._session, self._session.state
        draft = Project.of_state(before)

        def done(imported: Imported) -> None:
            with session.edit() as project:
                for new in draft.labels.values():
                    if new.name not in before.labels:
                        project.add_label(new.name, new.value, colour=new.colour)
                project.add_examples(draft.examples[len(before.examples) :])
                session.jobs.soon(partial(session.say, imported.summary))

        session.jobs.start("import", lambda _: read(draft), done, activity="Importing")

    def _bring_label(self) -> None:
        path = dialogs.file_to_open("Bring a label from a model", MODEL_FILES)

        def load(path: Path, _: Progress) -> Model:
            from ....project.model import Model

            return Model.load(path)

        def choose(model: Model) -> None:
            if name := dialogs.one_of("The label to bring", list(model.label_table)):
                with self._session.edit() as project:
                    self._session.choose(project.bring_label(model, name).value)

        if path:
            self._session.jobs.start(
                "bring", partial(load, path), choose, activity="Reading the model"
            )
