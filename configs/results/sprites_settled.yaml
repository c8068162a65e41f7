# 737 drawn sprites of 16 by 16 pixels on a small MLP, for 3,600 steps. A sixteenth of the pixels
# gives a sixteenth of the reconstruction term, so its set point, every fixed weight and the
# controllers' gains are a sixteenth of the paper's.
extends: gcvae/dsprites
data: {source: sprites, options: {rows: 737}, image_size: 16}
model: {reconstruction_target: 0.625, kp: 0.000625, ki: 0.0000625}
network: {name: mlp, hidden: [128, 128], activation: silu}
training: {num_epochs: 300, learning_rate: 2e-3}
seeds: 5
evaluators: {fvh_lt: false}
monitor: {evaluators: [mig], every: 100}
compare:
  VAE: {model: {name: BetaVAE, beta: 0.0625}}
  beta-VAE: {model: {beta: 0.625}}
  ControlVAE: {model: {kp: 0.000625, ki: 0.0000625}}
  InfoVAE: {model: {gamma: 62.5}}
