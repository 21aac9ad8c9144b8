"""Explanations, confidence and suggestions say what is true."""

import numpy as np
import pytest
from textures import NAMES, SIDE, dab, strip, taught

from napari_texture_annotate import Project


@pytest.fixture(scope="module")
def result():
    return taught().propagate()


@pytest.mark.parametrize("point", [(0, 0), (77, 158), (159, 321), (100, 400)])
def test_terms_sum_to_the_score(result, point):
    reason = result.why("b", point)
    assert set(reason.terms) == {*result.models, "your corrections"}
    assert sum(reason.terms.values()) == pytest.approx(reason.score, abs=1e-3)
    assert reason.label == (None, *NAMES)[result.labels("b")[point]]


def test_why_tells_examples_from_the_rest_and_finds_the_nearest(result):
    assert result.why("a", (30, 40)).kind == "example"
    assert result.why("b", (80, 80)).kind == "voted"
    nearest = result.why("a", (80, 110)).nearest
    assert [label for label, _ in nearest] == ["brick"] * 3
    place = nearest[0][1]
    assert place.image == "a"
    assert np.hypot(place.y - 80, place.x - 110) <= 8


def test_the_model_that_tells_the_labels_apart_gets_the_credit():
    project, rng = Project(models=["colour", "streaks"]), np.random.default_rng(0)
    project.add_image(rng.normal(np.arange(256) // 128, 0.2, (128, 256)), name="a")
    for label, x in ("dark", 60), ("light", 200):
        project.add_label(label)
        project.add_example("a", label, mask=np.ones((60, 60)), origin=(30, x - 30))
    shares = project.propagate().explain("light").shares
    assert shares["colour"] > 0.9
    assert sum(shares.values()) == pytest.approx(1)


def test_a_label_that_no_one_model_explains_gets_a_union():
    # Red tells one kind of "spot" from its double, and is invisible in grey; stripes the other.
    rng, project = np.random.default_rng(1), Project(["HIST-D", "MSAR"], "covers")
    grain = rng.uniform(-40, 40, (6, 96, 96, 1))
    stripes = np.sort(grain[3:], axis=2)
    colours = [(190, 97, 128), (66, 160, 128), (128, 128, 128)]
    images = [grain[n] + colours[n] for n in range(3)] + [stripes[0] + colours[2]]
    for number, image in enumerate(images):
        project.add_image(image.astype(np.uint8), name=str(number))
    project.add_label("spot")
    for number in range(4):
        project.add_example(str(number), "spot", mask=np.ones((96, 96)), negative=number in (1, 2))
    explanation = project.propagate().explain("spot")
    assert set(explanation.models) == {"HIST-D", "MSAR"}
    wide = [cover for cover in explanation.covers if cover.size > 1]
    assert {(c.model, place.image) for c in wide for place in c.patches} == {
        ("HIST-D", "0"),
        ("MSAR", "3"),
    }
    result = project.propagate()
    assert result.models[result.patch_models("3")[1, 1] - 1] == "MSAR"


def test_confidence_is_higher_where_labels_are_right(result):
    labels, confidence = np.asarray(result.labels("b")), np.asarray(result.confidence("b"))
    right = labels == strip()[1]
    assert right[confidence > np.median(confidence)].mean() > 0.97
    assert confidence[(labels > 0) & ~right].mean() < confidence[right].mean() - 0.1
    assert not confidence[labels == 0].any()


def test_a_slip_is_flagged_and_lowers_the_estimate(result):
    assert (result.accuracy(), result.contradictions()) == (1, [])
    project = taught()
    dab(project, "b", "grass", 80, 70)
    slipped = project.propagate()
    [(label, place)] = slipped.contradictions()
    assert (label, place.image) == ("grass", "b")
    assert np.hypot(place.y - 80, place.x - 70) <= 8
    assert slipped.accuracy() <= 0.9


def test_look_here_next_goes_to_what_has_no_example_and_keeps_to_regions():
    project = taught(labels=["grass", "gravel"])
    [(_, (_, x))] = project.propagate().suggest(1)
    assert x < SIDE
    project.finish("a")
    project.set_region("b", np.ones((50, 3 * SIDE)), origin=(0, 0))
    suggestions = project.propagate().suggest(4)
    assert len(set(suggestions)) == 4
    assert all(name == "b" and y < 50 for name, (y, _) in suggestions)


def test_more_like_this(result):
    places = result.similar("a", (80, 80), count=20)
    assert all(place.x < SIDE for place in places)
    assert {place.image for place in places} == {"a", "b"}


def test_the_named_models_alone_give_the_label_as_well_as_is_said():
    project = taught()
    result = project.propagate()
    for label in NAMES:
        explanation = result.explain(label)
        alone = taught(models=explanation.models).propagate()
        whole, part = (np.array([each.mask(n, label) for n in "ab"]) for each in (result, alone))
        assert 1 <= len(explanation.models) <= 4
        assert explanation.agreement == pytest.approx(
            (whole & part).sum() / (whole | part).sum(), abs=0.03
        )
        assert explanation.agreement > 0.8
        assert explanation.summary in explanation.sentence


def test_a_label_of_two_kinds_needs_a_union_of_models_in_the_vote_too():
    rng, project = np.random.default_rng(1), Project(["region colour", "streaks", "direction"])
    grain = rng.normal(0, 12, (3, 128, 128))
    grain[2] = np.sort(grain[2], axis=1)[:, rng.permutation(128)]
    project.add_image(np.hstack([grain[0] + 160, grain[1] + 100, grain[2] + 100]), name="a")
    for label, xs in ("odd", (64, 320)), ("plain", (170, 210)):
        project.add_label(label)
        for x in xs:
            project.add_example("a", label, mask=np.ones((90, 30)), origin=(20, x - 15))
    result = project.propagate()
    models, names = result.explain("odd").models, np.array(["", *result.models])
    assert len(models) == 2
    assert "region colour" in models
    by_patch = names[result.patch_models("a")]
    assert by_patch[1, 0] == "region colour" != by_patch[1, 11]
    for row, column in (1, 0), (0, 11), (3, 5):
        reason = result.why("a", (32 * row + 16, 32 * column + 16))
        assert reason.model == by_patch[row, column]
        assert reason.model in result.explain(reason.label).models


def test_a_saved_model_explains_itself_too(result):
    explanation = result.model.apply(strip(300)[0]).explain("brick")
    assert set(explanation.models) <= set(result.models)
    assert explanation.agreement > 0.8
    assert sum(explanation.shares.values()) == pytest.approx(1)
