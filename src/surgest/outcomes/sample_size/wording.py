"""Phrases that plans and verdicts share."""

from surgest.outcomes.sample_size.endpoints import ContinuousEndpoint, Endpoint


def performance_in_words(endpoint: Endpoint, performance: float) -> str:
    return f"an anticipated {endpoint.performance_name} of {performance:g}"


def effect_in_words(endpoint: Endpoint, effect: float, digits: int = 3) -> str:
    article = "an" if endpoint.effect_name[0] in "aeiou" else "a"
    unit = " standard deviations of the outcome" if isinstance(endpoint, ContinuousEndpoint) else ""
    return f"{article} {endpoint.effect_name} of {effect:.{digits}g}{unit}"
