"""A calendar and date arithmetic, as LlamaIndex tools from a ToolSpec."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from llama_index.core.tools import FunctionTool
from llama_index.core.tools.tool_spec.base import BaseToolSpec


class Agenda(BaseToolSpec):
    spec_functions = [  # noqa: RUF012
        "list_meetings",
        "schedule_meeting",
        "reschedule_meeting",
        "cancel_meeting",
        "find_free_hours",
        "invite_attendee",
        "days_between",
        "day_of_week",
        "add_business_days",
        "convert_time_zone",
    ]

    def __init__(self) -> None:
        self.meetings = {"standup": ("2030-03-04", 9), "budget review": ("2030-03-04", 14)}
        self.attendees: dict[str, set[str]] = {}

    def list_meetings(self, day: str) -> dict[str, str]:
        """List the meetings in the calendar on a day (YYYY-MM-DD)."""
        return {title: f"{hour}:00" for title, (on, hour) in self.meetings.items() if on == day}

    def schedule_meeting(self, title: str, day: str, hour: int) -> str:
        """Put a new one-hour meeting in the calendar on a day (YYYY-MM-DD)."""
        if title.lower() in self.meetings:
            return f"'{title}' is in the calendar already."
        return self._book(title, day, hour)

    def reschedule_meeting(self, title: str, day: str, hour: int) -> str:
        """Move a meeting to another day (YYYY-MM-DD) or hour."""
        return self._book(title, day, hour) if title.lower() in self.meetings else f"No meeting '{title}'."

    def cancel_meeting(self, title: str) -> str:
        """Take a meeting out of the calendar."""
        self.attendees.pop(title.lower(), None)
        return f"Cancelled '{title}'." if self.meetings.pop(title.lower(), None) else f"No meeting '{title}'."

    def find_free_hours(self, day: str) -> list[int]:
        """Find the working hours that are still free on a day (YYYY-MM-DD)."""
        return [hour for hour in range(9, 17) if (day, hour) not in self.meetings.values()]

    def invite_attendee(self, title: str, person: str) -> str:
        """Invite a person to a meeting."""
        if title.lower() not in self.meetings:
            return f"No meeting '{title}'."
        guests = self.attendees.setdefault(title.lower(), set())
        guests.add(person)
        return f"Invited so far: {', '.join(sorted(guests))}."

    def days_between(self, start: str, end: str) -> int:
        """Count the days from one date to another (YYYY-MM-DD)."""
        return (date.fromisoformat(end) - date.fromisoformat(start)).days

    def day_of_week(self, day: str) -> str:
        """Name the weekday that a date (YYYY-MM-DD) falls on."""
        return date.fromisoformat(day).strftime("%A")

    def add_business_days(self, start: str, days: int) -> str:
        """Work out the deadline that lies a number of business days after a date (YYYY-MM-DD)."""
        day = date.fromisoformat(start)
        for _ in range(days):
            day += timedelta({4: 3, 5: 2}.get(day.weekday(), 1))
        return day.isoformat()

    def convert_time_zone(self, time: str, source: str, target: str) -> str:
        """Convert a time (YYYY-MM-DD HH:MM) between zones such as Europe/Paris and Asia/Tokyo."""
        moment = datetime.fromisoformat(time).replace(tzinfo=ZoneInfo(source))
        return moment.astimezone(ZoneInfo(target)).strftime("%Y-%m-%d %H:%M")

    def _book(self, title: str, day: str, hour: int) -> str:
        if hour not in (free := self.find_free_hours(day)):
            return f"{hour}:00 is not free. These hours are: {free}."
        self.meetings[title.lower()] = (day, hour)
        return f"'{title}' is on {day} at {hour}:00."


def tools() -> list[FunctionTool]:
    return Agenda().to_tool_list()
