"""Trains a small JAX model on a folder of photographs, fed by Stoker with no PyTorch installed."""

from __future__ import annotations

import sys
from typing import Any

import jax
import jax.numpy as jnp

import stoker
from stoker import transforms

augment = [transforms.RandomResizedCrop(64), transforms.RandomHorizontalFlip(), transforms.ToFloat()]
loader = stoker.ArrayLoader(sys.argv[1], augment, batch_size=16, shuffle=True, layout="NHWC")


def loss_of(weights: Any, images: Any, labels: Any) -> Any:
    features = jax.nn.relu(jax.lax.conv_general_dilated(images, weights[0], (8, 8), "VALID", dimension_numbers=LAYOUTS))
    scores = jax.nn.log_softmax(features.mean((1, 2)) @ weights[1])
    return -jnp.take_along_axis(scores, labels[:, None], 1).mean()


@jax.jit
def step(weights: Any, images: Any, labels: Any) -> Any:
    loss, slopes = jax.value_and_grad(loss_of)(weights, images, labels)
    return [weight - 0.05 * slope for weight, slope in zip(weights, slopes)], loss


LAYOUTS = ("NHWC", "HWIO", "NHWC")
weights = [0.05 * jax.random.normal(jax.random.key(0), (8, 8, 3, 16)), jnp.zeros((16, len(loader.classes)))]
for epoch in range(5):
    total = 0
    for images, labels in loader:
        weights, loss = step(weights, jnp.from_dlpack(images), labels)
        total += loss
    print(f"epoch {epoch + 1}: loss {total / len(loader):.4f}")
