extends: _tables.yaml
data: {source: rnaseq}
model: {latent_dim: 15, beta: 15, gamma: 10, C: 20}
network: {hidden: [512, 256, 128], dropout: 0.2}
training: {num_epochs: 100, per_device_train_batch_size: 16}
evaluators:
  fvh_lt: {range: mean, half_width: 5, steps: 500}
compare:
  factor-VAE: {model: {gamma: 10}}
  beta-VAE: {model: {beta: 3}}
  DIP-VAE-I: {model: {lambda_od: 10, lambda_d: 10}}
  DIP-VAE-II: {model: {lambda_od: 5, lambda_d: 10}}
