"""Telling users what each model call was offered, why, and what it cost."""
