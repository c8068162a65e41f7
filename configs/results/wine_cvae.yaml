extends: [bfvae/wine_cvae, _small.yaml]
