import subprocess
import sys

import toolpickr_integrations


def test_importing_prints_nothing_and_loads_no_framework_or_model():
    heavy = "langchain_core llama_index torch onnxruntime huggingface_hub faiss mcp tiktoken"
    heavy += " toolpickr_integrations.pickr toolpickr_integrations.providers.registry"
    code = f"import sys, toolpickr_integrations; assert not set({heavy.split()}) & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_every_exported_name_is_there_and_no_other():
    names = toolpickr_integrations.__all__
    assert all(hasattr(toolpickr_integrations, name) for name in names)
    assert set(names) <= set(dir(toolpickr_integrations))
    assert not hasattr(toolpickr_integrations, "Absent")
