"""The rerank stage of binding: each tool's chance of being needed next. Start at `chances.py`."""
