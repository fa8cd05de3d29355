"""Fine-tune t5-small for some minutes, and summarize a test split. `benchmarks.budgets` runs it.

    python t5.py FOLDER MINUTES TEST_FILE

FOLDER has train.jsonl, and gets t5.jsonl.
"""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

NAME, SOURCE, BATCH, RATE, BEAM = "google-t5/t5-small", 512, 8, 5e-4, 4
BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
folder, seconds = Path(sys.argv[1]), 60 * float(sys.argv[2])
train, test = (list(map(json.loads, path.open())) for path in (folder / "train.jsonl", Path(sys.argv[3])))
torch.set_flush_denormal(True)
random.seed(0)
tokenizer = AutoTokenizer.from_pretrained(NAME)
# No dropout: it is faster, and the minutes end within a pass or two.
model = AutoModelForSeq2SeqLM.from_pretrained(NAME, attn_implementation="eager").eval()
optimizer = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0, fused=True)
lengths = list(map(len, tokenizer([row["references"][0] for row in train[:1000]]).input_ids))
deciles = [int(length) for length in statistics.quantiles(lengths, n=10)]


def encode(texts, most, multiple):
    """Padding to a few shapes doubles the speed of bfloat16."""
    most = multiple * -(-most // multiple)
    options = {"truncation": True, "max_length": most, "padding": True, "pad_to_multiple_of": multiple}
    return tokenizer(texts, return_tensors="pt", **options)


def articles(rows):
    return encode(["summarize: " + row["article"][: 10 * SOURCE] for row in rows], SOURCE, 32)


def batches():
    while True:
        random.shuffle(train)
        for start in range(0, len(train), 256):
            rows = sorted(train[start : start + 256], key=lambda row: len(row["article"]))
            alike = [rows[i : i + BATCH] for i in range(0, len(rows), BATCH)]
            yield from random.sample(alike, len(alike))


spent, examples = 0.0, 0
for step, rows in enumerate(batches()):
    if spent >= seconds:
        break
    inputs, labels = articles(rows), encode([row["references"][0] for row in rows], deciles[-1], 16).input_ids
    began = time.perf_counter()
    optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 10, 2 * (1 - spent / seconds))
    with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
        loss = model(**inputs, labels=labels.masked_fill(labels == tokenizer.pad_token_id, -100)).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    spent, examples = spent + time.perf_counter() - began, examples + len(rows)

began, model = time.perf_counter(), model.to(torch.bfloat16 if BFLOAT16 else torch.float32)
test.sort(key=lambda row: len(row["article"]))
search = {
    "num_beams": BEAM,
    "min_new_tokens": deciles[1],
    "max_new_tokens": deciles[-1],
    "no_repeat_ngram_size": 6,
}
with (folder / "t5.jsonl").open("w") as file:
    for start in range(0, len(test), 16):
        rows = test[start : start + 16]
        summaries = tokenizer.batch_decode(
            model.generate(**articles(rows), **search), skip_special_tokens=True
        )
        for row, summary in zip(rows, summaries, strict=True):
            print(json.dumps({"id": row["id"], "summary": summary}), file=file)
print(
    json.dumps({"examples": examples, "articles_per_s": round(len(test) / (time.perf_counter() - began), 2)})
)
