"""Copies of a video that share none of its bytes."""

from fractions import Fraction

import av


def reencode(source, target, *, crf=30, scale=1.0, fps=None, from_s=0.0, until_s=float("inf")):
    with av.open(source) as old, av.open(target, "w") as new:
        given = old.streams.video[0]
        rate, written = Fraction(fps or given.average_rate), 0
        stream = new.add_stream("libx264", rate, options={"crf": str(crf), "preset": "veryfast", "threads": "1"})
        stream.width, stream.height = (2 * round(scale * side / 2) for side in (given.width, given.height))
        for frame in old.decode(given):
            if frame.time >= until_s:
                break
            while from_s + written / rate < frame.time + 0.5 / given.average_rate:
                picture = av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"), format="rgb24")
                picture.pts, written = written, written + 1
                new.mux(stream.encode(picture))
        new.mux(stream.encode())
    return target
