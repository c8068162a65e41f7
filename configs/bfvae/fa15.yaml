# The paper gives neither the table nor the number of latents: see docs/results.md.
extends: _synthetic.yaml
data: {source: FA15_unequal}
model: {latent_dim: 5, beta: 0.05, gamma: 5, C: 15}
evaluators:
  dbsr_ls: {lambda_d: 0.1, lambda_b: 0.1}
compare:
  factor-VAE: {model: {gamma: 3}}
  beta-VAE: {model: {beta: 0.03}}
  DIP-VAE-I: {model: {lambda_od: 1, lambda_d: 1}}
  DIP-VAE-II: {model: {lambda_od: 0.1, lambda_d: 1}}
