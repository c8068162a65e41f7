# White wine, conditioned on its quality. The paper gives no capacity, so this uses none.
extends: _real_table.yaml
data: {source: white_wine, conditions: [quality]}
model:
  name: BfCVAE
  likelihood: {name: gaussian, variance: 0.5}
  beta: 0.1
  gamma: 3
  discriminator_hidden: [1000, 1000, 1000, 1000, 1000]
network: {dropout: 0.2}
training: {num_epochs: 75, per_device_train_batch_size: 16}
evaluators:
  fvh_lt: {range: fixed, half_width: 15}
  dbsr_ls: false
compare: null
