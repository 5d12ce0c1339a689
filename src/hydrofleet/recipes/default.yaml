# Twice as wide as quick, with a budget that grows with the data.
pretrain:
  epochs: 40
  max_steps: 2000
train:
  epochs: 60
  min_steps: 600
  max_steps: 20000
