# IVAE on the kind of simulation that its paper uses (Khemakhem et al. 2020).
data: {source: segments, conditions: [segment]}
model: IVAE
network: {name: mlp, hidden: [64, 64], activation: silu}
training:
  num_epochs: 95
  per_device_train_batch_size: 256
  learning_rate: 1e-2
  scheduler_cls: CosineAnnealingLR
seeds: 3
# Five factors of five features cannot each explain more than one feature, as that test asks.
reference: {runs: 0}
