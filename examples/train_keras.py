"""Trains a small Keras model on a folder of photographs, fed by Stoker with no PyTorch installed."""

from __future__ import annotations

import itertools
import sys

import keras

import stoker
from stoker import transforms

augment = [transforms.RandomResizedCrop(64), transforms.RandomHorizontalFlip(), transforms.ToFloat()]
loader = stoker.ArrayLoader(sys.argv[1], augment, batch_size=16, shuffle=True, layout="NHWC")

keras.utils.set_random_seed(0)
layers = keras.layers
model = keras.Sequential(
    [layers.Conv2D(16, 8, 8, activation="relu"), layers.GlobalAveragePooling2D(), layers.Dense(len(loader.classes))]
)
model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
endless = (batch for _ in itertools.count() for batch in loader)
history = model.fit(endless, steps_per_epoch=len(loader), epochs=5, shuffle=False, verbose=0)
for epoch, loss in enumerate(history.history["loss"]):
    print(f"epoch {epoch + 1}: loss {loss:.4f}")
