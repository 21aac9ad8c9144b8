"""The commands' signatures and help. Their work is done by `Project` and `exchange`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, echo

from . import options
from .console import conclude, plain_errors, working
from .display import has_window, require_window

DEMO_FOLDER = Path("texture-annotate-demo")


def demo(
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="Write labels and a picture, with no window."),
    ] = None,
    samples: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the simulated images of the manual's jobs, and stop."),
    ] = None,
) -> None:
    """Try it on bundled images.

    Without a display, it writes into ./texture-annotate-demo.
    """
    if samples:
        with plain_errors():
            from ..samples import jobs

            echo("\n".join(map(str, jobs.write(samples))))
        return
    if out is None and has_window():
        from ..plugin import launch

        launch.demo()
        return
    out = out or DEMO_FOLDER
    with working() as progress:
        from . import work

        outcome = work.demo(out, progress)
    conclude(outcome, out)


def open_window(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Images, folders or one project.")
    ] = None,
) -> None:
    """Open images, folders or a project in napari."""
    with plain_errors():
        from ..images import find_images

        find_images(paths or [])  # A mistyped path is better told here than in a window.
        require_window()
        from ..plugin import launch

        launch.open_paths(paths or [])


def label(
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Image files or folders.")],
    out: options.Out,
    examples: Annotated[
        list[Path] | None,
        Option(
            "--examples",
            "-e",
            metavar="FILE",
            help="A table of points, QuPath GeoJSON, a label image, or a folder of them. "
            "May be given several times.",
        ),
    ] = None,
    objects: Annotated[list[str] | None, options.OBJECTS] = None,
    partial: Annotated[
        bool, Option("--partial", help="The --objects are only some of those in their images.")
    ] = False,
    count: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL", help="Also count this label's objects. May be given several times."
        ),
    ] = None,
    min_object: Annotated[
        int | None, Option(metavar="PIXELS", help="Leave out smaller objects.")
    ] = None,
    max_object: Annotated[
        int | None, Option(metavar="PIXELS", help="Leave out larger objects.")
    ] = None,
    exclude_border: Annotated[
        bool, Option("--exclude-border", help="Leave out the objects on the image's border.")
    ] = False,
    planar: Annotated[
        bool, Option("--planar", help="Each plane of a volume has its own objects.")
    ] = False,
    formats: options.Formats = None,
    masks: options.Masks = False,
    confidence: options.Confidence = False,
    scores: options.Scores = False,
    background: options.Background = None,
    min_size: options.MinSize = None,
    report: options.Report = False,
    histograms: options.Histograms = None,
    save_project: Annotated[
        Path | None, Option(metavar="FILE", help="Also save a project, to go on in napari.")
    ] = None,
    save_model: options.SaveModel = None,
    models: Annotated[
        str, Option(metavar="NAMES", help="default, paper, deep, or a list such as MSAR,HIST-D.")
    ] = "default",
    spread: Annotated[
        str, Option(metavar="HOW", help="How far labels go: covers, similar or everything.")
    ] = "similar",
    patch_size: Annotated[int | None, Option(metavar="PIXELS", help="A patch's side.")] = None,
    downsample: Annotated[
        float | None,
        Option(metavar="FACTOR", help="Work this many times coarser.  [default: follow the marks]"),
    ] = None,
    weights: options.Weights = None,
    axes: options.Axes = None,
    pixel_size: options.PixelSize = None,
    channels: options.Channels = None,
    slices: options.Slices = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Label images from examples in a file, or find objects like those of some masks."""
    if not (examples or objects):
        raise BadParameter("give --examples, --objects or both.")
    if (min_object or max_object or exclude_border or planar) and not (count or objects):
        raise BadParameter("the options for objects need --count or --objects.")
    with working() as progress:
        from . import work

        project = work.new_project(
            models, spread, patch_size=patch_size, downsample=downsample, weights=weights
        )
        work.check_destinations(save_project, save_model, overwrite=overwrite)
        reading = options.reading(axes, pixel_size, channels, slices)
        if not slices:
            work.offer_slices(images)
        sources = options.object_sources(objects or [])
        unread = work.fill(project, images, examples or [], reading, progress, sources)
        work.define_objects(
            project,
            count or [],
            work.read_objects(project, sources, unread, progress),
            complete=not partial,
            min_pixels=min_object,
            max_pixels=max_object,
            exclude_border=exclude_border,
            planar=planar,
        )
        work.adjust(project, background, min_size)
        outputs = work.outputs(formats, masks=masks, confidence=confidence, scores=scores)
        wishes = options.reporting(report, histograms)
        outcome = work.export(project, out, outputs, wishes, overwrite, save_model, progress)
        outcome.failed |= unread
        if save_project:
            project.save(save_project)
    conclude(outcome, out)


def apply(
    model: Annotated[Path, Argument(metavar="MODEL", help="A saved model, or a saved project.")],
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Image files or folders.")],
    out: options.Out,
    formats: options.Formats = None,
    masks: options.Masks = False,
    confidence: options.Confidence = False,
    scores: options.Scores = False,
    background: options.Background = None,
    min_size: options.MinSize = None,
    report: options.Report = False,
    histograms: options.Histograms = None,
    weights: options.Weights = None,
    axes: options.Axes = None,
    pixel_size: options.PixelSize = None,
    channels: options.Channels = None,
    slices: options.Slices = False,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Label new images with a saved model.

    It goes on past a bad file. Run again, it does only what is missing or has changed.
    """
    with working() as progress:
        from ..exchange import apply_model
        from . import work

        if not slices:
            work.offer_slices(inputs)
        outcome = apply_model(
            work.adjusted(work.model_of(model, weights, progress), background, min_size),
            inputs,
            out,
            work.outputs(formats, masks=masks, confidence=confidence, scores=scores),
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
            **options.reporting(report, histograms),
            **options.reading(axes, pixel_size, channels, slices),
        )
    conclude(outcome, out)


def export(
    project: options.ProjectFile,
    out: options.Out,
    formats: options.Formats = None,
    masks: options.Masks = False,
    confidence: options.Confidence = False,
    scores: options.Scores = False,
    background: options.Background = None,
    min_size: options.MinSize = None,
    examples: Annotated[bool, Option("--examples", help="Also write the examples alone.")] = False,
    report: Annotated[bool, Option(help="Write report.html.")] = True,
    histograms: options.Histograms = None,
    save_model: options.SaveModel = None,
    relink: options.Relink = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a project's labels, tables and report."""
    with working() as progress:
        from . import work

        work.check_destinations(None, save_model, overwrite=overwrite)
        outputs = work.outputs(
            formats, masks=masks, confidence=confidence, scores=scores, examples=examples
        )
        opened = work.open_project(project, relink)
        work.adjust(opened, background, min_size)
        wishes = options.reporting(report, histograms)
        outcome = work.export(opened, out, outputs, wishes, overwrite, save_model, progress)
    conclude(outcome, out)


def measure(
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Image files or folders.")],
    objects: Annotated[list[str], options.OBJECTS],
    out: options.Out,
    axes: options.Axes = None,
    pixel_size: options.PixelSize = None,
    slices: options.Slices = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure and count the objects that another program found.

    Nothing is learned. It writes the tables of objects, counts, images and groups.
    """
    with working() as progress:
        from . import work

        reading = options.reading(axes, pixel_size, None, slices)
        sources = options.object_sources(objects)
        outcome = work.measure(images, sources, reading, out, overwrite, progress)
    conclude(outcome, out)


def index(project: options.ProjectFile, scheduler: options.Scheduler = None) -> None:
    """Describe a project's images ahead of time.

    The features go into the cache, from which the project then opens quickly.
    """
    with working() as progress:
        from ..exchange import index_project

        count = index_project(project, scheduler=scheduler, progress=progress)
    echo(f"{count:,} image{'s' * (count != 1)} indexed.")


def score(
    project: options.ProjectFile,
    truth: Annotated[
        list[Path],
        Argument(
            metavar="TRUTH...",
            help="Label images or GeoJSON named like the images, or their folders.",
        ),
    ],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="Also write the tables as CSV."),
    ] = None,
    background: Annotated[
        bool, Option("--background", help="Take 0 in the truth for no label, not for unknown.")
    ] = False,
    objects: Annotated[
        bool,
        Option("--objects", help="The truth numbers each object: give F1 and the count's error."),
    ] = False,
    kind: Annotated[
        str | None, Option("--class", metavar="NAME", help="Score the objects of this class alone.")
    ] = None,
    relink: options.Relink = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a project's labels or objects against ground truth."""
    with working() as progress:
        from . import work

        opened = work.open_project(project, relink)
        scores = work.score(opened, truth, background, kind or objects or None, progress)
        if out:
            work.save_tables(scores.tables, out, overwrite=overwrite)
    echo(scores)
