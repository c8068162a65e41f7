# What the experiments of the GCVAE paper (Ezukwoke et al.) have in common.
# `run` trains GCVAE-II; `compare` trains all three variants beside the baselines.
# The paper names no likelihood. Pixels get the cross-entropy, as is usual for these sets.
model:
  name: GCVAE
  variant: II
  reconstruction_loss: bce
  reconstruction_target: 10
  kl_target: 30
  divergence_target: 0.1
network: {name: gcvae}
training: {per_device_train_batch_size: 64, learning_rate: 1e-3}
seeds: 1
evaluators: {fvh_lt: {}, mig: {normalize: sum}, modularity: {}, jemmig: {}}
compare:
  VAE: {model: {name: VAE, reconstruction_loss: bce}}
  beta-VAE: {model: {name: BetaVAE, reconstruction_loss: bce, beta: 10}}
  ControlVAE: {model: {name: ControlVAE, reconstruction_loss: bce, kl_target: 10}}
  # As the paper reduces its loss (Eq. 23): no KL. Pythae's INFOVAE_MMD keeps that term by default.
  InfoVAE: {model: {variant: I, alpha: 0, beta: 0, gamma: 1000}}
  GCVAE-I: {model: {variant: I}}
  GCVAE-II: {}
  GCVAE-III: {model: {variant: III}}
