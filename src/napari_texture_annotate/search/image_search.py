"""Answers queries about a labelled collection, and gives its images their categories."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from ..errors import ImageWarning, InputError, unknown
from ..parallel import Progress, silent
from .conditions import Condition, Verdict
from .measurements import Measurements
from .parsing import Needs, Vocabulary, parse
from .rules import RuleLearner

MAX_QUERY_LENGTH = 2000
UNLABELLED = ("unlabelled", "unlabeled")


class ImageSearch:
    """Any thread may use it. `Result` offers its methods, and documents them.

    Parameters
    ----------
    measurements
        What is known so far of each image. Queries and categories add what they need.
    examples
        By category: the images from which its rule is learned.
    given_rules
        By category: the query that defines it, where a saved model gives that in place of images.
    """

    def __init__(
        self,
        measurements: Measurements,
        examples: Mapping[str, Collection[str]],
        given_rules: Mapping[str, str],
    ) -> None:
        self.measurements = measurements
        self._examples, self._given_rules = examples, given_rules
        self._rules: dict[str, str] | None = None
        labels = dict(measurements.labels)
        labels |= {word: 0 for word in UNLABELLED if word not in labels}
        self._vocabulary = Vocabulary(labels, measurements.kinds, [*given_rules, *examples])

    def find(self, query: str, progress: Progress = silent) -> list[str]:
        """Return the names of the images that match, best first."""
        if not isinstance(query, str):
            raise InputError(f'A query is text such as "sky > 20%", not {type(query).__name__}.')
        if len(query) > MAX_QUERY_LENGTH:
            raise InputError(
                f"The query has {len(query):,} characters; the limit is {MAX_QUERY_LENGTH:,}."
            )
        needs, table = Needs(), self.measurements
        condition = parse(query, self._vocabulary, needs)
        rules = self._parsed_rules(needs, progress) if needs.categories else {}
        every = np.arange(len(table.names))
        rows = table.complete(every, needs.kinds, labels=needs.labels, progress=progress)
        if left_out := len(every) - len(rows):
            why = next(iter(table.unreadable.values()))
            warnings.warn(f"{left_out:,} image(s) were not searched. {why}", ImageWarning, 3)
        holds, degree = condition.judge(table, self._sorted(rules) if needs.categories else {})
        rows = rows[holds[rows]]
        return table.names[rows[np.argsort(-degree[rows], kind="stable")]].tolist()

    def rules(self, progress: Progress = silent) -> dict[str, str]:
        """Return for each category the query learned from its examples, or "" if none fits."""
        if self._rules is None:
            self._rules = {**self._given_rules, **self._learn_rules(progress)}
        return dict(self._rules)

    def categories(
        self, images: Iterable[str] | None = None, progress: Progress = silent
    ) -> dict[str, str | None]:
        """Return the category of each image, or of some; None for one that meets no rule."""
        needs, table = Needs(), self.measurements
        rules = self._parsed_rules(needs, progress)
        rows = np.arange(len(table.names)) if images is None else self._rows(images)
        found: dict[str, str | None] = dict.fromkeys(table.names[rows])
        rows = table.complete(rows, needs.kinds, labels=needs.labels, progress=progress)
        for category, (holds, _) in self._sorted(rules).items():
            found |= dict.fromkeys(table.names[rows[holds[rows]]], category)
        return found

    def _rows(self, images: Iterable[str]) -> NDArray:
        rows = self.measurements.rows
        try:
            return np.array([rows[name] for name in images], int)
        except KeyError as error:
            raise unknown("image", error.args[0], rows) from None

    def _learn_rules(self, progress: Progress) -> dict[str, str]:
        if not self._examples:
            return {}
        table, kinds = self.measurements, self.measurements.kinds
        examples = {name: self._rows(images) for name, images in self._examples.items()}
        readable = table.complete(
            np.concatenate(list(examples.values())),
            kinds,
            labels=bool(table.labels),
            progress=progress,
        )
        learner, rules = RuleLearner(table, self._vocabulary), {}
        for name, rows in examples.items():
            own = np.intersect1d(readable, rows)
            rules[name] = learner.learn(own, np.setdiff1d(readable, own)) if len(own) else ""
        return rules

    def _parsed_rules(self, needs: Needs, progress: Progress) -> dict[str, Condition | None]:
        words = Vocabulary(self._vocabulary.labels, self._vocabulary.kinds, ())
        return {
            name: parse(rule, words, needs) if rule else None
            for name, rule in self.rules(progress).items()
        }

    def _sorted(self, rules: dict[str, Condition | None]) -> dict[str, Verdict]:
        """Put each image into one category at most."""
        table = self.measurements
        # Below the categories' rows, one of zeros stands for none.
        claims, degrees = np.zeros((2, len(rules) + 1, len(table.names)))
        for row, (name, rule) in enumerate(rules.items(), 1):
            if rule:
                holds, degrees[row] = rule.judge(table, {})
                claims[row] = holds * (1 + degrees[row])
            claims[row, self._rows(self._examples.get(name, ()))] = np.inf
        winners = claims.argmax(axis=0)
        return {name: Verdict(winners == row, degrees[row]) for row, name in enumerate(rules, 1)}
