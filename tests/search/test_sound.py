import csv
import math

import numpy as np
import pytest
import soundfile
from recordings import TEXTURES, record, share_right, taught
from scipy import signal
from typer.testing import CliRunner

from napari_texture_annotate import InputError, Model, Project, exchange
from napari_texture_annotate.cli import app
from napari_texture_annotate.images import find_images, open_image
from napari_texture_annotate.images.spectrogram import edge_at

ALL = slice(None)


def _decibels(path):
    return open_image(path).read(0, ALL, ALL).values[0]


@pytest.fixture
def project(tmp_path):
    return taught(tmp_path / "taught.wav", record(tmp_path / "taught.wav", 0))


@pytest.mark.parametrize(
    ("name", "rate"), [("a.wav", 8000), ("ü [1].FLAC", 22050), ("a.wav", 192000)]
)
def test_a_tone_lies_at_its_time_and_frequency(tmp_path, name, rate):
    time = np.arange(3 * rate) / rate
    tone = 0.5 * np.sin(2 * np.pi * 1500 * time) * ((time >= 1) & (time < 2))
    # In opposite phase, which a mix down to one channel would cancel.
    soundfile.write(tmp_path / name, np.stack([tone, -tone], axis=1), rate)
    [path] = find_images(tmp_path)
    values = _decibels(path)
    assert values.shape == (256, 300)
    assert abs(values[:, 150].argmax() + 0.5 - edge_at(1500)) < 1.5
    assert np.flatnonzero(values.max(axis=0) > values.max() - 6)[[0, -1]].tolist() == [100, 199]


@pytest.mark.parametrize("rate", [16000, 48000])
def test_values_are_the_power_density_that_scipy_finds(tmp_path, rate):
    noise = signal.lfilter([0.02], [1, -0.9], np.random.default_rng(0).standard_normal(20 * rate))
    soundfile.write(tmp_path / "a.wav", noise, rate, "FLOAT")
    power = (10 ** (_decibels(tmp_path / "a.wav") / 10)).mean(axis=1)
    hertz, density = signal.welch(noise, rate, nperseg=rate // 50)
    for frequency in 300, 1000, 3000, 7000:
        expected = np.interp(frequency, hertz, density)
        assert power[int(edge_at(frequency))] == pytest.approx(expected, rel=0.2)


def test_windows_join_and_hours_are_read_lazily(tmp_path, monkeypatch):
    rate, noise = 2000, np.random.default_rng(0).uniform(-0.1, 0.1, 20_000)
    with soundfile.SoundFile(path := tmp_path / "night.wav", "w", rate, 1, "PCM_U8") as sound:
        for _ in range(7 * 360):
            sound.write(noise)
    counts, read = [], soundfile.SoundFile.read
    monkeypatch.setattr(
        soundfile.SoundFile, "read", lambda s, n, *a, **k: counts.append(n) or read(s, n, *a, **k)
    )
    image = open_image(path)
    assert image.shape == (256, 7 * 360_000)
    late = image.read(0, ALL, slice(2_500_000, 2_500_300)).values
    assert np.array_equal(late[..., 100:], image.read(0, ALL, slice(2_500_100, 2_500_300)).values)
    assert np.allclose(late, image.read(0, ALL, slice(1000, 1300)).values, atol=1e-3)
    assert image.overview(side=96).values.shape == (1, 48, 96)
    assert sum(counts) < 0.01 * 7 * 3600 * rate


@pytest.mark.parametrize("rates", [(16000, 16000, 22050, 48000), (8000, 8000)])
def test_four_textures_are_labelled_from_two_clicks_each(tmp_path, rates):
    project = taught(tmp_path / "taught.wav", record(tmp_path / "taught.wav", 0, rate=rates[0]))
    truths = {}
    for seed, rate in enumerate(rates[1:], 1):
        name = f"{rate}.flac"
        truths[name] = record(tmp_path / name, seed, rate=rate)
        project.add_image(tmp_path / name)
    result = project.propagate()
    for name, truth in truths.items():
        labels = np.asarray(result.labels(name))
        assert (labels == labels[0]).all()
        assert share_right(labels[0], truth) > 0.95


def test_loudness_does_not_matter_to_a_saved_model(project, tmp_path):
    project.propagate().save_model(tmp_path / "model")
    model, rows = Model.load(tmp_path / "model"), []
    for gain in 1, 0.001:
        record(tmp_path / f"{gain}.wav", 1, gain=gain, subtype="FLOAT")
        rows.append(model.labels(tmp_path / f"{gain}.wav")[0])
    assert set(rows[0]) >= {1, 2, 3, 4}
    assert np.mean(rows[0] == rows[1]) > 0.998


def test_marks_and_erasures_span_all_frequencies_and_are_saved(project, tmp_path):
    project.clear_examples()
    project.add_example("taught.wav", "rain", mask=np.ones((3, 20)), origin=(40, 100))
    project.erase("taught.wav", np.ones((1, 5)), origin=(200, 115))
    project.save(tmp_path / "project")
    reopened = Project.open(tmp_path / "project")
    [example] = reopened.examples
    assert example.pixels.bounds == (slice(0, 256), slice(100, 115))
    assert example.pixels.mask.all()
    assert np.array_equal(*(p.propagate().labels("taught.wav")[9] for p in (project, reopened)))


@pytest.mark.parametrize(
    "settings", [{"patch_size": 8}, {"patch_size": 200}, {"spread": "covers"}, {"models": "paper"}]
)
def test_other_settings_work(project, settings):
    project.configure(**settings)
    result = project.propagate()
    labels = np.asarray(result.labels("taught.wav"))
    assert (labels == labels[0]).all()
    assert set(labels[0]) >= {1, 2, 3, 4}
    assert result.why("taught.wav", (200, 100)).label in (*TEXTURES, None)


def test_sounds_and_pictures_do_not_mix(project, tmp_path):
    picture = np.zeros((64, 64), np.uint8)
    with pytest.raises(InputError, match="is a picture, but the project is of sounds"):
        project.add_image(picture)
    with pytest.raises(InputError, match="is a picture, but the model is of sounds"):
        project.propagate().model.labels(picture)
    with pytest.raises(InputError, match="no pixel size"):
        open_image(tmp_path / "taught.wav", pixel_size=1)
    project.remove_image("taught.wav")
    project.add_image(picture)
    assert project.settings == Project().settings
    with pytest.raises(InputError, match="is no sound"):
        exchange.intervals(project.propagate(), "image")


@pytest.mark.parametrize("samples", [np.zeros(20_000), np.ones(3), np.r_[np.nan, np.ones(9000)]])
def test_degenerate_sounds_work(tmp_path, samples):
    soundfile.write(tmp_path / "a.wav", samples, 8000, "FLOAT")
    project = Project()
    image = project.add_image(tmp_path / "a.wav")
    project.add_label("hush")
    project.add_example("a.wav", "hush", point=(0, image.width - 1))
    [(_, end, label)] = exchange.intervals(project.propagate(), "a.wav")
    assert (end, label) == (len(samples) / 8000, "hush")


def test_bad_files_are_named(tmp_path):
    (tmp_path / "text.wav").write_text("no sound")
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 8000)
    record(cut := tmp_path / "cut.flac", 0)
    cut.write_bytes(cut.read_bytes()[:100_000])
    for name, cause in ("text.wav", "damaged"), ("empty.wav", "no sound"), ("cut.flac", "damaged"):
        with pytest.raises(InputError, match=f"{name}: it .*{cause}"):
            _decibels(tmp_path / name)


def test_intervals_are_exported_by_the_command_line(project, tmp_path):
    project.edit_label("birds", name="Vögel,\tsinging")
    project.save(tmp_path / "project")
    truth = record(tmp_path / "new.flac", 5)
    run = ["apply", tmp_path / "project", tmp_path / "new.flac", "--out", tmp_path / "out"]
    assert CliRunner().invoke(app, list(map(str, run))).exit_code == 0
    track = (tmp_path / "out" / "new.labels.txt").read_text("utf-8").splitlines()
    stretches = [(float(a), float(b), name) for a, b, name in (line.split("\t") for line in track)]
    values = {name.replace("birds", "Vögel, singing"): n for n, name in enumerate(TEXTURES, 1)}
    shown = project.propagate().model.labels(tmp_path / "new.flac")[0]
    redrawn = np.zeros_like(shown)
    for start, end, name in stretches:
        redrawn[round(100 * start) : math.ceil(round(100 * end, 3))] = values[name]
    assert np.array_equal(redrawn, shown)
    assert set(shown) >= set(values.values())
    assert stretches[-1][1] <= round(truth[-1][1], 6)
    with (tmp_path / "out" / "intervals.csv").open(encoding="utf-8-sig", newline="") as file:
        times = [(float(row["start_s"]), float(row["end_s"])) for row in csv.DictReader(file)]
    assert times == [stretch[:2] for stretch in stretches]
    run = ["export", tmp_path / "project", "--out", tmp_path / "all"]
    assert CliRunner().invoke(app, list(map(str, run))).exit_code == 0
    assert {"taught.labels.txt", "report.html"} <= {p.name for p in (tmp_path / "all").iterdir()}
