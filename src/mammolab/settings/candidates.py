"""The ordinary strategies among which a searched one is chosen."""

from random import Random
from typing import Any, NamedTuple

from pydantic import ValidationError

from mammolab.settings.search import SIZE, Range, Search, is_whole_number
from mammolab.settings.strategy import Strategy

_REPEATS_THAT_EXHAUST_A_SPACE = 2000


class Candidate(NamedTuple):
    strategy: Strategy
    choices: dict[str, Any]
    """What was drawn, by its key in a strategy's table."""


def draw_candidates(searched: Strategy, search: Search, seed: int) -> list[Candidate]:
    """All different, so a small space gives fewer than were asked for. More trials only add to the end."""
    if searched.network is not None and not search.choices:
        raise ValueError("there is nothing to search: give search.choices, or remove the network to search for one")
    draws_networks = searched.network is None and "network" not in search.choices
    if draws_networks and SIZE in search.choices:
        raise ValueError("a lesion CNN's input follows from its layers, so limit it with search.network.size")
    if not draws_networks and "network" in searched.search.model_fields_set:
        raise ValueError("search.network is for drawing lesion CNNs, but this strategy names its network")
    random, drawn, repeats = Random(seed), dict[str, Candidate](), 0
    while len(drawn) < search.trials and repeats < _REPEATS_THAT_EXHAUST_A_SPACE:
        choices = _draw(search, random, with_network=draws_networks)
        if repr(choices) in drawn:
            repeats += 1
        else:
            drawn[repr(choices)], repeats = Candidate(_with(searched, choices), choices), 0
    return list(drawn.values())


def _draw(search: Search, random: Random, *, with_network: bool) -> dict[str, Any]:
    choices: dict[str, Any] = {}
    if with_network:
        network, size = search.network.draw(random)
        choices = {"network": network} | _sized(size, search.network.size[1])
    for key, values in sorted(search.choices.items()):
        if isinstance(values, Range):
            value = values.draw(random, whole=is_whole_number(key))
            choices |= _sized(round(value), round(values.high)) if key == SIZE else {key: value}
        else:
            choices[key] = random.choices(values)[0]
    return choices


def _sized(size: int, largest: int) -> dict[str, int]:
    """Hundreds of sizes, each prepared on its own, would fill a disk."""
    return {SIZE: size, "preprocessing.prepared_size": min(1 << (size - 1).bit_length(), largest)}


def _with(searched: Strategy, choices: dict[str, Any]) -> Strategy:
    keys = searched.model_dump(exclude_unset=True, exclude={"select", "search", "threshold"})
    for key, value in choices.items():
        table, _, name = key.rpartition(".")
        (keys.setdefault(table, {}) if table else keys)[name] = value
    try:
        return Strategy.model_validate(keys)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"][:2]))
        raise ValueError(f"search.choices gives {key} = {fault['input']!r}: {fault['msg']}") from None
