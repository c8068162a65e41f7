# Lay this over one of the bfVAE paper's tables, for Pythae's reconstruction term: half the squared error.
model: {likelihood: null}
compare:
  DIP-VAE-I: {model: {likelihood: null}}
  DIP-VAE-II: {model: {likelihood: null}}
