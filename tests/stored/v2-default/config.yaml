format_version: 1
data:
  source: null
  options: {}
  separator: null
  decimal: null
  encoding: null
  header: null
  skip_rows: null
  skip_footer: null
  sheet: null
  key: null
  features_in_rows: false
  na_values: []
  levels: {}
  long: []
  as_is: false
  columns: []
  exclude: []
  include: []
  include_categorical: false
  categorical: []
  types: {}
  keep_constant: false
  id: null
  annotations: []
  annotation_file: null
  conditions: []
  labels: []
  factors: []
  group: null
  dependence: null
  keep_ties: false
  log: false
  keep_outliers: false
  top_features: null
  standardize: null
  image_size: []
  crop: []
  channels: null
  channel_order: null
  pages: null
  stretch: null
  signals: null
  limit: null
  test_fraction: 0.2
  validation_fraction: 0.0
  random_split: false
  split_seed: 0
model:
  name: AdditiveVAE
  latent_dim: 4
  reconstruction_loss: mse
  likelihood: null
  falling_beta: null
  beta: 1.0
  gamma: 0.0
  C: 0.0
  capacity_warmup: 0.5
  discriminator_hidden:
  - 128
  - 128
  - 128
  discriminator_learning_rate: null
  typed: null
  factors: null
  counting: null
  overlap: 1.0
  curvature: 1.0
network:
  name: additive
training:
  per_device_train_batch_size: 64
  per_device_eval_batch_size: 1024
  num_epochs: 2
  optimizer_cls: Adam
  optimizer_params: null
  scheduler_cls: CosineAnnealingLR
  scheduler_params: null
  learning_rate: 0.02
  amp: false
  max_steps_per_epoch: 20
seeds:
- 0
- 1
evaluators:
  fvh_lt:
    name: fvh_lt
    range: fixed
    half_width: 2.0
    steps: 1000
    exact: false
    tolerance: null
    max_rows: null
  dbsr_ls:
    name: dbsr_ls
    lambda_d: null
    lambda_b: null
    tolerance: 1.0e-06
    max_iterations: 20000
    max_rows: null
    ridge: null
  udr:
    name: udr
    min_kl: 0.01
default_evaluators: false
aligner:
  name: gas
  rho: 0.5
informative:
  rule: threshold
  min_kl: 0.1
  min_explained: 0.01
reference:
  runs: 1
resample: none
