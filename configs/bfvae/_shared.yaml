# What the experiments of the bfVAE paper (Lang, Rahman and Liu) have in common.
# `run` trains the paper's bfVAE; `compare` trains it beside the baselines.
data: {keep_outliers: true, random_split: true}
model:
  name: BfVAE
  discriminator_hidden: [1000, 1000, 1000, 1000, 1000]
network: {name: mlp, hidden: [256, 128, 64], activation: relu}
training: {learning_rate: 1e-4}
seeds: 10
aligner: {name: gas, rho: 0.5}
informative: {rule: two_clusters}
reference: {runs: 0}
compare:
  bfVAE: {}
  # bfVAE's special case. Pythae's FactorVAE lets the discriminator's loss reach the encoder.
  factor-VAE: {model: {beta: 1, C: 0}}
  beta-VAE: {model: {name: BetaVAE}}
  VAE: {model: {name: VAE}}
  DIP-VAE-I: {model: {name: DIPVAE, variant: I}}
  DIP-VAE-II: {model: {name: DIPVAE, variant: II}}
