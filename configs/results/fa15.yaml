extends: [bfvae/fa15, _small.yaml, _default.yaml]
