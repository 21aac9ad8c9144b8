"""The pixel model: a network with one small hidden layer, from pixel features to scores.

Neighbouring pixels share their coarse features, so a stroke shows those only once. Training
therefore adds noise to each feature, the more the coarser it is and the fewer the examples are
(Bishop 1995 shows that this is a ridge on the network's slopes).
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.compiled import kernel
from ..features.store import Recipe

UNITS = (8, 16)
"""Hidden units while there is little to learn from, and little to tell apart; and otherwise."""
FEW_STEPS, FEW_LABELS = 400, 5
BATCH = 64
STEPS = (120, 1500)
STEPS_PER_WIDTH = 1.5
"""Between those bounds, the steps grow as the square root of the marked area."""
MANY_FEATURES = 2
"""A volume has about so many times the features of a plane, and gets as many times the steps."""
RATE, DECAY = 0.04, 0.3
NOISE, NOISE_PER_LEVEL = 0.05, 0.35
"""In spreads of a feature, at `USUAL_AREA` marked pixels a label. It falls by `NOISE_POWER`."""
USUAL_AREA, NOISE_POWER = 2000, 0.35
EVEN_SHARE = 0.1
"""Of the training goes evenly to the sampled pixels, which favours small marks. The rest goes by
the area that they stand for."""
BALANCE = 0.2
"""A label's pixels count less by this power of their sum: rare labels count more."""
MAX_ROWS_FOR_STATISTICS = 1024


@dataclass(frozen=True, eq=False)
class PixelModel:
    """scores = relu(features @ hidden + offsets) @ output + biases, each against "no label" at 0.

    Attributes
    ----------
    hidden, offsets
        (features, units) and (units,). A model without units is empty, and scores 0.
    output, biases
        (units, labels) and (labels,).
    """

    hidden: Floats
    offsets: Floats
    output: Floats
    biases: Floats

    @classmethod
    def empty(cls, labels: int) -> PixelModel:
        return cls(*(np.zeros(shape, np.float32) for shape in ((0, 0), 0, (0, labels), labels)))

    def __bool__(self) -> bool:
        return len(self.offsets) > 0

    def scores(self, features: Floats) -> Floats:
        """Map (pixels, features) to (pixels, labels)."""
        units = features[:, : len(self.hidden)] @ self.hidden + self.offsets
        return np.maximum(units, 0) @ self.output + self.biases

    def mixed(self, weights: NDArray) -> PixelModel:
        """Return the model whose scores are these times (labels,) or (labels, scores) weights."""
        matrix = weights.reshape(len(weights), -1).astype(np.float32)
        return PixelModel(self.hidden, self.offsets, self.output @ matrix, self.biases @ matrix)


@dataclass(frozen=True, eq=False)
class PixelTask:
    """Example pixels, made ready for training.

    Attributes
    ----------
    features
        (pixels, features), as `PixelFeatures.at` gives them.
    allowed
        (pixels, 1 + labels): the answers that are right for each, "no label" first.
    weights
        How much each counts.
    centre, scale, noise
        By feature: its standardisation, and the noise that is then added.
    """

    features: Floats
    allowed: Floats
    weights: NDArray
    centre: Floats
    scale: Floats
    noise: Floats
    steps: int
    volumetric: bool = False

    @classmethod
    def prepare(
        cls, features: Floats, allowed: NDArray, areas: Floats, reference: Floats, recipe: Recipe
    ) -> PixelTask:
        """`areas` is what each pixel stands for, and `reference` holds unlabelled pixels' features.

        Those count in a feature's spread. Marks on flat ground never show an edge, and the model
        would otherwise answer one wildly.
        """
        total = float(areas.sum())
        weights = (1 - EVEN_SHARE) * areas / total + EVEN_SHARE / len(areas)
        kinds = allowed.argmax(axis=1) + allowed.shape[1] * allowed[:, 0] * allowed.argmin(axis=1)
        weights = weights / np.bincount(kinds, weights)[kinds] ** BALANCE
        some = features[resampled(weights, MAX_ROWS_FOR_STATISTICS)]
        noise = NOISE + NOISE_PER_LEVEL * recipe.feature_levels
        noise *= (USUAL_AREA / max(total / (allowed.shape[1] - 1), USUAL_AREA / 20)) ** NOISE_POWER
        inflation = np.sqrt(1 + noise**2)
        spread = np.sqrt((some.var(axis=0) + reference.var(axis=0)) / 2)
        scale = 1 / ((spread + 1e-3) * inflation)
        return cls(
            features,
            np.ascontiguousarray(allowed, np.float32),
            weights,
            some.mean(axis=0),
            scale.astype(np.float32),
            (noise / inflation).astype(np.float32),
            int(np.clip(STEPS_PER_WIDTH * total**0.5, *STEPS)),
            recipe.volumetric,
        )

    def with_guesses(self, features: Floats, scores: NDArray, share: float) -> PixelTask:
        """Add unlabelled pixels, with answers drawn by their (pixels, labels) log-odds.

        Together they weigh a `share` of the examples.
        """
        answers = np.insert(scores, 0, 0, axis=1)
        drawn = (answers + np.random.default_rng(0).gumbel(size=answers.shape)).argmax(axis=1)
        weights = np.full(len(drawn), share * self.weights.sum() / len(drawn))
        return replace(
            self,
            features=np.concatenate([self.features, features]),
            allowed=np.concatenate([self.allowed, np.eye(answers.shape[1], dtype="f4")[drawn]]),
            weights=np.concatenate([self.weights, weights]),
        )

    def train(self, among: NDArray[np.bool_] | None = None, share: float = 1) -> PixelModel:
        """Fit a model to all pixels or to those `among`, in a `share` of the usual steps."""
        count, answers = len(self.centre), self.allowed.shape[1]
        full = min(MANY_FEATURES * self.steps, STEPS[1]) if self.volumetric else self.steps
        steps = int(full * share)
        weights = self.weights * among if among is not None and among.any() else self.weights
        rows = resampled(weights, steps * BATCH)
        np.random.default_rng(0).shuffle(rows)
        units = UNITS[self.volumetric or self.steps > FEW_STEPS or answers - 1 > FEW_LABELS]
        random, sizes = _random_numbers(count), ((count + 1) * units, (units + 1) * answers)
        parameters = np.resize(random, sum(sizes)) * np.repeat(
            np.array([count**-0.5, 0.1], np.float32), sizes
        )
        first = parameters[: sizes[0]].reshape(count + 1, units)
        second = parameters[sizes[0] :].reshape(units + 1, answers)
        first[-1] = second[-1] = 0
        noise = random * self.noise - self.centre * self.scale
        decay = np.float32(DECAY * (STEPS[0] / self.steps) ** 0.5)
        descend(self.features, self.scale, noise, self.allowed, rows, parameters, decay, RATE)
        hidden, output = first[:-1] * self.scale[:, None], second[:, 1:] - second[:, :1]
        return PixelModel(hidden, first[-1] - self.centre @ hidden, output[:-1], output[-1])


def resampled(weights: NDArray, count: int) -> NDArray[np.intp]:
    """Repeat each row in proportion to its weight, `count` in all (systematic resampling)."""
    ends = np.cumsum(weights, dtype=float)
    return ends.searchsorted((np.arange(count) + 0.5) * (ends[-1] / count))


@functools.lru_cache(4)
def _random_numbers(features: int) -> Floats:
    return np.random.default_rng(0).standard_normal((509, features), np.float32)


@kernel
def descend(
    features: Floats,
    scale: Floats,
    noise: Floats,
    allowed: Floats,
    rows: NDArray,
    parameters: Floats,
    decay: np.float32,
    top_rate: float,
) -> None:
    """Minimise the cross-entropy of the allowed answers by AdamW, at a rate that falls to zero.

    `parameters` holds both layers, each with its biases as a last row.
    """
    count, answers, zero = features.shape[1], allowed.shape[1], np.float32(0)
    units = (len(parameters) - answers) // (count + 1 + answers)
    split, steps = (count + 1) * units, len(rows) // BATCH
    slopes, mean, square = (
        np.zeros_like(parameters),
        np.zeros_like(parameters),
        np.zeros_like(parameters),
    )
    first, second = parameters[:split].reshape(-1, units), parameters[split:].reshape(-1, answers)
    first_slopes = slopes[:split].reshape(-1, units)
    second_slopes = slopes[split:].reshape(-1, answers)
    inputs, sums = np.ones((BATCH, count + 1), np.float32), np.ones((BATCH, units), np.float32)
    active, errors = np.ones((BATCH, units + 1), np.float32), np.ones((BATCH, answers), np.float32)
    for step in range(steps):
        batch = rows[step * BATCH :]
        for i in range(BATCH):
            source, shift, target = (
                features[batch[i]],
                noise[(step * BATCH + i) % len(noise)],
                inputs[i],
            )
            for f in range(count):
                target[f] = source[f] * scale[f] + shift[f]
        np.dot(inputs, first, sums)
        for i in range(BATCH):
            for j in range(units):
                active[i, j] = max(sums[i, j], zero)
        np.dot(active, second, errors)
        for i in range(BATCH):
            _softmax_error(errors[i], allowed[batch[i]])
        np.dot(active.T, errors, second_slopes)
        np.dot(errors, second[:units].T, sums)
        for i in range(BATCH):
            for j in range(units):
                sums[i, j] = sums[i, j] if active[i, j] > 0 else zero
        np.dot(inputs.T, sums, first_slopes)

        rate = top_rate * (1 - step / steps)
        keep = np.float32(1 - rate * decay)
        size = np.float32(rate * np.sqrt(1 - 0.99 ** (step + 1.0)) / (1 - 0.9 ** (step + 1.0)))
        for i in range(len(parameters)):
            mean[i] += np.float32(0.1) * (slopes[i] - mean[i])
            square[i] += np.float32(0.01) * (slopes[i] * slopes[i] - square[i])
            move = size * mean[i] / (np.sqrt(square[i]) + np.float32(1e-4))
            parameters[i] = parameters[i] * keep - move


@kernel
def _softmax_error(scores: Floats, allowed: Floats) -> None:
    """Replace scores by the slope of minus the logarithm of the allowed answers' probability."""
    top, total, right = scores[0], np.float32(0), np.float32(0)
    for k in range(len(scores)):
        top = max(top, scores[k])
    for k in range(len(scores)):
        scores[k] = np.exp(max(scores[k] - top, np.float32(-20)))
        total += scores[k]
        right += scores[k] * allowed[k]
    for k in range(len(scores)):
        scores[k] = scores[k] / total - scores[k] * allowed[k] / right
