from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from builders import write_video

from surgest.cohort.simulation.camera import SITES, Scope, film
from surgest.cohort.simulation.scene import Scene
from surgest.cohort.simulation.script import SurgeonStyle
from surgest.core.timeline import WHOLE_RECORDING, Gesture, Span, Timeline
from surgest.encoders.base import streaming_encoders
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.edges import EdgeEncoder
from surgest.encoders.encoding import Encoding
from surgest.encoders.flow import CAMERA_GAIN, FlowEncoder
from surgest.encoders.pictures import PictureEncoder
from surgest.encoders.preprocessing import aligned_sample
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.video.recording import Recording
from surgest.video.stabilising import CORNERS, HEIGHT, SIZE, WIDTH, Stabiliser, components, in_view, is_at_rest

PLAIN, STABILISED = FlowEncoder(), FlowEncoder(stabilise=True)
TISSUE = cv2.resize(cv2.cvtColor(Scene(*SIZE, (1, 1, 1), 0)._tissue, cv2.COLOR_RGB2GRAY), SIZE)
TIMES_S = np.arange(60) / 5
CENTRE = np.s_[40:80, 50:110]


def views_of(pictures):
    stabiliser = Stabiliser(5)
    return [stabiliser.step(each) for each in pictures]


def through(scope, scenes):
    return [scope.show(np.dstack([each] * 3), at_s)[..., 0].copy() for each, at_s in zip(scenes, TIMES_S, strict=True)]


def with_instrument(place):
    """Return tissue with an instrument that covers a fifth of the field of view, and has far stronger edges."""
    picture = TISSUE.copy()
    picture[45:75, place : place + 90] = np.where(np.indices((30, 90)).sum(axis=0) // 5 % 2, 240, 30)
    return picture


@pytest.mark.parametrize("seed", range(3))
def test_the_scopes_motion_is_found_and_not_a_large_instruments(seed):
    scope = Scope(*SIZE, 12, seed)
    views = views_of(through(scope, [with_instrument(round(35 + 20 * np.sin(2 * at_s))) for at_s in TIMES_S]))
    warps = np.array([np.vstack([scope.warp(at_s), [0, 0, 1]]) for at_s in TIMES_S])
    true = warps[1:] @ np.linalg.inv(warps[:-1]) @ CORNERS
    found = np.array([view.motion for view in views[1:]]) @ CORNERS
    assert np.abs(found - true).mean() < 0.3 * np.abs(true - CORNERS).mean()


def test_the_view_holds_the_scene_still_and_leaves_out_the_border_and_the_text():
    pictures = through(Scope(*SIZE, 12, 0), [TISSUE] * len(TIMES_S))
    views = views_of(pictures)
    steady = [in_view(picture, view.pose)[CENTRE] for picture, view in zip(pictures, views, strict=True)]
    assert np.std(steady, axis=0).mean() < 0.6 * np.std([each[CENTRE] for each in pictures], axis=0).mean()
    visible, text = views[-1].visible, pictures[-1] == 255
    assert visible[CENTRE].all()
    assert not visible[pictures[-1] == 0].any()
    assert visible[text].mean() < 0.2 < 0.8 < views[0].visible[text].mean()


def test_a_fixed_cameras_pictures_stay_as_they_are():
    rng = np.random.default_rng(0)
    pictures = [
        cv2.add(with_instrument(10 + place), rng.integers(2, size=TISSUE.shape, dtype=np.uint8)) for place in range(9)
    ]
    assert np.array_equal(in_view(pictures[-1], views_of(pictures)[-1].pose), pictures[-1])


def test_a_camera_at_rest_is_not_followed_but_half_a_pixel_is_no_rest():
    visible, moved = np.ones_like(TISSUE), cv2.warpAffine(TISSUE, np.array([[1, 0, 0.5], [0, 1, 0]]), (WIDTH, HEIGHT))
    assert is_at_rest(with_instrument(10), with_instrument(20), visible)
    assert not is_at_rest(TISSUE, moved, visible)
    assert not is_at_rest(TISSUE, TISSUE, 0 * visible)


def test_the_view_follows_a_scope_that_moves_on():
    wide = np.tile(np.c_[TISSUE, TISSUE[:, ::-1]], 3)
    views = views_of([np.ascontiguousarray(wide[:, 3 * step :][:, :WIDTH]) for step in range(100)])
    assert components(views[-1].motion) == pytest.approx([-3 / WIDTH, 0, 0, 0], abs=1e-3)
    assert np.abs(views[-1].pose @ CORNERS - CORNERS).max() < WIDTH / 2


@pytest.mark.parametrize("kind", ["black", "white", "frozen", "noise"])
def test_video_with_no_scene_to_follow_gives_finite_vectors(kind):
    noise = np.random.default_rng(0).integers(256, size=(6, HEIGHT, WIDTH), dtype=np.uint8)
    pictures = {"black": 0 * noise, "white": 0 * noise + 255, "frozen": [TISSUE] * 6, "noise": noise}[kind]
    samples = list(map(aligned_sample, [pictures[0], *pictures[:-1]], pictures, views_of(pictures)))
    vectors = STABILISED.load(5)(np.stack(samples), None)
    assert np.isfinite(vectors).all()
    assert vectors.any() == (kind == "noise")


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    """Return a function that encodes one operation, filmed in either way, whose camera is moved from 8 to 10 s."""
    folder, style = tmp_path_factory.mktemp("scope"), SurgeonStyle.draw(np.random.default_rng(0))
    timeline = Timeline(Gesture(2 * place, 2 * place + 2, label) for place, label in enumerate("prakmsra"))
    for hand_held in (False, True):
        film(folder / f"{hand_held}.mp4", timeline, style, replace(SITES["north"], hand_held=hand_held), 16, 0)

    def encode(settings, hand_held, window=WHOLE_RECORDING):
        recording = Recording.open([folder / f"{hand_held}.mp4"])
        return CachedEncoders([settings], 5, folder).encode(recording, str(hand_held), window)[settings]

    return encode


def test_stabilised_flow_is_nearly_the_same_from_a_fixed_and_a_hand_held_scope(encoded):
    def likeness(settings):
        halves = (encoded(settings, hand_held).vectors[:, :8].ravel() for hand_held in (False, True))
        return np.corrcoef(*halves)[0, 1]

    assert likeness(PLAIN) < 0.6 < 0.75 < likeness(STABILISED)


def test_moving_the_camera_is_an_input_of_its_own(encoded):
    speeds = np.square(encoded(STABILISED, False).vectors[:, -8:].astype(float) / CAMERA_GAIN).reshape(-1, 2, 4)
    shift = (speeds[41:51, 0, :2] - speeds[41:51, 1, :2]).sum(axis=0) / 5
    assert np.hypot(*shift) == pytest.approx(0.09, abs=0.015)


def test_a_sample_depends_on_no_later_picture_and_on_no_earlier_part_of_the_window(encoded):
    whole, parts = encoded(STABILISED, True), encoded(STABILISED, True, (Span(0, 3), Span(9, 12)))
    assert np.array_equal(parts.vectors[:15], whole.vectors[:15])
    assert np.array_equal(parts.vectors[15:], encoded(STABILISED, True, (Span(9, 12),)).vectors)


def test_pictures_for_a_backbone_are_stabilised_at_their_own_size(encoded):
    def change(stabilise):
        pictures = encoded(PictureEncoder(width=64, height=64, stabilise=stabilise), True).take(np.arange(40))
        return np.median(np.abs(np.diff(pictures[:, 16:48, 16:48].astype(float), axis=0)))

    assert change(True) <= change(False) / 2


def test_rolled_flow_is_the_flow_of_a_turned_picture():
    settings = FlowEncoder(width=48, height=48, grids=((1, 2), (4, 4)))
    flow = np.random.default_rng(0).normal(size=(4, 4, 2)).repeat(12, 0).repeat(12, 1).astype(np.float32)
    turned = np.rot90(np.dstack([-flow[..., 1], flow[..., 0]]), -1)
    pool = partial(settings.pool, rate_hz=5)
    rolled = settings.moved(pool(flow)[None], np.zeros(2), 1.0, np.ones(1), np.pi / 2)
    assert rolled[0] == pytest.approx(pool(turned), abs=1e-3)


def test_edges_say_where_a_shaft_lies_which_way_it_points_and_that_it_moved():
    empty = np.full((HEIGHT, WIDTH), 100, np.uint8)
    upright = cv2.line(empty.copy(), (120, 0), (120, HEIGHT), 20, 6)
    cells = EdgeEncoder(grid=(1, 2)).load(5)(np.stack([upright, upright]), empty).reshape(2, 2, 7)
    assert cells[0, :, :4].argmax(axis=1)[1] == 0
    assert (cells[:, :, 4] > 0).tolist() == [[False, True]] * 2
    assert (cells[:, :, 6] > 0).tolist() == [[False, True], [False, False]]
    moved = EdgeEncoder(grid=(1, 2)).moved(cells.reshape(2, -1), np.array([0, 0.5]), 1.0)
    assert moved[:, :7] == pytest.approx(cells[:, 1])


def test_local_centring_takes_out_a_slow_drift_of_the_scene():
    drifting = Encoding(np.arange(200), np.linspace(0, 8, 200, dtype=np.float16)[:, None])
    assert np.abs(drifting.centred(20).vectors[10:-10]).max() < 0.01 < 3 < drifting.centred().vectors.max()


@pytest.mark.parametrize("level", [0, 255, None], ids=["black", "white", "frozen"])
def test_the_standard_profile_flags_video_with_nothing_to_see(encoded, tmp_path, level):
    inputs = streaming_encoders(SegmenterSettings().inputs)
    picture = np.dstack([TISSUE if level is None else np.full_like(TISSUE, level)] * 3)
    recording = Recording.open([write_video(tmp_path / "a.mp4", [picture] * 20, 5)])
    found = CachedEncoders(inputs, 5, tmp_path).encode(recording, "a", WHOLE_RECORDING)
    assert all(np.isfinite(each.vectors).all() for each in found.values())
    videos = [encoded(inputs[0], hand_held).vectors for hand_held in (False, True)]
    assert OutOfDistributionDetector.learn(videos, ["site"] * 2, ["x", "y"]).is_out_of_distribution(
        found[inputs[0]].vectors
    )
