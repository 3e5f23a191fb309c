"""Sensor tables as robots and trackers lay them out, and the descriptions of those that say too little."""

import numpy as np
import pandas as pd
import pytest
import yaml

from surgest import InputError
from surgest.sensors import reading
from surgest.sensors.channels import positions
from surgest.sensors.checks import standardised
from surgest.sensors.settings import SensorTableSettings

TIMES_S = np.arange(200) / 20
# Two tools go round circles, at 20 and 10 mm a second.
ONE = np.c_[0.04 * np.cos(TIMES_S / 2), 0.04 * np.sin(TIMES_S / 2), TIMES_S / 1e5 - 0.2]
OTHER = ONE / 2 + [0.1, 0, 0]
LONG, SHORT = 0.199, 0.0995


def table(*vectors, time=None):
    columns = {form.format(axis): each for form, values in vectors for axis, each in zip("xyz", values.T, strict=True)}
    return pd.DataFrame((time or {"time_s": TIMES_S}) | columns)


def in_turn(key, names, delay_s=0.0):
    parts = [table(("{}", each)).assign(**{key: name}) for each, name in zip((ONE, OTHER), names, strict=True)]
    parts[1]["time_s"] += delay_s
    return pd.concat(parts).sort_values("time_s", kind="stable")


def clock(start):
    return {"time": (pd.Timestamp(f"2026-01-01 {start}") + pd.to_timedelta(TIMES_S, "s")).strftime("%H:%M:%S.%f")}


def lost(code):
    return np.where((abs(TIMES_S - 4) < 0.12)[:, None], code, ONE)


@pytest.fixture
def read(tmp_path):
    def read(cells, columns=None):
        cells.to_csv(path := tmp_path / "log.csv", index=False)
        settings = SensorTableSettings.parse({"columns": columns or {}}, "params.yaml")
        return standardised(path, reading.read_sensors(path, settings.columns), 0, "m", "--length-unit")

    return read


def paths(sensed):
    assert (sensed.times_s[0], sensed.times_s[-1]) == pytest.approx((0, 9.95), abs=0.02)
    places = {name: pd.DataFrame(sensed.values[:, axes]).dropna() for name, axes in positions(sensed.channels).items()}
    return {name: np.linalg.norm(np.diff(each, axis=0), axis=1).sum() for name, each in places.items()}


ROS = {"%time": 1_650_000_000 * 10**9 + np.arange(200) * 50_000_000, "field.header.seq": range(200)}
KNOWN = {
    "dVRK": (
        table(
            ("/PSM2/measured_cp/pose/position/{}", ONE),
            ("/PSM2/setpoint_cp/pose/position/{}", ONE),
            ("/PSM2/measured_cv/twist/linear/{}", OTHER),
            ("/MTML/measured_cp/pose/position/{}", OTHER),
            ("/ECM/measured_cp/pose/position/{}", OTHER),
        ),
        {"psm2_measured_cp_pose": LONG},
    ),
    "ROS": (table(("field.pose.position.{}", ONE), time=ROS), {"field_pose": LONG}),
    "unmarked": (table(("Left{}", ONE), ("{}_right", OTHER), ("LeftAcc{}", ONE)), {"left": LONG, "right": SHORT}),
    "numbered": (table(("{}1", ONE), ("{}2", OTHER)), {"1": LONG, "2": SHORT}),
    "translation": (table(("T{}", ONE), ("Q{}", OTHER)), {"instrument": LONG}),
    "torque": (table(("T{}", ONE), ("F{}", OTHER)), {}),
    "in turn": (in_turn("Tool", ["Left", "Right"]), {"left": LONG, "right": SHORT}),
    "in turn, numbered and delayed": (in_turn("sensor_id", [1, 2], 0.004), {"1": LONG, "2": SHORT}),
    "in turn, spelt in two ways": (in_turn("arm", [["left", "Left"] * 100, "2"]), {"left": LONG, "2": SHORT}),
    "named translation": (table(("Probe T{}", ONE), ("HookPos{}", OTHER)), {"probe": LONG, "hook": SHORT}),
    "time of day": (table(("{}", ONE), time=clock("14:02:10")), {"instrument": LONG}),
    "midnight": (table(("{}", ONE), time=clock("23:59:55")), {"instrument": LONG}),
    "flagged": (table(("{}", lost([0.3, 0.1, 0]))).assign(valid=1 * (lost(9) != 9)[:, 0]), {"instrument": LONG}),
    **{f"lost as {code}": (table(("{}", lost(code))), {"instrument": LONG}) for code in (0, -999, -3.697314e28)},
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_usual_layout_needs_no_description(name, read, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_LETTERS", 6000)
    cells, expected = KNOWN[name]
    assert paths(sensed := read(cells)) == pytest.approx(expected, rel=0.01)
    assert not any("seq" in channel for channel in sensed.channels)


def test_a_lost_tool_is_not_averaged_into_a_fast_table_and_a_rest_at_the_origin_is_kept(read):
    fast = np.repeat(ONE, 10, axis=0)
    fast[503:517] = 0
    sensed = read(table(("{}", fast), time={"time_s": np.arange(2000) * 9.95 / 1999}))
    assert paths(sensed) == pytest.approx({"instrument": LONG}, rel=0.01)
    assert len(read(table(("{}", np.r_[np.zeros((50, 3)), ONE[:150] - ONE[0]]))).times_s) == 200


def test_instruments_that_work_close_together_are_told_apart_by_their_column(read):
    cells = in_turn("tool", "ab", 0.025)
    cells.loc[cells["tool"] == "b", list("xyz")] = ONE + 0.001
    assert list(positions(read(cells).channels)) == ["a", "b"]
    with pytest.raises(InputError, match='"who": instrument'):
        read(cells.rename(columns={"tool": "who"}))


def test_ndi_track_gives_each_port_in_millimetres_without_its_markers(read):
    def port(number, places):
        head = pd.DataFrame({f"Port 0x0{number}: probe": "probe", "Frame": range(200), "Time [sec]": 1.7e9 + TIMES_S})
        pose = table(("T{}", 1000 * places), time={"State": "OK"})
        return pd.concat([head, pose.assign(Error=0.1, Markers=1), pose], axis="columns")

    cells = pd.concat([port(1, ONE), port(2, OTHER)], axis="columns")
    assert paths(read(cells)) == pytest.approx({"port1": LONG, "port2": SHORT}, rel=0.01)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (table(("Hook{}", ONE)), {"tool1": LONG}),
        (table(("psm1_in_camera_{}", ONE)), {"tool1": LONG}),
        (in_turn("who", ["a", "b"]), {"a": LONG, "b": SHORT}),
        (in_turn("body", [3, 4], 0.004), {"3": LONG, "4": SHORT}),
        (in_turn("tool", ["hook", "Reference"]), {"hook": LONG}),
        (table(("{}", ONE), time={"Zeit": TIMES_S}), {"instrument": LONG}),
        (table(("{}", ONE), time={"timestamp": ROS["%time"]}), {"instrument": LONG}),
        (table(("{}", ONE), time=clock("02:30:00")), {"instrument": LONG}),
    ],
)
def test_a_doubt_stops_with_a_draft_that_settles_it(cells, expected, read):
    with pytest.raises(InputError, match=r"add it to params\.yaml") as refusal:
        read(cells)
    draft = yaml.safe_load(str(refusal.value).partition("params.yaml:\n")[2])
    assert paths(read(cells, draft["sensors"]["columns"])) == pytest.approx(expected, rel=0.01)


def test_a_description_overrules_a_header_and_gives_units_and_codes(read):
    cells = table(("left_{}", OTHER), ("p{}", 100 * lost([7, 8, 9])))
    columns = {f"left_{axis}": "channel" for axis in "xyz"} | {
        f"P{axis}": {"role": axis, "instrument": "Hook", "unit": "cm", "missing": [code]}
        for axis, code in zip("xyz", (700, 800, 900), strict=True)
    }
    assert paths(read(cells, columns)) == pytest.approx({"hook": LONG}, rel=0.01)
    with pytest.raises(InputError, match="takes a unit of m, cm, mm"):
        read(cells, {"px": {"role": "x", "unit": "ms"}})
    with pytest.raises(InputError, match="take turns"):
        read(in_turn("tool", "ab").drop(columns="tool"))
