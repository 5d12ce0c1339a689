# DART-MT and DMTC as published, for a GPU. docs/explanation/methods.md lists what the papers leave open.
model:
  stem: 64
  widths: [128, 256, 512, 1024]
  groups: 32
  depth: 9
  heads: 8
  mlp_ratio: 4
  undo_dct: false
pretrain:
  epochs: 100
  batch: 4
  learning_rate: 0.0004
train:
  sharing: own
  epochs: 100
  batch: 4
  unlabelled_batch: 4
  learning_rate: 0.0004
  ema_decay: 0.999
  stages: [self-supervised, supervised, semi-supervised, self-distillation]
fusion:
  method: consensus
tune:
  space:
    train.learning_rate: {low: 0.00003, high: 0.0006, log: true}
    train.alpha: {low: 0.0, high: 0.45}
    train.beta: {low: 0.0, high: 0.45}
    train.ema_decay: [0.99, 0.999]
