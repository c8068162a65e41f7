# Two conventions that the paper leaves open, as its figures for tables imply them:
# the reconstruction term is the whole squared error, and KL is clustered on a log scale.
# docs/results.md has the evidence.
extends: _shared.yaml
model:
  likelihood: &squared_error {name: gaussian, variance: 0.5}
training: {per_device_eval_batch_size: 1024}
informative: {rule: two_log_clusters}
compare:
  # Pythae's own two have no option for the likelihood.
  beta-VAE: {model: {name: BfVAE, gamma: 0, C: 0}}
  VAE: {model: {name: BfVAE, beta: 1, gamma: 0, C: 0}}
  DIP-VAE-I: {model: {likelihood: *squared_error}}
  DIP-VAE-II: {model: {likelihood: *squared_error}}
