"""Each label's probability, against the labels and the confidence of the same result."""

import numpy as np
import pytest
from textures import NAMES, SIDE, dab, strip, taught

from napari_texture_annotate import Model


def scores_of(result, name):
    return np.array([result.scores(name, label) for label in NAMES])


@pytest.mark.parametrize(
    "settings", [{}, {"min_size": 400}, {"spread": "covers"}, {"downsample": 2}], ids=str
)
def test_scores_sum_to_one_and_the_label_has_the_highest(settings):
    result = taught(**settings).propagate()
    scores, labels = scores_of(result, "b"), np.asarray(result.labels("b"))
    assert scores.dtype == np.float32
    assert scores.min() >= 0
    assert scores.max() <= 1
    np.testing.assert_allclose(scores.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(1 + scores.argmax(axis=0)[labels > 0], labels[labels > 0])
    assert (np.asarray(result.confidence("b")) <= scores.max(axis=0) + 1e-6).all()
    assert 0.01 < np.mean(scores.max(axis=0) < 0.9) < 0.9


def test_a_window_and_a_saved_model_give_the_same_scores(tmp_path):
    result = taught().propagate()
    whole = np.asarray(result.scores("b", "grass"))
    for window in np.s_[3:90:7, 100:400:3], np.s_[77, 161]:
        np.testing.assert_array_equal(result.scores("b", "grass")[window], whole[window])
    result.save_model(tmp_path / "model")
    again = Model.load(tmp_path / "model").scores(strip(300)[0], "grass")
    np.testing.assert_array_equal(again, whole)


def test_what_the_user_decided_is_certain():
    project = taught()
    dab(project, "a", "gravel", 100, 20)
    dab(project, "a", "grass", 20, SIDE + 100, negative=True)
    project.set_region("a", np.broadcast_to(np.arange(SIDE)[:, None] < 150, (SIDE, 3 * SIDE)))
    project.finish("b", strip()[1])
    project.add_label("unused")
    result = project.propagate()
    scores = scores_of(result, "a")
    assert scores[:, 100, 20].tolist() == [0, 0, 1]
    assert scores[1, 20, SIDE + 100] == 0
    assert scores[:, 20, SIDE + 100].sum() == pytest.approx(1)
    assert not scores[:, 150:].any()
    assert not result.scores("a", "unused").any()
    np.testing.assert_array_equal(scores_of(result, "b"), [strip()[1] == n for n in (1, 2, 3)])


def test_a_label_without_rivals_is_over_a_half_on_its_own_pixels():
    project = taught()
    project.edit_label("gravel", overlaps=True)
    result = project.propagate()
    scores = scores_of(result, "b")
    np.testing.assert_array_equal(scores[2] > 0.5, result.mask("b", "gravel"))
    np.testing.assert_allclose(scores[:2].sum(axis=0), 1, atol=1e-5)
