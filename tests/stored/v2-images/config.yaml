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
  name: StagedVAE
  latent_dim: 4
  reconstruction_loss: mse
  likelihood: null
  falling_beta: null
  lowest_beta: null
  first_stage: 0.8
network:
  name: staged
  side: 16
  components: 4
  hidden:
  - 16
  picture_side: 32
  picture_hidden:
  - 16
training:
  per_device_train_batch_size: 16
  per_device_eval_batch_size: 1024
  num_epochs: 60
  optimizer_cls: Adam
  optimizer_params:
    betas:
    - 0.9
    - 0.99
  scheduler_cls: null
  scheduler_params: null
  learning_rate: 0.01
  amp: false
  max_steps_per_epoch: 100
seeds:
- 0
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
  runs: 0
resample: none
