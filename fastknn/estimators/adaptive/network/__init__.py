"""The general learned map: a masked autoregressive network. `model` is the way in."""
