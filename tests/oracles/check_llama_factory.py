"""LLaMA-Factory loads an export and encodes each row. Arguments: the folder, and its row count."""

import json
import sys
from pathlib import Path

from byte_tokenizer import save_byte_tokenizer
from llamafactory.data import get_dataset, get_template_and_fix_tokenizer
from llamafactory.hparams import DataArguments, ModelArguments
from transformers import Seq2SeqTrainingArguments

folder = Path(sys.argv[1])
entries = json.loads((folder / "dataset_info.json").read_text())
lines = [(folder / entry["file_name"]).read_bytes().splitlines() for entry in entries.values()]
written = [json.loads(line) for each in lines for line in each]

tokenizer = save_byte_tokenizer("model")
data = DataArguments(
    dataset=",".join(entries), dataset_dir=str(folder), template="qwen3", cutoff_len=1 << 30
)
template = get_template_and_fix_tokenizer(tokenizer, data)
training = Seq2SeqTrainingArguments(output_dir="output", use_cpu=True, report_to=[])
stdout, sys.stdout = sys.stdout, open("first_example.txt", "w")  # noqa: SIM115
loaded = get_dataset(template, ModelArguments("model"), data, training, "sft", tokenizer)
sys.stdout, loaded = stdout, loaded["train_dataset"]
assert len(loaded) == len(written) == int(sys.argv[2]) > 0

calls = 0
for row, original in zip(loaded, written, strict=True):
    trained = tokenizer.decode([label for label in row["labels"] if label >= 0])
    for turn in original["conversations"][1::2]:
        text, made = turn["value"], []
        if turn["from"] == "function_call":
            text, _, wrapped = text.partition("<tool_call>")
            made = json.loads(wrapped.removesuffix("</tool_call>"))
        for piece in [text.strip(), *(json.dumps(call, ensure_ascii=False) for call in made)]:
            assert piece in trained, (original["trajectory_id"], piece)
        calls += len(made)
print(f"  LLaMA-Factory encodes all {len(loaded)} rows, with {calls} calls")
