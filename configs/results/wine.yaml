extends: [bfvae/wine, _small.yaml, _default.yaml]
