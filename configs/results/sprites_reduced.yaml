# Reduced: drawn sprites in place of dSprites, 960 steps, a smaller network, and 2 seeds.
extends: gcvae/dsprites
data: {source: sprites, options: {rows: 737}}
network: {name: conv}
training: {num_epochs: 80}
seeds: 2
evaluators:
  fvh_lt: {max_rows: 50}
