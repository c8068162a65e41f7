# All rows and epochs, for bfVAE alone and with 3 seeds.
extends: [bfvae/fa100, _small.yaml]
seeds: 3
compare: null
