"""What a LangChain chat model is, as far as delivering tools goes."""

from typing import Any

from langchain_core.runnables.base import RunnableBindingBase

from ..messages.fields import read_field
from ..selection.delivery.ways import Model, is_local


def describe(model: Any) -> Model:
    """A model with fallbacks or alternatives is unknown, since any of them may answer."""
    while isinstance(model, RunnableBindingBase):
        model = model.bound
    fields = vars(model)
    classes = {cls.__name__ for cls in type(model).__mro__}
    name = str(read_field(fields, "model_name", "model", "model_id") or type(model).__name__)
    has_additions = bool(read_field(fields.get("profile"), "mid_conversation_tools"))
    api_format = None
    if "ChatAnthropic" in classes:
        api_format = "anthropic"
    elif "BaseChatOpenAI" in classes:
        # The profile says whether the Responses API is used, for all models that it could matter for.
        api_format = "openai-responses" if has_additions or fields.get("use_responses_api") else "openai-chat"
    client = f"{type(model).__name__} {type(fields.get('llm')).__name__}"
    url = read_field(fields, "openai_api_base", "anthropic_api_url", "base_url", "api_base")
    return Model(name, api_format, has_additions and api_format is not None, is_local(name, url, client))


def lacks_free_objects(model: Any, options: dict[str, Any]) -> bool:
    """Whether a parameter that is an object with no listed properties would be closed or refused.

    OpenAI's strict mode does that, as does LangChain's conversion for Gemini.
    """
    is_strict = options.get("strict") or (options.get("response_format") and describe(model).api_format)
    return bool(is_strict) or "gemini" in describe(model).name.lower()
