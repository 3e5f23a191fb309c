"""The style paper's Tables 1 and 2, on JIGSAWS Suturing."""

PUBLISHED = {
    "id_skill_text": {"top1": 83.89, "top5": 99.84, "weighted_f1": 84.47}
    | {"accuracy": 0.997, "precision": 0.998, "recall": 1.0, "f1": 0.988, "auc": 1.0},
    "id_text": {"top1": 83.27, "top5": 99.88, "weighted_f1": 83.24}
    | {"accuracy": 0.889, "precision": 0.5, "recall": 1.0, "f1": 0.667, "auc": 1.0},
    "learned": {"top1": 82.40, "top5": 99.68, "weighted_f1": 82.37}
    | {"accuracy": 0.889, "precision": 0.0, "recall": 0.0, "f1": 0.0, "auc": 0.469},
}
