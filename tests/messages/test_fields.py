from pydantic import BaseModel

from toolpickr_integrations.messages.fields import read_field


class Message(BaseModel, extra="allow"):
    role: str | None = None

    @property
    def text(self):
        return "worked out"


class Forwarding(BaseModel):
    def __getattr__(self, key):
        return key.upper()


def test_a_model_is_read_by_its_fields_extras_properties_and_own_lookup():
    message = Message(content="extra")
    assert [read_field(message, key) for key in ("role", "parts", "content")] == [None, None, "extra"]
    assert read_field(message, "role", "parts", "text") == "worked out"
    assert read_field(Forwarding(), "role") == "ROLE"
