# Reduced: a tenth of the rows, a fifth of the epochs and half of the seeds.
extends: [bfvae/fa100, _small.yaml, _default.yaml]
data: {options: {rows: 5000}}
training: {num_epochs: 30}
seeds: 5
