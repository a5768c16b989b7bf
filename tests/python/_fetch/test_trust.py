"""What one process finds out about a library holds for the others."""

import stoker
from stoker._fetch import trust
from support.fetching import fresh_trust


class FindsADifference:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        trust.turn_off("Image.crop", "it differed in a worker")
        return index


def test_a_call_that_a_worker_has_turned_off_is_off_for_later_workers():
    with fresh_trust():
        list(stoker.DataLoader(FindsADifference(), num_workers=1))
        assert trust.objection("Image.crop") == "it differed in a worker"
