"""Each of LlamaIndex's internals that we read. If one of these fails, LlamaIndex has changed."""

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.tools import FunctionTool, ToolMetadata
from llama_index.core.workflow import Context
from pydantic import Field

from tests.llamaindex.scripted import ScriptedLLM, call
from toolpickr_integrations.tools.adapters import _llamaindex_compat as compat


async def test_a_step_has_its_event_its_face_and_the_stores_keys():
    seen = []

    async def look(ctx: Context):
        keys = (compat.REQUEST, compat.MEMORY, compat.CALLS, compat.AGENT_NAME)
        seen[:] = [
            compat.step_event(),
            compat.workflow_of(ctx),
            *[await ctx.store.get(key, None) for key in keys],
        ]

    workflow = AgentWorkflow(
        [FunctionAgent(name="a", llm=ScriptedLLM(call("look"), call("look")), tools=[look])]
    )
    await workflow.run("hello")
    event, running, request, memory, calls, name = seen
    assert (event.tool_name, running, request, calls[0].tool_name, name) == (
        "look",
        workflow,
        "hello",
        "look",
        "a",
    )
    assert (await memory.aget_all())[0].content == "hello"


def test_a_function_tool_has_metadata_field_defaults_and_parse_tool_output():
    def greet(name: str = Field("you")):
        return name

    tool = FunctionTool.from_defaults(greet)
    assert compat.with_metadata(tool, ToolMetadata("", "hail")).metadata.name == "hail"
    assert (tool.metadata.name, compat.field_defaults(tool)) == ("greet", {"name": "you"})
    assert [block.text for block in compat.output_blocks(tool, 1)] == ["1"]
