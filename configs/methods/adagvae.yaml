# AdaGVAE (Locatello et al. 2020) on pairs of sprites that differ in one factor, for 3,000 steps.
# `compare` adds BetaVAE with as many steps: on 32 images a step, and on 64, as 32 pairs have.
extends: _sprites.yaml
model: {name: AdaGVAE, beta: 1}
network: {name: mlp, hidden: [96, 192], activation: silu}
training:
  num_epochs: 24
  per_device_train_batch_size: 32
  learning_rate: 2e-3
  scheduler_cls: CosineAnnealingLR
compare:
  AdaGVAE: {}
  BetaVAE:
    model: {name: BetaVAE, beta: 2, reconstruction_loss: bce}
  BetaVAE-64:
    model: {name: BetaVAE, beta: 2, reconstruction_loss: bce}
    training: {num_epochs: 48, per_device_train_batch_size: 64}
