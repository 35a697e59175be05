"""Giving each image the outcome that is said of it most exactly."""

import re
from collections import defaultdict
from typing import Any

import pandas as pd

from mammolab.cohort.exclusions import UNMATCHED, excluded
from mammolab.cohort.outcome_table import BOTH_SIDES, KEYS, Outcomes
from mammolab.cohort.scan import HEADER_KEYS
from mammolab.cohort.sources.found import Found
from mammolab.cohort.table import BOX
from mammolab.cohort.vocabulary import comparable_ids
from mammolab.settings.errors import some

_FINENESS = {"image": 16, "view": 8, "side": 4, "exam": 2, "date": 2, "patient": 1}
_OF_ONE_BREAST = ("malignant", "recalled-benign")


def join_outcomes(found: Found, outcomes: Outcomes, *, spread: bool) -> None:
    images = found.rows.reset_index(drop=True)
    found.rows, index = images, _ImageIndex(images)
    keys = outcomes.keys.assign(**{role: comparable_ids(outcomes.keys[role]) for role in ("patient", "exam")})
    labels = outcomes.values["label"].to_dict()
    sided = {label for label in _OF_ONE_BREAST if ((keys["side"] != "") & (outcomes.values["label"] == label)).any()}
    claims: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
    unmatched = {}
    for row, key in keys.to_dict("index").items():
        matches, doubt = index.matching(key), ""
        if not matches or (key["image"] and len(matches) > 1):
            unmatched[row] = f"{outcomes.name}, row {row}" + ": it fits several files" * bool(matches)
            continue
        if not (spread or key["image"] or key["exam"] or key["date"]) and index.exams_of(key["patient"]) > 1:
            doubt = "the outcome does not say which of her exams it is for (--spread-labels gives it to all)"
        elif labels[row] in sided and not (key["side"] or key["image"]):
            doubt = "the outcome does not say which breast it is for"
        fineness = sum(weight for role, weight in _FINENESS.items() if key[role])
        for image in matches:
            claims[image].append((_FINENESS["image"] * 2 if key["image"] else fineness, row, doubt))

    boxes = outcomes.values.reindex(columns=BOX).fillna(0).astype(float).apply(tuple, axis=1).to_dict()
    pairs, reasons, details = [], pd.Series("", images.index), pd.Series("", images.index)
    for image in images.index:
        finest = max((fineness for fineness, _, _ in claims[image]), default=0)
        rows = {row: doubt for fineness, row, doubt in claims[image] if fineness == finest}
        lesions = {(boxes[row], labels[row]): row for row in reversed(rows) if labels[row]}
        if not lesions:
            reason = "no outcome is given for it"
        elif len({box for box, _ in lesions}) < len(lesions):
            reason = "its rows in the outcome table conflict"
        else:
            reason = next(filter(None, rows.values()), "")
        if reason:
            reasons[image], details[image] = reason, f"{outcomes.name}, row {some(rows)}" if rows else ""
        else:
            pairs += [(image, row) for row in sorted(lesions.values())]
    found.leave_out(reasons != "", reasons, details)
    found.rows = _joined(images, outcomes, pairs)
    found.exclusions.append(
        excluded(outcomes.keys.loc[list(unmatched)], UNMATCHED, detail=pd.Series(unmatched, dtype=str))
    )
    found.notes += _notes(outcomes, keys)
    found.joined = True


class _ImageIndex:
    def __init__(self, images: pd.DataFrame) -> None:
        ids = {name: comparable_ids(images[name]) for name in ("patient", "accession", "study")}
        self._images = images.assign(**ids).to_dict("records")
        self._by: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._has_folders = len({tuple(_names(path)[:-1]) for path in images["path"]}) > 1
        for number, image in enumerate(self._images):
            names = {_names(image["path"])[-1], image["instance"]}
            for role, values in (
                ("patient", {image["patient"]}),
                ("exam", {image["accession"], image["study"]}),
                ("image", names),
            ):
                for value in values - {""}:
                    self._by[role, value].append(number)

    def exams_of(self, patient: str) -> int:
        images = [self._images[number] for number in self._by["patient", patient]]
        return len({(image["exam"], "" if image["exam"] else image["date"]) for image in images})

    def matching(self, key: dict[str, str]) -> list[int]:
        if key["image"]:
            names = _names(key["image"])
            numbers = [number for number in self._by["image", names[-1]] if self._has_path(number, names)]
            return [number for number in numbers if _fits(self._images[number], key, unknown_fits=True)]
        numbers = self._by["exam", key["exam"]] if key["exam"] else self._by["patient", key["patient"]]
        return [number for number in numbers if _fits(self._images[number], key, unknown_fits=False)]

    def _has_path(self, number: int, names: list[str]) -> bool:
        """The table's path may start elsewhere, so the file that fits furthest back is the one."""

        def shared(candidate: int) -> int:
            pairs = zip(_names(self._images[candidate]["path"])[::-1], names[::-1], strict=False)
            return next((depth for depth, (ours, theirs) in enumerate(pairs) if ours != theirs), len(names))

        # Where files lie in several folders, the folder is part of the name.
        least = 2 if self._has_folders else 1
        return len(names) == 1 or least <= shared(number) == max(map(shared, self._by["image", names[-1]]))


def _names(path: str) -> list[str]:
    """The folders and the file's name, without its extension."""
    return re.split(r"[\\/]+", re.sub(r"\.(dcm|dicom|png|jpe?g|tiff?|pgm)$", "", path.lower()))


def _fits(image: dict[str, Any], key: dict[str, str], *, unknown_fits: bool) -> bool:
    if key["patient"] and image["patient"] and key["patient"] != image["patient"]:
        return False
    return all(
        key[role] in ("", BOTH_SIDES, image[role]) or (unknown_fits and not image[role])
        for role in ("side", "view", "date")
    )


def _joined(images: pd.DataFrame, outcomes: Outcomes, pairs: list[tuple[int, int]]) -> pd.DataFrame:
    numbers, rows = [image for image, _ in pairs], [row for _, row in pairs]
    joined = images.loc[numbers].reset_index(drop=True)
    keys, values = (table.loc[rows].reset_index(drop=True) for table in (outcomes.keys, outcomes.values))
    for role in ("patient", "exam", "side", "view"):
        joined[role] = joined[role].mask(joined[role] == "", keys[role].replace(BOTH_SIDES, ""))
    values = values.rename(columns={name: f"outcome_{name}" for name in HEADER_KEYS})
    return joined.assign(**values)  # the table's age or vendor replaces the header's


def _notes(outcomes: Outcomes, keys: pd.DataFrame) -> list[str]:
    used = [f'{role} ("{outcomes.columns[role]}")' for role in KEYS if (keys[role] != "").any()]
    notes = [f'Joined on {", ".join(used)}; the label is "{outcomes.columns["label"]}".']
    if not {"side", "image"} & set(outcomes.columns):
        notes.append("No side column was found, so both breasts get the same label. Name one with --column side=NAME.")
    if others := [name for name in outcomes.values if name not in ("label", "label_from", *BOX)]:
        notes.append(f"Also copied, here and into tables of predictions: {some(others, 20)}.")
    return notes
