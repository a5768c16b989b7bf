"""Paddle's loader with no workers, and its own transforms."""

import common
import paddle
from paddle.vision import transforms
from PIL import Image


class Photos(paddle.io.Dataset):
    paths = common.photographs(50_000)
    transform = transforms.Compose(
        [transforms.RandomResizedCrop(112), transforms.ColorJitter(0.4, 0.4), transforms.Transpose()]
    )

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB")), index % 10


def main():
    model = paddle.nn.Linear(3, 1)
    optimizer = paddle.optimizer.SGD(1e-6, model.parameters())
    counter = common.Counter()
    for images, _ in paddle.io.DataLoader(Photos(), batch_size=32, shuffle=True):
        model(images[:, :, 0, 0].astype("float32")).mean().backward()
        optimizer.step()
        if counter.is_done(len(images)):
            return paddle.save(model.state_dict(), "checkpoint.pdparams")


main()
