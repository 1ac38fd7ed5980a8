"""The options that shape what a conversation is offered, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal, get_args

from .._support.checks import check_count, check_weight
from ..errors import ConfigurationError

Way = Literal["native", "text", "rebind"]
"""How a tool reaches the model after the first request. See docs/binding.md."""


@dataclass(frozen=True, kw_only=True)
class BindingPolicy:
    """What is offered besides the top k, and how.

    Attributes:
        search_tool: Offer `search_tools`, so that the model can ask for more. The default, None, offers it
            wherever its calls will be answered and there is something left to find.
        search_cards: `search_tools` answers with cards, not just ids.
        sticky: Keep what earlier turns were offered. False ranks afresh and rebinds at each turn.
        delivery: How later tools arrive: as the provider's "native" additions, as "text" to be run through
            `call_tool`, or by a "rebind" of `tools`. The default is chosen from the model.
        strict: Raise when the embedder or reranker fails, instead of warning and selecting without it.
        max_called: Tools called in earlier turns that a rebuilt list keeps, newest first.
        max_found: Tools found in earlier turns that a rebuilt list keeps, newest first.
        max_prerequisites: Prerequisites offered on top of k.
        max_sticky: Past this many tools, a list that is rebound starts afresh. Elsewhere nothing is taken
            back, and only tools that are named, called or found are added.
        max_appended: Tools named, found or called within one turn that a rebuilt list keeps.
        token_budget: With no k, no tool is foreseen that would take the conversation's definitions past this.
        called_penalty: Lowers the score and the chance of tools that were called, which are offered anyway.
        namespace_bonus: How much a toolkit that was called counts. The default leaves the fitted weight.
        result_weight: How much more than fitted the latest result counts. 1 is about as much as the request.
    """

    search_tool: bool | None = None
    search_cards: bool = False
    sticky: bool = True
    delivery: Way | None = None
    strict: bool = False
    max_called: int = 8
    max_found: int = 10
    max_prerequisites: int = 10
    max_sticky: int = 64  # With `max_appended`, this stays under the 128 tools that OpenAI takes.
    max_appended: int = 50
    token_budget: int = 16_000
    called_penalty: float = 0.2
    namespace_bonus: float = 0.05
    result_weight: float = 0.0

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.type is int:
                check_count(option.name, value, least=0)
            elif option.type is float:
                check_weight(option.name, value)
            elif option.name != "delivery" and not isinstance(value, option.type):  # type: ignore[arg-type]
                raise ConfigurationError(f"{option.name} must be True or False, not {value!r}.")
        if self.delivery not in (None, *get_args(Way)):
            raise ConfigurationError(
                f"delivery must be one of {get_args(Way)} or None, not {self.delivery!r}."
            )
        if not self.sticky and self.delivery not in (None, "rebind"):
            raise ConfigurationError(
                f"sticky=False rebinds at each turn, so delivery cannot be {self.delivery!r}. Leave one out."
            )

    @property
    def rebinds(self) -> bool:
        """Whether `tools` is rebound whatever the model."""
        return not self.sticky or self.delivery == "rebind"


def chosen_names(tool_choice: object) -> list[str]:
    """The tools that a `tool_choice` names, in any provider's layout."""
    if isinstance(tool_choice, str):
        return [] if tool_choice in {"auto", "any", "none", "required"} else [tool_choice]
    if isinstance(tool_choice, (list, tuple)):
        return [name for item in tool_choice for name in chosen_names(item)]
    if isinstance(tool_choice, Mapping):
        return chosen_names([value for key, value in tool_choice.items() if key not in {"type", "mode"}])
    return []
