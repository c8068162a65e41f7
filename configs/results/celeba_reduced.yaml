# bfvae/celeba, reduced: 5,000 images, 8 epochs of smaller batches at a higher rate, smaller
# networks, 2 seeds and no baselines. Needs --set data.options.folder=FOLDER.
data: {source: celeba, limit: 5000, test_fraction: 0.125, keep_outliers: true, random_split: true}
model: {name: BfVAE, latent_dim: 20, beta: 100, gamma: 10, C: 125, discriminator_hidden: [128, 128, 128]}
network: {name: conv}
training: {num_epochs: 8, learning_rate: 1e-3, per_device_train_batch_size: 32}
seeds: 2
aligner: {name: gas, rho: 0.5}
informative: {rule: two_clusters}
evaluators:
  fvh_lt: {range: mean, half_width: 1, max_rows: 32, steps: 16}
compare:
  bfVAE: {}
  # At the paper's beta, so short a run collapses.
  bfVAE-beta10: {model: {beta: 10}}
  bfVAE-beta10-geomin: {model: {beta: 10}, rotation: {name: geomin}}
  default: {model: null, network: null, training: null}
