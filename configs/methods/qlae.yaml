# QLAE (Hsu et al. 2023) at its defaults: about 3,000 steps of 64 images.
extends: _sprites.yaml
model: {name: QLAE}
