"""Records that hold a conversation."""

from trajlake.transforms.adapters.base import RecordFormat, SourceInfo
from trajlake.transforms.builder import Builder
from trajlake.transforms.chat import add_messages
from trajlake.transforms.chat_names import is_message
from trajlake.transforms.fields import apply_fields
from trajlake.transforms.jsonio import Json
from trajlake.transforms.model import Trajectory
from trajlake.transforms.values import as_list, as_object


def _read(value: Json, source: SourceInfo) -> list[Trajectory] | None:
    for key, messages in as_object(value).items():
        if any(map(is_message, as_list(messages))):
            builder = Builder("openai-chat")
            system = [{"role": "system", "content": value.get("system")}]
            add_messages(builder, system + messages)
            apply_fields(builder.trajectory, value, {key, "system"})
            return [builder.trajectory]
    return None


FORMATS = (RecordFormat("collection", 1, _read),)
