# Every key is described in surgest's docs/params.md.
format_version: 1
seed: 0
rate_hz: 5

# dissection, jigsaws or sar-rarp50; or your own: {labels: {p: peel, c: cold cut}, aliases: {cut: c}, excluded: [X]}
taxonomy: dissection

# Only for sites that need it, such as: north: {aliases: {coag: g}}
sites: {}

# Columns of cases.csv, such as: recovered: {kind: binary, better: higher}
outcomes:
  recovered: {kind: binary, better: higher}
  function_score: {kind: continuous, better: higher}
covariates: [age] # clinical columns that gestures must add to, and that associations are adjusted for
attributes: [age_group] # columns whose groups `make audit-fairness` compares
skill: null # a column of skill scores, for the style model

split:
  by: surgeon
  folds: 4 # a number, or `each` to leave one out at a time
  validation_share: 0.1

recogniser: segmenter # or frame_model: whose timelines `analyze` and the outcome models use

segmenter:
  profile: quick # default, quick (no download) or paper; any of its keys may be set below

encode:
  # The frame model's. Several are joined. Also, for example: {kind: huggingface, model: facebook/dinov2-with-registers-small}
  encoders:
  - kind: flow

frame_model:
  head: transformer # or linear
  window_samples: 16
  width: 64
  dropout: 0.3
  input_dropout: 0.2
  speed_jitter: 1.4
  overlap: 4
  windows_per_epoch: 2048
  batch_windows: 64
  schedule:
    epochs: 12
    warmup_epochs: 1
    patience: 5
    learning_rate: 0.002
    weight_decay: 0.05

change_points:
  penalty: null # null fits it on validation cases
  count_tolerance: 0.05
  fit_weights: true

paper_protocol:
  seeds: [] # [0, 1, 2, 3, 4] adds the papers' random splits to the report

features:
  first_s: null # a number counts only so many seconds of each case

outcome_model:
  timelines: predicted # or annotated
  keep_unfamiliar: false
  protocol: grouped # or paper, in which test surgeons also train
  models: [linear, boosting, transformer]

style:
  profile: quick # default, quick (no download) or paper; any of its keys may be set below
  surgeon: learned # or id_text, id_skill_text, none
  private: {epsilon: null} # a number trains with differential privacy for each case

audit_privacy:
  reference_models: 8 # 16 or more for an audit that you rely on

audit_fairness:
  mitigation: equalized_odds # null for none

cards:
  tripod: {} # what only you know, by item, such as: 17: Approved by ...

registry:
  tracking_uri: null # null is mlflow.db in this workspace
