"""Set up everything in .venv, then run the demo or the tests. It needs only Python 3.11 or later.

python scripts/dev.py demo [--out DIR]     the main job, in a napari window
python scripts/dev.py test [PYTEST ARGS]   the tests, with real windows under Xvfb on Linux
python scripts/dev.py deep [PYTEST ARGS]   the tests that need torch, on its CPU build
python scripts/dev.py lint                 ruff on all code, and mypy on the source
python scripts/dev.py lowest [PYTEST ARGS] the core's tests, on the lowest versions allowed
"""

import argparse
import ctypes.util
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
LOWEST_ENVIRONMENT = ENVIRONMENT / "lowest"
DEEP_ENVIRONMENT = ENVIRONMENT / "deep"
BIN = "Scripts" if os.name == "nt" else "bin"
PROGRAMS = ENVIRONMENT / BIN
LINUX = sys.platform == "linux"

# What Qt and OpenGL load on Linux, with the Debian and Ubuntu package that holds each.
LIBRARIES = {
    "GL": "libgl1",
    "EGL": "libegl1",
    "dbus-1": "libdbus-1-3",
    "fontconfig": "libfontconfig1",
    "glib-2.0": "libglib2.0-0",
    "xkbcommon-x11": "libxkbcommon-x11-0",
    "xcb-cursor": "libxcb-cursor0",
    "xcb-icccm": "libxcb-icccm4",
    "xcb-keysyms": "libxcb-keysyms1",
    "xcb-shape": "libxcb-shape0",
}
VIRTUAL_SCREEN = {"xvfb-run": "xvfb libgl1-mesa-dri", "xauth": "xauth"}

LOWEST_EXTRAS = "cluster,formats,media"
# What the tests below import besides the package's own dependencies.
LOWEST_TOOLS = [
    "hypothesis",
    "lxml",
    "napari-ome-zarr",
    "pylibCZIrw",
    "pytest",
    "xsdata<27",
    "yaozarrs",
]
# Between them, these reach every dependency that needs no window.
LOWEST_TESTS = [
    "tests/images",
    "tests/cli",
    "tests/exchange/test_batch.py::test_a_cluster_indexes_into_the_cache",
    "tests/exchange/test_batch.py::test_objects_are_exported_and_applied_without_texture_labels",
    "tests/exchange/test_report.py",
    "tests/exchange/test_writers.py",
    "tests/reading/test_tables.py",
    "tests/search/test_sound.py",
    "tests/storage/test_saving.py",
]

# On Linux, a plain "torch" is the CUDA build of several gigabytes. timm is left out, since its
# torchvision must come from the same place as torch.
DEEP_PACKAGES = ["torch==2.13.0" + "+cpu" * LINUX, "transformers"]
DEEP_TESTS = ["tests/objects/test_sam.py"]


def run(*command: str | Path, **options: object) -> None:
    """Run a command in the checkout, and end with its exit code if it fails."""
    options.setdefault("cwd", ROOT)
    if code := subprocess.run(command, **options).returncode:
        sys.exit(code)


def missing_packages(virtual_screen: bool) -> list[str]:
    missing = [package for name, package in LIBRARIES.items() if not ctypes.util.find_library(name)]
    for program, packages in VIRTUAL_SCREEN.items():
        if virtual_screen and not shutil.which(program):
            missing += packages.split()
    return missing


def install_system_packages(packages: list[str]) -> None:
    """Install them if that needs no password, and otherwise print the line that does."""
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    install = ["apt-get", "install", "-y", "--no-install-recommends", *packages]
    allowed = not sudo or (
        shutil.which("sudo") and not subprocess.run([*sudo, "true"], capture_output=True).returncode
    )
    if not (allowed and shutil.which("apt-get")):
        sys.exit(
            "Qt needs system libraries that are missing. On Debian or Ubuntu, this installs them:\n"
            f"sudo apt-get update && sudo {' '.join(install)}"
        )
    run(*sudo, "apt-get", "update")
    run(*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *install)


def install_project(extras: str, *more: str, environment: Path = ENVIRONMENT) -> None:
    """Install the checkout and `more`, unless they are there already as they are now declared."""
    declared = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))
    digest = hashlib.sha256(declared + bytes(ROOT) + " ".join(more).encode()).hexdigest()
    stamp = environment / f"installed-{extras}"
    if stamp.exists() and stamp.read_text() == digest:
        return
    if not shutil.which("pip", path=environment / BIN):
        venv.create(environment, with_pip=True, symlinks=os.name != "nt")
    run(environment / BIN / "python", "-m", "pip", "install", "--editable", f".[{extras}]", *more)
    stamp.write_text(digest)


def lowest_versions() -> list[str]:
    """Pin each dependency to the lower bound that pyproject.toml gives it."""
    import tomllib  # Here, so that an older Python gets as far as being told so.

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = (project["optional-dependencies"][name] for name in LOWEST_EXTRAS.split(","))
    requirements = [each for group in (project["dependencies"], *extras) for each in group]
    return [re.sub(r">=([^,]+).*", r"==\1", requirement) for requirement in requirements]


def test_lowest(arguments: list[str]) -> None:
    if sys.version_info[:2] != (3, 11):
        print("Skipped: the lowest versions are tested on the lowest Python, 3.11.")
        return
    more = ["--no-compile", *lowest_versions(), *LOWEST_TOOLS]
    install_project(LOWEST_EXTRAS, *more, environment=LOWEST_ENVIRONMENT)
    # Otherwise two versions of numba would overwrite each other's compiled kernels.
    own_cache = {**os.environ, "NUMBA_CACHE_DIR": str(LOWEST_ENVIRONMENT / "numba")}
    run(LOWEST_ENVIRONMENT / BIN / "pytest", *(arguments or LOWEST_TESTS), env=own_cache)


def install_deep() -> None:
    """Make an environment that adds torch to the usual one, whose tests must pass without it."""
    venv.create(DEEP_ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    usual, own = (
        sysconfig.get_path("purelib", "venv", {"base": str(folder)})
        for folder in (ENVIRONMENT, DEEP_ENVIRONMENT)
    )
    Path(own, "usual.pth").write_text(f"import site; site.addsitedir({usual!r})\n")
    install = [DEEP_ENVIRONMENT / BIN / "python", "-m", "pip", "install", "--no-compile"]
    if subprocess.run([*install, *DEEP_PACKAGES]).returncode:
        sys.exit(
            "If pip found no CPU build of torch, set PIP_EXTRA_INDEX_URL to the index that "
            "PyTorch's installation guide gives for it."
        )


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  (this runs before anything checks the version)
        sys.exit(f"Python 3.11 or later is needed, and this is {sys.version.split()[0]}.")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["demo", "test", "deep", "lint", "lowest"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the job")
    options = parser.parse_args()
    if options.job == "lowest":
        test_lowest(options.arguments)
        return

    window = options.job == "demo" and {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    virtual_screen = LINUX and options.job in ("test", "deep")
    if LINUX and (window or virtual_screen) and (packages := missing_packages(virtual_screen)):
        install_system_packages(packages)
    install_project("qt" if options.job == "demo" else "dev")
    pytest = [PROGRAMS / "pytest", *options.arguments]
    if options.job == "deep":
        install_deep()
        tests = options.arguments or DEEP_TESTS
        pytest = [DEEP_ENVIRONMENT / BIN / "python", "-m", "pytest", "-rs", *tests]

    if options.job == "demo":
        run(PROGRAMS / "texture-annotate", "demo", *options.arguments, cwd=None)
    elif options.job == "lint":
        run(PROGRAMS / "ruff", "check", ".")
        run(PROGRAMS / "ruff", "format", "--check", ".")
        run(PROGRAMS / "mypy")
    elif virtual_screen:
        xvfb = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1440x900x24"]
        on_xvfb = {**os.environ, "QT_QPA_PLATFORM": "xcb"}
        run(*xvfb, *pytest, env=on_xvfb)
    else:
        run(*pytest)


if __name__ == "__main__":
    main()
