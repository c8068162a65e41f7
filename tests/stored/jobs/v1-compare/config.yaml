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
  columns: []
  exclude: []
  include: []
  include_categorical: false
  categorical: []
  keep_constant: false
  id: null
  annotations: []
  annotation_file: null
  conditions: []
  factors: []
  group: null
  log: false
  top_features: null
  standardize: null
  image_size: []
  crop: []
  channels: null
  channel_order: null
  limit: null
  test_fraction: 0.2
  validation_fraction: 0.0
  split_seed: 0
seeds:
- 0
evaluators:
  fvh_lt:
    name: fvh_lt
    range: fixed
    half_width: 2.0
    steps: 10
    exact: false
    tolerance: null
    max_rows: null
default_evaluators: false
aligner:
  name: gas
  rho: 0.5
informative:
  rule: threshold
  min_kl: 0.1
  min_explained: 0.01
reference:
  runs: 0
resample: none
compare:
  default:
    model:
      name: AdditiveVAE
      latent_dim: 4
      reconstruction_loss: mse
      beta: 1.0
      gamma: 0.0
      C: 0.0
      capacity_warmup: 0.5
      discriminator_hidden:
      - 128
      - 128
      - 128
      discriminator_learning_rate: null
      factors: null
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
  plain:
    model:
      name: AdditiveVAE
      latent_dim: 4
      reconstruction_loss: mse
      beta: 1.0
      gamma: 0.0
      C: 0.0
      capacity_warmup: 0.5
      discriminator_hidden:
      - 128
      - 128
      - 128
      discriminator_learning_rate: null
      factors: null
      overlap: 0.0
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
