extends: _tables.yaml
network: {dropout: 0.2}
training: {num_epochs: 150, per_device_train_batch_size: 16}
evaluators:
  fvh_lt: {range: posterior_sd, half_width: 15}
  dbsr_ls: {}
  lssi_0: {}
  higgins: {}
  kim_mnih: {}
  mcc: {}
