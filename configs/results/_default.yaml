# One more column: the model, network and training that pythae-bf chooses when given none.
compare:
  default: {model: null, network: null, training: null}
