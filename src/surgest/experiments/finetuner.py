"""Fine-tuning in a workspace: from a checkpoint if there is one, and on as many workers as params.yaml says."""

from collections.abc import Sequence
from functools import partial

from surgest.encoders.cache import identity
from surgest.ops.ray.train import train_together
from surgest.recognition.frame.finetuning import Finetuning, LabelledPictures, finetune
from surgest.recognition.frame.method import FrameMethod
from surgest.recognition.frame.model import FrameModel
from surgest.storage.hashing import hash_arrays, hash_values
from surgest.training.loop import History
from surgest.workspace.paths import Workspace


def finetune_in(workspace: Workspace, job: Finetuning) -> tuple[FrameModel, History]:
    """Run a fine-tuning that resumes from its checkpoint, shared among the workers that params.yaml asks for."""
    key = hash_values(
        identity(job.backbone),
        job.settings.model_dump(),
        job.taxonomy.gestures,
        _hash(job.cases),
        job.stop if isinstance(job.stop, int) else _hash(job.stop),
        job.seed,
        FrameMethod.version,
    )
    run = partial(finetune, job, workspace.checkpoints / key)
    if workspace.params.compute.workers_per_model > 1:
        # They leave a finished checkpoint, from which the call below takes the model.
        train_together(workspace.params.compute, run, workspace.cache / "ray")
    return run()


def _hash(cases: Sequence[LabelledPictures]) -> list[str]:
    return [
        hash_arrays(pictures.samples, pictures.checksums, labels, *([] if soft_labels is None else [soft_labels]))
        for pictures, labels, soft_labels in cases
    ]
