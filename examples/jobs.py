"""A firm's routine jobs, for a scripted model. The wordings and the calls are model-written, not recorded."""

from typing import NamedTuple

from .scripted import Call, ScriptedModel


class Job(NamedTuple):
    """The ways in which people ask for it, and the calls that it takes."""

    requests: list[str]
    calls: list[Call]


def _email(subject: str) -> Call:
    return "send_email", {"to": "ada", "subject": subject, "body": "This is done."}


JOBS = {
    "joiner": Job(
        [
            "Priya starts on Monday, get her set up",
            "Onboard our new designer",
            "We have a new hire joining next week",
            "Get everything ready for Tom's first day",
            "Lena joins the sales team in March, please onboard her",
            "Set up the new starter in finance",
        ],
        [
            ("hr__create_employee", {"status": "active"}),
            ("it__create_laptop", {"status": "issued"}),
            ("it__create_badge", {"status": "active"}),
            _email("Welcome"),
        ],
    ),
    "leaver": Job(
        [
            "Friday is Omar's last day",
            "Offboard the intern",
            "Kim has resigned, do the usual",
            "Jo is leaving the firm at the end of the month",
            "Raj handed in his notice, please offboard him",
            "Our analyst quit yesterday",
        ],
        [
            ("hr__search_employee", {}),
            ("hr__update_employee", {"employee_id": 1, "status": "left"}),
            ("it__update_badge", {"badge_id": 1, "status": "blocked"}),
            ("it__update_licence", {"licence_id": 1, "holder": "nobody"}),
        ],
    ),
    "overcharge": Job(
        [
            "Acme says that we charged them twice",
            "Sort out the overcharge in ticket 1",
            "A customer was billed too much, put it right",
            "Globex is disputing last month's bill",
            "We overbilled Initech, fix it",
            "Hooli complains about a double charge",
        ],
        [
            ("helpdesk__get_ticket", {"ticket_id": 1}),
            ("billing__search_invoice", {}),
            ("billing__create_credit_note", {"reason": "overcharge"}),
            ("helpdesk__update_ticket", {"ticket_id": 1, "status": "solved"}),
        ],
    ),
    "sale": Job(
        [
            "Acme has signed!",
            "We won the Globex deal",
            "Initech said yes, close it out",
            "Mark Hooli as won and get them started",
            "Umbrella accepted our offer",
            "The Stark deal just closed",
        ],
        [
            ("crm__search_deal", {}),
            ("crm__update_deal", {"deal_id": 1, "stage": "won"}),
            ("billing__create_subscription", {"status": "active"}),
            ("planning__create_project", {"name": "Roll-out"}),
        ],
    ),
    "outage": Job(
        [
            "The website is down",
            "Checkout has been failing for an hour",
            "Nobody can log in",
            "We have an outage of the API",
            "The app keeps timing out for everyone",
            "Search is broken in production",
        ],
        [
            ("it__create_incident", {"severity": "high"}),
            ("planning__create_task", {"title": "Find the cause"}),
            _email("Outage"),
        ],
    ),
    "shortage": Job(
        [
            "We are low on lamps, get more",
            "Reorder lamps if we need to",
            "The lamps are nearly sold out",
            "Top up the lamps before the sale",
            "Do we need to buy in more lamps?",
            "Make sure that we don't run out of lamps",
        ],
        [
            ("check_stock", {"product": "lamp"}),
            ("purchasing__search_supplier", {}),
            ("purchasing__create_requisition", {"items": "lamps"}),
        ],
    ),
}


def scripted_clerk() -> ScriptedModel:
    """Does each job in the same way every time. When it lacks a tool, it searches for the tool's name."""
    return ScriptedModel(
        script={request: job.calls for job in JOBS.values() for request in job.requests},
        searches={name: name.replace("_", " ") for job in JOBS.values() for name, _ in job.calls},
    )
