"""A smart home, as LangChain tools made with the decorator."""

from typing import Literal

from langchain_core.tools import BaseTool, tool

Room = Literal["kitchen", "bedroom", "living room"]
Door = Literal["front", "back"]


def tools() -> list[BaseTool]:
    brightness = {"kitchen": 100, "bedroom": 0, "living room": 60}
    thermostats = {"kitchen": 19.0, "bedroom": 17.0, "living room": 21.0}
    unlocked = {"back"}
    groceries = ["milk"]

    @tool
    def set_light_brightness(room: Room, percent: int) -> str:
        """Turn a room's lights on or off, or dim them. 0 is off."""
        brightness[room] = min(100, max(0, percent))
        return f"The {room} lights are at {brightness[room]}%."

    @tool
    def list_lit_rooms() -> list[str]:
        """List the rooms where a light is still on."""
        return [room for room, percent in brightness.items() if percent]

    @tool
    def set_thermostat(room: Room, celsius: float) -> str:
        """Make a room warmer or cooler by setting its heating."""
        before, thermostats[room] = thermostats[room], celsius
        return f"The {room} goes from {before:g} to {celsius:g} degrees."

    @tool
    def read_thermostat(room: Room) -> float:
        """Show the temperature that a room is set to, in Celsius."""
        return thermostats[room]

    @tool
    def lock_door(door: Door) -> str:
        """Lock a door of the house."""
        unlocked.discard(door)
        return f"The {door} door is locked."

    @tool
    def unlock_door(door: Door) -> str:
        """Unlock a door to let someone in."""
        unlocked.add(door)
        return f"The {door} door is unlocked."

    @tool
    def check_home_security() -> str:
        """Check whether every door is locked."""
        return f"Unlocked: {', '.join(sorted(unlocked))}." if unlocked else "Every door is locked."

    @tool
    def add_to_shopping_list(item: str) -> str:
        """Put an item on the grocery list."""
        groceries.append(item)
        return f"The list is now: {', '.join(groceries)}."

    @tool
    def remove_from_shopping_list(item: str) -> str:
        """Cross an item off the grocery list."""
        if item not in groceries:
            return f"'{item}' is not on the list."
        groceries.remove(item)
        return f"Removed '{item}'."

    @tool
    def read_shopping_list() -> list[str]:
        """Show the groceries that are still to be bought."""
        return list(groceries)

    return [
        *(set_light_brightness, list_lit_rooms, set_thermostat, read_thermostat, lock_door, unlock_door),
        *(check_home_security, add_to_shopping_list, remove_from_shopping_list, read_shopping_list),
    ]
