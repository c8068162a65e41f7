extends: _tables.yaml
model: {latent_dim: 6}
network: {dropout: 0.1}
evaluators:
  fvh_lt: {range: mean, half_width: 5}
  dbsr_ls: {lambda_d: 0.01, lambda_b: 0.01}
