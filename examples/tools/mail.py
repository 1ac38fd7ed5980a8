"""A mailbox and an address book, as plain functions. Nothing leaves the process."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Email:
    person: str
    subject: str
    body: str
    folder: str = "inbox"
    unread: bool = False


def tools() -> list[Callable[..., object]]:
    contacts = {"sam": "sam@example.com", "ada": "ada@example.com"}
    emails = {
        1: Email("ada@example.com", "Invoice 77", "The invoice is due on Friday.", unread=True),
        2: Email("sam@example.com", "Broken lamp", "Order 1042 came cracked.", unread=True),
    }

    async def send_email(to: str, subject: str, body: str) -> str:
        """Send a new email.

        Args:
            to: An address, or the name of a contact.
        """
        address = contacts.get(to.lower(), to)
        if "@" not in address:
            return f"No contact '{to}'."
        emails[max(emails) + 1] = Email(address, subject, body, "sent")
        return f"Sent '{subject}' to {address}."

    async def reply_to_email(email_id: int, body: str) -> str:
        """Answer the sender of an email."""
        email = emails.get(email_id)
        return await send_email(email.person, f"Re: {email.subject}", body) if email else "No such email."

    async def forward_email(email_id: int, to: str) -> str:
        """Pass an email on to someone else."""
        email = emails.get(email_id)
        return await send_email(to, f"Fwd: {email.subject}", email.body) if email else "No such email."

    def read_email(email_id: int) -> str:
        """Open an email and mark it as read."""
        if not (email := emails.get(email_id)):
            return "No such email."
        email.unread = False
        return f"{email.person}: {email.subject}. {email.body}"

    def list_unread_emails() -> dict[int, str]:
        """List the subjects of new messages in the inbox."""
        return {n: email.subject for n, email in emails.items() if email.unread and email.folder == "inbox"}

    def search_emails(words: str) -> dict[int, str]:
        """Find emails whose subject or body has these words."""
        return {n: e.subject for n, e in emails.items() if words.lower() in f"{e.subject} {e.body}".lower()}

    def move_email(email_id: int, folder: str) -> str:
        """File an email in a folder, such as archive, spam or trash."""
        if not (email := emails.get(email_id)):
            return "No such email."
        email.folder = folder
        return f"Moved '{email.subject}' to {folder}."

    def add_contact(name: str, address: str) -> str:
        """Save a person in the address book."""
        contacts[name.lower()] = address
        return f"Saved {name}."

    def find_contact(name: str) -> dict[str, str]:
        """Look up a person's address by a part of their name."""
        return {known: address for known, address in contacts.items() if name.lower() in known}

    def delete_contact(name: str) -> str:
        """Remove a person from the address book."""
        return f"Removed {name}." if contacts.pop(name.lower(), None) else f"No contact '{name}'."

    return [
        *(send_email, reply_to_email, forward_email, read_email, list_unread_emails, search_emails),
        *(move_email, add_contact, find_contact, delete_contact),
    ]
