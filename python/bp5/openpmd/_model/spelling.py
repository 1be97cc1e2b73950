"""Tells a misspelt property from a name of the caller's own, which Python would take alike."""

import difflib
from collections.abc import Collection, Mapping

# Of the standard and its ED-PIC extension, but without a property on any object.
_WITHOUT_PROPERTY = (
    "fieldSolver", "fieldSolverParameters", "fieldBoundary", "fieldBoundaryParameters",
    "particleBoundary", "particleBoundaryParameters", "currentSmoothing",
    "currentSmoothingParameters", "chargeCorrection", "chargeCorrectionParameters",
    "fieldSmoothing", "fieldSmoothingParameters", "particleShape", "currentDeposition",
    "currentDepositionParameters", "particlePush", "particlePushParameters",
    "particleInterpolation", "particleInterpolationParameters", "particleSmoothing",
    "particleSmoothingParameters", "gridUnitDimension", "value",
)  # fmt: skip
_LEAST_LIKENESS = 0.8


def _letters(name: str) -> str:
    return name.replace("_", "").lower()


def misspelling(name: str, properties: Mapping[str, str], standard: Collection[str]) -> str | None:
    """What to say about setting `name`, which is no property, or None if it is harmless.

    `properties` has the object's properties, by each of their spellings. `standard` has the names
    that those of any object are stored under.
    """
    given, own = _letters(name), {_letters(key): meant for key, meant in properties.items()}
    if given in own:
        return f"did you mean {own[given]!r}?"
    for known in (*standard, *_WITHOUT_PROPERTY):
        if given == _letters(known):
            return f"if {known!r} belongs here, store it with set_attribute"
    close = difflib.get_close_matches(given, own, 1, _LEAST_LIKENESS)
    close += [letters for letters in own if sorted(letters) == sorted(given)]
    return f"did you mean {own[close[0]]!r}?" if close else None
