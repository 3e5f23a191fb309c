"""What low precision costs the image encoders in accuracy. Run as `python benchmarks/precision.py WORKSPACE`.

Each annotated video is labelled by the segmenter that never saw it, from its stored vectors and from float32 ones.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.base import Encoder
from surgest.encoders.image_model import ImageModelEncoder
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.recogniser_data import CachedData
from surgest.recognition.evaluation import Prediction
from surgest.workspace.paths import Workspace


def exact(encoder: Encoder) -> Encoder:
    has_network = isinstance(encoder, ImageModelEncoder)
    return encoder.model_copy(update={"half_precision": False, "int8": False}) if has_network else encoder


def compared(workspace: Workspace) -> Iterator[dict[str, float]]:
    kind = RecogniserKind(workspace, "segmenter")
    in_float32 = CachedData(workspace, kind.method)
    for split in kind.data.splits:
        model = kind.method.load(workspace.fold_models(kind.name) / str(split.number))
        for case_id, stored in kind.predict(model, split).items():
            encodings = in_float32.encodings(case_id, [exact(each) for each in model.config.inputs])
            float32 = Prediction(stored.truth, *model.recognise(encodings, WHOLE_RECORDING))
            yield {
                "accuracy as stored": stored.scores()["accuracy"],
                "accuracy in float32": float32.scores()["accuracy"],
                "largest change of a probability": np.abs(
                    stored.probabilities.values - float32.probabilities.values
                ).max(),
            }


if __name__ == "__main__":
    print(pd.DataFrame(compared(Workspace(sys.argv[1]))).agg(["mean", "max"]).round(3).to_string())
