# bfvae/celeba, reduced: 5,000 images, 40 epochs, a small MLP, 2 seeds and no baselines. At the
# paper's beta, the network conv stays collapsed for longer than such a run lasts.
# Needs --set data.options.folder=FOLDER.
data: {source: celeba, limit: 5000, test_fraction: 0.125, keep_outliers: true, random_split: true}
model: {name: BfVAE, latent_dim: 20, beta: 100, gamma: 10, C: 125, discriminator_hidden: [128, 128, 128]}
network: {name: mlp, hidden: [128, 128]}
training: {num_epochs: 40, learning_rate: 1e-4, per_device_train_batch_size: 32}
seeds: 2
aligner: {name: gas, rho: 0.5}
informative: {rule: two_clusters}
evaluators:
  fvh_lt: {range: mean, half_width: 1, max_rows: 200, steps: 16}
compare:
  bfVAE: {}
  bfVAE-geomin: {rotation: {name: geomin}}
  default: {model: null, network: null, training: null}
