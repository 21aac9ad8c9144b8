import csv

import numpy as np
import pytest
from painted import GRASS, ROAD, SKY, bands, painted
from scipy import ndimage
from skimage import data, draw
from typer.testing import CliRunner
from yards import save_yard, yard_project

from napari_texture_annotate import InputError, Model, Project, exchange
from napari_texture_annotate.cli import app


def _rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _taught(scenes, examples, **options):
    project = painted(scenes, **options)
    for category, images in examples.items():
        project.add_category(category, images)
    return project


LANDSCAPES = {
    **{f"open {n}": bands((SKY, n), (GRASS, 100 - n)) for n in (35, 45, 50)},
    **{f"mirrored {n}": bands((GRASS, 100 - n), (SKY, n)) for n in (35, 45, 50)},
    **{f"street {n}": bands((SKY, 5), (0, 95 - n), (ROAD, n)) for n in (30, 50, 70)},
    "blank": bands((0, 100)),
}


def test_layout_and_mix_sort_the_other_images_and_each_rule_is_a_query():
    examples = {
        "open": ["open 35", "open 50"],
        "mirrored": ["mirrored 35", "mirrored 50"],
        "street": ["street 30", "street 70"],
    }
    result = _taught(LANDSCAPES, examples).propagate()
    truth = {name: name.split()[0] for name in LANDSCAPES} | {"blank": None}
    assert result.categories() == truth
    for category, rule in result.rules().items():
        members = {name for name in truth if truth[name] == category}
        assert set(result.find(rule)) == set(result.find(category)) == members
    assert result.find("street and wet road > 40%") == ["street 70", "street 50"]


def test_one_category_alone_is_what_its_examples_have_in_common():
    result = _taught(LANDSCAPES, {"outdoor, open": ["open 35", "open 50"]}).propagate()
    assert "sky in top" in result.rules()["outdoor, open"]
    assert sorted(result.find("outdoor, open")) == ["open 35", "open 45", "open 50"]


def test_a_mix_is_cut_between_the_examples_and_one_mistaken_example_is_outvoted():
    rng = np.random.default_rng(0)
    shares = [*range(10, 40, 3), *range(60, 90, 3)]
    scenes = {str(n): np.where(rng.random((100, 100)) < n / 100, 1, 2) for n in shares}
    examples = {"benign": ["10", "16", "22", "28", "34", "78"], "malignant": ["60", "72", "84"]}
    result = _taught(scenes, examples, names={"gland": 1, "stroma": 2}).propagate()
    expected = {str(n): "malignant" if n > 50 and n != 78 else "benign" for n in shares}
    assert result.categories() == expected


@pytest.mark.parametrize("examples", [2, 3])
def test_tissue_is_sorted_by_its_mix_and_not_by_where_that_happens_to_lie(examples):
    rng, with_places, right = np.random.default_rng(0), 0, []

    def tissue(share):
        field = ndimage.gaussian_filter(rng.normal(size=(48, 48)), 7, mode="wrap")
        return np.where(field < np.quantile(field, rng.normal(share, 0.05)), 1, 2)

    kinds = {"benign": 0.65, "malignant": 0.35}
    for _ in range(10):
        scenes = {f"{kind} {n}": tissue(share) for kind, share in kinds.items() for n in range(7)}
        given = {kind: [f"{kind} {n}" for n in range(examples)] for kind in kinds}
        result = _taught(scenes, given, names={"gland": 1, "stroma": 2}).propagate()
        with_places += any(" in " in rule or " above " in rule for rule in result.rules().values())
        right += [name.split()[0] == kind for name, kind in result.categories().items()]
    assert with_places <= 1
    assert np.mean(right) > 0.95


@pytest.mark.parametrize("name", ["not", "mostly", "with", "category", 'a,b/"c"', "20%", "in top"])
def test_rules_stay_queries_whatever_the_names(name):
    scenes = {"a": bands((1, 50), (2, 50)), "b": bands((2, 100)), "c": bands((1, 40), (2, 60))}
    project = _taught(scenes, {name: "a", "other": "b"}, names={name: 1, "x": 2})
    result = project.propagate()
    assert result.find(result.rules()[name]) == ["a", "c"]
    assert result.categories()["c"] == name


def test_examples_that_cannot_be_told_apart_give_no_rule():
    scenes = dict.fromkeys("abc", LANDSCAPES["open 50"])
    result = _taught(scenes, {"first": "a", "second": "b", "none": []}).propagate()
    assert result.rules() == {"first": "", "second": "", "none": ""}
    assert result.categories() == {"a": "first", "b": "second", "c": None}


def test_edits_are_checked_undone_and_saved(tmp_path):
    project = _taught(LANDSCAPES, {"a": ["open 35", "blank"], "b": "blank"})
    assert project.categories == {"a": {"open 35"}, "b": {"blank"}}
    for name, images in (" ", "blank"), (3, "blank"), ("a", ["blank", "nowhere"]):
        with pytest.raises(InputError):
            project.add_category(name, images)
    project.uncategorise("blank")
    project.remove_category("a")
    assert project.categories == {"b": set()}
    project.undo()
    project.save(tmp_path / "project")
    assert Project.open(tmp_path / "project").categories == {"a": {"open 35"}, "b": set()}


def _spots(count, seed):
    image = np.random.default_rng(seed).normal(60, 3, (160, 160))
    masks = [np.zeros(image.shape, bool) for _ in range(count)]
    for number, mask in enumerate(masks):
        mask[draw.disk(np.multiply(divmod(number, 3), 50) + 30, 12)] = True
        image[mask] += 120
    return image.astype(np.uint8), masks


def test_objects_are_counted_in_queries_and_rules():
    project, counts = Project(), (4, 0, 1, 2, 7, 8)
    for count in counts:
        project.add_image(_spots(count, count)[0], name=str(count))
    project.define_object("cell", parts=["body"])
    for mask in _spots(4, 4)[1]:
        project.add_object("4", "cell", parts={"body": mask})
    project.mark_complete("4", "cell")
    project.add_category("crowded", "8")
    project.add_category("sparse", "2")
    result = project.propagate()
    assert result.find("cells >= 4") == result.find("more than 3 cells") == ["8", "7", "4"]
    assert result.find("count(cell) = 2") == result.find("2 cells") == ["2"]
    assert result.find("no cells") == ["0"]
    assert result.categories(["1", "7"]) == {"1": "sparse", "7": "crowded"}
    with pytest.raises(InputError, match="no percentage"):
        result.find("cell > 20%")
    project.add_image(np.stack([_spots(2, 2)[0]] * 3), name="film", axes="TYX")
    assert project.propagate().find("2 cells") == ["2", "film"]


def test_categories_reach_tables_saved_models_and_the_command_line(tmp_path):
    mixed = save_yard(tmp_path / "in" / "mixed.tif")
    project = yard_project(mixed, data.grass()[:128, :192], data.grass()[200:328, :192])
    project.add_category("=walled", "mixed.tif")
    project.add_category("lawn", "image")
    result = project.propagate()
    exchange.export(result, tmp_path / "out")
    expected = {"mixed.tif": "'=walled", "image": "lawn", "image (2)": "lawn"}
    for table in "areas.csv", "categories.csv":
        assert {r["image"]: r["category"] for r in _rows(tmp_path / "out" / table)} == expected

    result.save_model(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert model.apply(data.grass()[300:428, :192]).categories() == {"image": "lawn"}
    exchange.apply_model(model, [save_yard(tmp_path / "new.tif", 9)], tmp_path / "applied")
    [row] = _rows(tmp_path / "applied" / "categories.csv")
    assert (row["category"], row["rule"]) == ("'=walled", result.rules()["=walled"])

    project.save(saved := tmp_path / "project")
    found = CliRunner().invoke(app, ["find", str(saved), "not lawn", "--paths"])
    assert (found.exit_code, found.stdout) == (0, f"{mixed}\n")
    refused = CliRunner().invoke(app, ["find", str(saved), "not lwan"])
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert refused.stderr.endswith("did you mean 'lawn'?\nnot lwan\n    ^^^^\n")
