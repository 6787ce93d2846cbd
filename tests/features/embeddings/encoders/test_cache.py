import threading

import numpy as np
import pytest

from neurank.features.embeddings.encoders import cache
from neurank.features.embeddings.encoders.cache import VectorCache

TEXTS = ["x" * length for length in (3, 1, 4, 1, 5, 9, 2, 6)]
EXPECTED = [[len(text), 1] for text in TEXTS]


class Model:
    def __init__(self, batches=np.inf):
        self.seen, self.batches = [], batches

    def __call__(self, texts):
        self.batches -= 1
        if self.batches < 0:
            raise KeyboardInterrupt
        self.seen += texts
        return np.array([[len(text), 1] for text in texts], np.float32)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(cache, "SHARD", 3)


def test_each_text_is_encoded_once_and_the_longest_first():
    model, memory = Model(), VectorCache()
    assert memory.get(TEXTS, model).tolist() == memory.get(TEXTS, model).tolist() == EXPECTED
    assert [len(text) for text in model.seen] == [9, 6, 5, 4, 3, 2, 1]


def test_an_interrupted_encoding_resumes(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        VectorCache(tmp_path).get(TEXTS, Model(batches=2))
    assert VectorCache(tmp_path).get(TEXTS, model := Model()).tolist() == EXPECTED
    assert model.seen == ["x"]


def test_a_shard_that_is_cut_or_changed_anywhere_never_gives_a_wrong_vector(tmp_path):
    VectorCache(tmp_path).get(TEXTS[:3], Model())
    [shard] = tmp_path.glob("*.npz")
    whole, model = shard.read_bytes(), Model()
    for at in range(0, len(whole), 3):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 0x0D]) + whole[at + 1 :]:
            shard.write_bytes(damaged)
            assert VectorCache(tmp_path).get(TEXTS[:3], model).tolist() == EXPECTED[:3]
    assert model.seen
    assert VectorCache(tmp_path).get(TEXTS[:3], Model(batches=0)).tolist() == EXPECTED[:3]


def test_a_flipped_byte_in_any_file_is_computed_again_and_repaired(tmp_path):
    generator = np.random.default_rng(0)
    # Vectors longer than a read buffer, whose end a lazy reader would never check.
    table = generator.normal(size=(10, 2000)).astype(np.float32)
    expected = table[[len(text) for text in TEXTS]]

    def compute(texts):
        return table[[len(text) for text in texts]]

    VectorCache(tmp_path).get(TEXTS, compute)
    for _ in range(200):
        shard = generator.choice(sorted(tmp_path.glob("*.npz")))
        content = bytearray(shard.read_bytes())
        # Headers at the start, the directory at the end, or anywhere.
        at = generator.integers(*generator.choice([(0, 450), (-200, 0), (0, len(content))]))
        content[at] ^= generator.integers(1, 256)
        shard.write_bytes(content)
        np.testing.assert_array_equal(VectorCache(tmp_path).get(TEXTS, compute), expected)
        np.testing.assert_array_equal(VectorCache(tmp_path).get(TEXTS, Model(0)), expected)


def test_concurrent_workers_share_one_encoding(tmp_path):
    model, results, start = Model(), [], threading.Barrier(4)

    def work():
        start.wait()
        results.append(VectorCache(tmp_path).get(TEXTS, model).tolist())

    workers = [threading.Thread(target=work) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert results == [EXPECTED] * 4
    assert len(model.seen) == len(set(TEXTS))
