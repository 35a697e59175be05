"""Numbers as a report prints them."""

import math


def with_interval(value: float, low: float, high: float, *, signed: bool = False) -> str:
    if math.isnan(value):
        return "not estimable"
    text = [f"{number:{'+' * signed}.3f}".replace("-", "−") for number in (value, low, high)]
    return text[0] if math.isnan(low) else f"{text[0]} ({text[1]} to {text[2]})"


def percent(value: float, low: float = math.nan, high: float = math.nan) -> str:
    if math.isnan(value):
        return "–"
    return f"{100 * value:.1f}" + ("" if math.isnan(low) else f"\n{100 * low:.1f}–{100 * high:.1f}")


def p_value(p: float) -> str:
    return "–" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"
