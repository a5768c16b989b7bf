"""The stand-ins for torchvision's functions and its `Compose`."""
