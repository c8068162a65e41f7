extends: [bfvae/fifa, _small.yaml, _default.yaml]
