"""Migration of the segmenter's settings from before it configured itself, when it had more profiles."""

from collections.abc import Iterator
from itertools import product
from typing import Any

STABILISED = [{"kind": "flow", "stabilise": True}, {"kind": "edges", "stabilise": True}]
RESNET = {"kind": "timm", "model": "resnet18.a1_in1k", "layer": "layer3", "width": 160, "height": 120, "int8": True}
LESS_AUGMENTATION = {"shift": 0.08, "zoom": 1.15, "roll_deg": 0}
RECURRENT = {"blocks": 5, "decoders": 0, "recurrent": True}
WEIGHTS = {"emission_weight": 15, "boundary_weight": 1}
STANDARD: dict[str, Any] = {
    "self_configuring": False,
    "encoders": STABILISED,
    "optimiser": "adamw",
    "network": {"blocks": 6, "spatial": False},
    "schedule": {"epochs": 40, "learning_rate": 0.003},
    "decoding": WEIGHTS | {"balance": 0.6, "live_order_weight": 0},
}
PLAIN: dict[str, Any] = STANDARD | {
    "network": {"blocks": 6, "spatial": False, "gaps": False},
    "augmentation": LESS_AUGMENTATION,
    "decoding": WEIGHTS | {"balance": 0, "live_margin": None},
}
NO_BOUNDARIES = PLAIN["decoding"] | {"boundary_weight": 0, "boundary_bias": 0}
# Where each profile that has gone, or has changed, differed from today's `standard`.
FORMER_PROFILES: dict[str, dict[str, Any]] = {
    "standard": STANDARD,
    "fast": STANDARD | {"encoders": [{"kind": "flow"}], "augmentation": LESS_AUGMENTATION},
    "sensors": STANDARD | {"encoders": [{"kind": "sensors"}]},
    "video_and_sensors": STANDARD | {"encoders": [*STABILISED, {"kind": "sensors"}]},
    "default": PLAIN | {"encoders": [{"kind": "flow"}, RESNET]},
    "phases": {
        **PLAIN,
        "encoders": [RESNET],
        "network": {"blocks": 8, "spatial": False, "gaps": False},
        "decoding": NO_BOUNDARIES,
        "schedule": {"epochs": 20, "learning_rate": 0.003},
    },
    "quick_phases": {
        **PLAIN,
        "encoders": [{"kind": "edges", "grid": [3, 4], "centre_samples": None}],
        "network": {"blocks": 4, "decoders": 0, "input_dropout": 0.1, "spatial": False, "gaps": False},
        "augmentation": LESS_AUGMENTATION | {"mixup": 0},
        "decoding": NO_BOUNDARIES,
        "schedule": {"epochs": 8, "warmup_epochs": 1, "learning_rate": 0.005},
    },
}
# Each former key of one input, with today's key and the kind of encoder under it.
INPUT_KEYS = {
    "flow_weight": ("input_weights", "flow"),
    "sensor_weight": ("input_weights", "sensors"),
    "edge_network": ("input_networks", "edges"),
    "sensor_network": ("input_networks", "sensors"),
}
# The values of those keys, in their order, in each former profile. Any other profile had those of `default`.
INPUT_VALUES = {
    "standard": (1.0, 2.0, RECURRENT, None),
    "fast": (1.0, 2.0, RECURRENT, None),
    "sensors": (1.0, 2.0, RECURRENT, RECURRENT),
    "video_and_sensors": (1.0, 2.0, RECURRENT, RECURRENT),
    "default": (2.0, 2.0, None, None),
}


def former_defaults(settings: dict[str, Any], profile: str) -> dict[str, Any]:
    """Return the nested values that settings under a former profile must be given, where they state none."""
    defaults = dict(FORMER_PROFILES.get(profile, {}))
    if isinstance(decoding := settings.get("decoding"), dict) and decoding.get("live_margin") is not None:
        defaults["decoding"] = defaults.get("decoding", {}) | {"live_order_weight": 0}
    encoders = settings.get("encoders", defaults.get("encoders"))
    kinds = [each.get("kind") for each in encoders if isinstance(each, dict)] if isinstance(encoders, list) else []
    values = dict(zip(INPUT_KEYS, INPUT_VALUES.get(profile, INPUT_VALUES["default"]), strict=True))
    values |= {key: settings[key] for key in INPUT_KEYS if key in settings}
    weights = [{"flow": values["flow_weight"], "sensors": values["sensor_weight"]}.get(str(kind), 1) for kind in kinds]
    weights_differ = any(weight != weights[0] for weight in weights)
    for key, (section, kind) in INPUT_KEYS.items():
        bears = values[key] is not None if section == "input_networks" else weights_differ and values[key] != 1
        if key in settings or (kind in kinds and bears):
            defaults |= {"self_configuring": False, section: defaults.get(section, {}) | {kind: values[key]}}
    return defaults


def input_key(dotted: str) -> str:
    """Return today's name for a dotted key of a search, such as `edge_network.blocks`."""
    first, *rest = dotted.split(".")
    return ".".join([*INPUT_KEYS.get(first, [first]), *rest])


def former_plans(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the plan of each of a trained model's encoders, given its settings in today's format."""
    # Neither `quick` nor `paper` learned gaps, and a first release's model does not say so.
    network, plans = {"gaps": settings.get("profile") == "standard", "spatial": False} | settings["network"], []
    for kind in (each["kind"] for each in settings["encoders"]):
        changes = settings.get("input_networks", {}).get(kind)
        networks = [network | ({} if changes is None else RECURRENT | changes)]
        weight = settings.get("input_weights", {}).get(kind, 1)
        plans.append({"networks": networks * settings.get("networks_per_encoder", 1), "weight": weight})
    return plans


def former_dumps(dump: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each dump of a segmenter's former settings from which a migration could have made this one."""
    if dump["self_configuring"] or dump["optimiser"] != "adamw" or dump["network"]["spatial"]:
        return
    added = {"self_configuring", "input_weights", "input_networks", "optimiser"}
    kept = {key: dump[key] for key in dump.keys() - added}
    kept["network"] = {key: value for key, value in dump["network"].items() if key != "spatial"}
    kept["decoding"] = {key: value for key, value in dump["decoding"].items() if key != "live_order_weight"}
    unstated: dict[str, list[Any]] = {"input_weights": [1.0, 2.0], "input_networks": [None, RECURRENT]}
    options = [[dump[key][kind]] if kind in dump[key] else unstated[key] for key, kind in INPUT_KEYS.values()]
    for profile, *values in product(FORMER_PROFILES if dump["profile"] == "standard" else [dump["profile"]], *options):
        yield kept | {"profile": profile} | dict(zip(INPUT_KEYS, values, strict=True))
