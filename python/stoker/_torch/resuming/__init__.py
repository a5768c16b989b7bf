"""Where an epoch has got to, and going on from there."""
