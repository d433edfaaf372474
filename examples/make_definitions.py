"""Write definitions.csv and definitions.npy, the texts and vectors of the embeddings example.

The results are committed, so this is only needed to change them. It downloads a 90 MB model.

    pip install huggingface_hub numpy onnxruntime "tokenizers<1"
    python examples/make_definitions.py /usr/share/wordnet/data.noun

The argument is WordNet 3.0's file of nouns, which Debian's package wordnet-base installs there.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
# WordNet files every noun under a numbered topic. The sizes differ, as those of real topics do.
TOPICS = {"05": "animal", "08": "body", "12": "feeling", "13": "food", "28": "time"}
SIZES = {"animal": 100, "body": 70, "feeling": 50, "food": 80, "time": 50}


def sampled_definitions(nouns: Path) -> list[tuple[str, str]]:
    """Pairs of a definition, without its example sentences, and its topic, in random order."""
    by_topic: dict[str, list[str]] = {topic: [] for topic in SIZES}
    for line in nouns.read_text().splitlines():
        if not line.startswith(" ") and (topic := TOPICS.get(line.split()[1])):
            by_topic[topic].append(line.partition(" | ")[2].partition('; "')[0].strip())
    rng = np.random.default_rng(0)
    rows = [
        (str(text), topic)
        for topic, size in SIZES.items()
        for text in rng.choice(by_topic[topic], size, replace=False)
    ]
    return [rows[i] for i in rng.permutation(len(rows))]


def embedded(texts: list[str]) -> np.ndarray:
    """For each text, the mean of its tokens' vectors, scaled to length 1."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    means = []
    for text in texts:
        tokens = tokenizer.encode(text)
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        means.append(session.run(None, inputs)[0][0].mean(axis=0))
    return means / np.linalg.norm(means, axis=1, keepdims=True)


if __name__ == "__main__":
    rows, folder = sampled_definitions(Path(sys.argv[1])), Path(__file__).parent
    with open(folder / "definitions.csv", "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("text", "topic"), *rows])
    np.save(folder / "definitions.npy", embedded([text for text, _ in rows]).astype(np.float16))
