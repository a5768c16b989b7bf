"""Spectrograms of WAV files, in epochs of 32 batches."""

import wave

import common
import numpy as np
import torch


class Clips(torch.utils.data.Dataset):
    paths = sorted((common.DATA / "clips").iterdir())

    def __len__(self):
        return 512

    def __getitem__(self, index):
        with wave.open(str(self.paths[index % len(self.paths)])) as file:
            sound = torch.from_numpy(np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768))
        spectrum = torch.stft(
            sound + 0.01 * torch.randn_like(sound), 512, 160, window=torch.hann_window(512), return_complex=True
        )
        return spectrum.abs().log1p()[:80].clone(), index % 10


common.train(torch.utils.data.DataLoader(Clips(), 16, shuffle=True, num_workers=1))
