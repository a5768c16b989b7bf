"""For each transform of torchvision and timm that can be translated, the rule that gives its steps."""
