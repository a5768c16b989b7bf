"""A very small GPT-2 under Hugging Face's Trainer, on documents that are tokenised as they are read."""

import common
import torch
import transformers

tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(common.DATA / "tokenizer.json"))
text = (common.DATA / "text.txt").read_text()


class Documents(torch.utils.data.Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        start = index * 997 % (len(text) - 30_000)
        tokens = torch.tensor(tokenizer(text[start : start + 30_000])["input_ids"])
        window = tokens[torch.randint(len(tokens) - 8, ()) :][:8].clone()
        return {"input_ids": window, "labels": window}


class Stop(transformers.TrainerCallback):
    counter = common.Counter()

    def on_step_end(self, arguments, state, control, **_):
        control.should_training_stop = self.counter.is_done(arguments.per_device_train_batch_size)


torch.set_num_threads(1)
config = transformers.GPT2Config(vocab_size=len(tokenizer), n_positions=8, n_embd=8, n_layer=1, n_head=1)
arguments = transformers.TrainingArguments("out", per_device_train_batch_size=16, report_to=[], disable_tqdm=True)
transformers.Trainer(
    transformers.GPT2LMHeadModel(config), arguments, train_dataset=Documents(), callbacks=[Stop]
).train()
