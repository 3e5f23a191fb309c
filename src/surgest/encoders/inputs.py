"""All that a model reads of one case, from its video and its sensors. Either may be missing."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from surgest.encoders.encoding import Encoding
from surgest.encoders.pictures import Encoded
from surgest.encoders.sensors import encode_sensors
from surgest.encoders.settings import InputSettings
from surgest.sensors.table import SensorTable

Found = Mapping[InputSettings, Encoded]


def encode_inputs(
    inputs: Sequence[InputSettings],
    of_video: Callable[[], Found] | None,
    sensors: SensorTable | None,
    samples: np.ndarray,
    rate_hz: float,
) -> dict[InputSettings, Encoded]:
    """`of_video` encodes all the inputs that read video, at these same samples. It is called only if there are any."""
    found = dict(of_video()) if of_video and any(each.source == "video" for each in inputs) else {}
    for each in inputs:
        if each.kind == "sensors" and sensors:
            found[each] = encode_sensors(sensors.with_channels(each.channels or sensors.channels), samples, rate_hz)
    return {each: found.get(each) or Encoding.missing(samples) for each in inputs}
