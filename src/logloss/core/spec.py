"""How to score: the options, with each model's classes settled."""

import dataclasses
import operator
from collections.abc import Hashable, Sequence

from logloss.core.class_rules import Evidence, Policy, resolve
from logloss.core.classes import Classes
from logloss.core.conventions import CONVENTIONS, Convention
from logloss.core.errors import Fix, InputError, about_model
from logloss.core.names import name_key
from logloss.core.options import Options
from logloss.core.phrases import listed


@dataclasses.dataclass(frozen=True)
class Spec:
    """How to score every batch of one run. It is resolved once, holds no rows, and can be sent to a worker.

    Attributes:
        options: The caller's, already checked, with labels as plain lists.
        models: The name of each model.
        classes: The classes of each model's columns.
    """

    options: Options
    models: tuple[Hashable, ...]
    classes: tuple[Classes, ...]

    @classmethod
    def resolve(
        cls, options: Options, models: Sequence[Hashable], evidence: Sequence[Evidence], policy: Policy
    ) -> "Spec":
        policy = policy.like_sklearn() if ignores_names(options) else policy
        classes = []
        for model, own in enumerate(evidence):
            with about_model(model):
                classes.append(resolve(own, options, policy))
        weighed = classes if isinstance(options.get("class_weight"), list) else []  # A vocabulary is slow to spell out.
        orders = {tuple(map(name_key, own.names)) for own in weighed}
        if len(orders) > len(set(map(frozenset, orders))):
            raise InputError(
                "The models have their columns in different orders, so a list of class weights has two readings.",
                Fix("Give {class_weight=} a mapping from class to weight."),
            )
        return cls(options, tuple(models), tuple(classes))

    def with_classes(self, classes: Sequence[Classes]) -> "Spec":
        return self if all(map(operator.is_, classes, self.classes)) else Spec(self.options, self.models, (*classes,))

    def merge(self, other: "Spec") -> "Spec":
        """The spec of two parts of one data set, each of which may have seen how some classes are spelt."""
        if self is other:
            return self
        if self.models != other.models:
            raise InputError(f"One part has the models {listed(self.models)}, and the other {listed(other.models)}.")
        return self.with_classes(list(map(Classes.merge, self.classes, other.classes)))


def convention_of(options: Options) -> Convention | None:
    return CONVENTIONS.get(options.get("like") or "")


def ignores_names(options: Options) -> bool:
    """Whether columns and rows are paired by position alone, as scikit-learn pairs them."""
    convention = convention_of(options)
    return convention is not None and convention.sorts_labels
