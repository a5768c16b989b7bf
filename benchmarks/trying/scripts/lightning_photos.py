"""Lightning, with its sanity pass over the validation loader, and photographs through `RandAugment`."""

import common
import lightning
import torch
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms

transform = transforms.Compose([transforms.RandAugment(), common.augmentation()])
photos = datasets.ImageFolder(common.DATA / "photos", transform)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.counter = torch.nn.Linear(3, 1), common.Counter()

    def train_dataloader(self):
        return DataLoader(Subset(photos, [index % len(photos) for index in range(50_000)]), 64, shuffle=True)

    def val_dataloader(self):
        return DataLoader(Subset(photos, range(16)), 8)

    def training_step(self, batch):
        return self.layer(batch[0][:, :, 0, 0]).mean()

    def validation_step(self, batch):
        return self.training_step(batch)

    def on_train_batch_end(self, _, batch, *__):
        self.trainer.should_stop = self.trainer.should_stop or self.counter.is_done(len(batch[0]))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1e-6)


torch.set_num_threads(1)
lightning.Trainer(max_epochs=100, logger=False, enable_progress_bar=False).fit(Classifier())
