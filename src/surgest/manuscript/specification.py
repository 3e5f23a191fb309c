"""A final model as the manuscript gives it, without the exact means and SDs of its inputs.

Those are of the model's own cases, so with Table 1 they would give away the values of a patient who is in only one.
"""

import numpy as np

from surgest.analyses.study_facts import PublishedModel
from surgest.disclosure.small_cells import is_small, round_step, rounded
from surgest.features.wording import Wording
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.learners.covariates import PREFIX
from surgest.outcomes.learners.predictor import Predictor, standardised


def published_model(predictor: Predictor, data: StudyData, wording: Wording, naming: list[str]) -> PublishedModel:
    """Return the model with rounded means and SDs, and with the coefficients that give the same scores with those.

    `naming` are the covariates whose categories name people.
    """
    model = predictor.specification()
    for number, term in enumerate(model["inputs"], start=1):
        name = term["name"]
        term["meaning"] = name.removeprefix(PREFIX) if name.startswith(PREFIX) else wording.phrase(name)
        term["unit"] = wording.unit(name)
        values = data.covariates[name].dropna() if name in data.covariates else None
        if values is not None and values.nunique() <= 2:
            # The mean of two values is a count in disguise.
            low, high = (0.0, 1.0) if set(values) <= {0, 1} else (values.min(), values.max())
            scores = standardised(np.array([low, high]), term["mean"], term["sd"])
            mean, sd, shift, factor = float(low), float(high - low), scores[0], scores[1] - scores[0]
            column, _, category = term["meaning"].partition(": ")
            if category and (is_small(values.value_counts().to_numpy()).any() or column in naming):
                term |= dict.fromkeys(("name", "meaning"), f"{column}: category {number}")
        else:
            # A sum over the cases is then uncertain by at least one SD to each side.
            step = round_step(2 * term["sd"] / len(data.cases))
            mean, sd = rounded(term["mean"], step), max(step, rounded(term["sd"], step))
            shift, factor = (mean - term["mean"]) / term["sd"], sd / term["sd"]
        term |= {"mean": mean, "sd": sd}
        if "coefficient" in term:
            model["intercept"] += term["coefficient"] * float(shift)
            term["coefficient"] *= float(factor)
    return PublishedModel.model_validate(model)
