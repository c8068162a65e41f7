# Reduced: a fifth of the images, 10 epochs at a higher rate, a smaller network and 3 seeds.
extends: [bfvae/mnist, _small.yaml]
data: {limit: 12000}
network: {name: conv}
training: {num_epochs: 10, learning_rate: 1e-3}
seeds: 3
evaluators:
  fvh_lt: {max_rows: 200}
  dbsr_ls: false
