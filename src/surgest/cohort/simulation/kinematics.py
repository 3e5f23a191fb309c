"""What a robot would log of a simulated operation."""

from pathlib import Path

import numpy as np
import pandas as pd

from surgest.cohort.simulation.motion import plan_motion
from surgest.cohort.simulation.script import SurgeonStyle
from surgest.core.timeline import Timeline

RATE_HZ = 20
PICTURE_WIDTH_M = 0.1
NOISE_M = 0.00005


def write_kinematics(
    raw: Path, case_id: str, timeline: Timeline, style: SurgeonStyle, duration_s: float, seed: int
) -> str:
    """Write the motion that the film of the same seed shows, and return its cell of the case table."""
    times_s = np.arange(0, duration_s, 1 / RATE_HZ)
    motion, rng = plan_motion(timeline, style, times_s, duration_s, seed), np.random.default_rng([seed, 3])
    columns = {"time_s": times_s, "right_gripper": motion.jaws}
    for name in ("left", "right", "camera"):
        places = PICTURE_WIDTH_M * getattr(motion, name)
        for axis, values in zip("xyz", (places.real, places.imag, 0), strict=True):
            columns[f"{name}_{axis}"] = values + rng.normal(0, NOISE_M, len(times_s))
    (raw / "sensors").mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(raw / (path := f"sensors/{case_id}.csv"), index=False, float_format="%.5f")
    return path
