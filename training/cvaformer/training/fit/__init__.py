"""What the members' fitters share: the training loop, its objectives and the backbones."""
