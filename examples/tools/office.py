"""A firm's record-keeping apps, as `Tool` objects in namespaces.

Like many MCP servers, each has the same five verbs for every kind of record. They make the catalog too
large to be sent whole.
"""

from itertools import count

from toolpickr_integrations import Tool

# By app and kind of record: what one is, and its fields.
APPS = {
    "crm": {
        "company": ("a business that buys from us", "name industry owner"),
        "lead": ("a possible customer", "name source status"),
        "deal": ("a sale in the pipeline", "company value stage"),
        "call_note": ("what was said on a sales call", "company summary date"),
    },
    "helpdesk": {
        "ticket": ("a customer's support request", "subject status assignee"),
        "article": ("a page of the knowledge base", "title body section"),
        "survey": ("a customer's rating of our support", "customer rating comment"),
    },
    "billing": {
        "invoice": ("a bill sent to a customer", "customer amount status"),
        "credit_note": ("an amount taken off a bill", "customer amount reason"),
        "subscription": ("a customer's recurring plan", "customer plan status"),
        "coupon": ("a discount code", "code percent expiry"),
    },
    "hr": {
        "employee": ("a member of staff", "name team status"),
        "leave_request": ("a request for time off", "employee dates status"),
        "job_opening": ("an advertised vacancy", "title team status"),
        "applicant": ("a candidate for a vacancy", "name role stage"),
        "payslip": ("a month's salary statement", "employee month amount"),
    },
    "planning": {
        "project": ("a piece of work with a budget", "name lead budget"),
        "task": ("a to-do on a board", "title assignee status"),
        "milestone": ("a project's target date", "project title date"),
        "timesheet": ("the hours that someone worked", "employee week hours"),
    },
    "it": {
        "laptop": ("a computer issued to staff", "model holder status"),
        "licence": ("a seat for a software product", "product holder expiry"),
        "incident": ("an outage of a service", "service severity status"),
        "badge": ("a card that opens the office", "holder zones status"),
    },
    "purchasing": {
        "supplier": ("a business that we buy from", "name contact terms"),
        "requisition": ("a request to buy from a supplier", "supplier items status"),
        "contract": ("a signed agreement", "party start end"),
    },
    "marketing": {
        "campaign": ("a paid promotion", "name channel budget"),
        "newsletter": ("a mailing to subscribers", "subject body date"),
        "webinar": ("an online talk", "title speaker date"),
    },
}


def tools() -> list[Tool]:
    return [
        tool
        for app, kinds in APPS.items()
        for kind, (meaning, fields) in kinds.items()
        for tool in _tools_for(app, kind, meaning, fields.split())
    ]


def _tools_for(app: str, kind: str, meaning: str, fields: list[str]) -> list[Tool]:
    """Search, get, create, update and delete, over records that start with number 1."""
    noun, key = kind.replace("_", " "), f"{kind}_id"
    records = {1: dict.fromkeys(fields, "")}
    numbers = count(2)

    def search(words: str = "") -> list[dict[str, object]]:
        return [{key: n, **r} for n, r in records.items() if words.lower() in " ".join(r.values()).lower()]

    def get(**given: int) -> object:
        return records.get(given[key], f"No such {noun}.")

    def create(**given: str) -> str:
        records[number := next(numbers)] = given
        return f"Created {noun} {number}."

    def update(**given: object) -> str:
        if (number := int(str(given.pop(key)))) not in records:
            return f"No such {noun}."
        records[number].update({field: str(value) for field, value in given.items()})
        return f"Updated {noun} {number}."

    def delete(**given: int) -> str:
        return f"No such {noun}." if records.pop(given[key], None) is None else f"Deleted the {noun}."

    by_id = {key: {"type": "integer"}}
    values = {field: {"type": "string"} for field in fields}
    verbs = (
        (search, f"Search for {noun} records", {"words": {"type": "string"}}),
        (get, f"Show one {noun}", by_id),
        (create, f"Add a new {noun}", values),
        (update, f"Change one {noun}", by_id | values),
        (delete, f"Delete one {noun}", by_id),
    )
    return [
        Tool(
            name=f"{handler.__name__}_{kind}",
            namespace=app,
            description=f"{action}: {meaning}.",
            parameters={"type": "object", "properties": takes, "required": [key] if key in takes else []},
            handler=handler,
        )
        for handler, action, takes in verbs
    ]
