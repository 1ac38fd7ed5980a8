"""A few plain tools on distinct topics, for any test to select from."""


def get_weather(city: str) -> str:
    """Get the current weather and the forecast for a city."""
    return f"Sunny in {city}"


def send_email(to: str, body: str = "") -> str:
    """Send an email message to a recipient."""
    return f"Sent to {to}"


def refund_order(order_id: int) -> str:
    """Refund a customer's order."""
    return f"Refunded order {order_id}"


def delete_file(path: str) -> str:
    """Delete a file from the disk."""
    return f"Deleted {path}"


def convert_currency(amount: float, source: str, target: str) -> str:
    """Convert an amount of money from one currency to another."""
    return f"{amount} {source} in {target}"


def translate_text(text: str, language: str) -> str:
    """Translate text into another language."""
    return f"{text} in {language}"


def read_ticket(number: int) -> str:
    """Read a support ticket."""
    return f"Ticket {number}: the DNS record of example.com is wrong"


def update_dns_record(domain: str) -> str:
    """Change a DNS record of a domain."""
    return f"Updated {domain}"


def book_flight(origin: str, destination: str) -> str:
    """Book a flight between two airports."""
    return f"Booked {origin} to {destination}"


async def play_song(title: str) -> str:
    """Play a song on the speakers."""
    return f"Playing {title}"


TOOLS = [
    get_weather,
    send_email,
    refund_order,
    delete_file,
    convert_currency,
    translate_text,
    read_ticket,
    update_dns_record,
    book_flight,
    play_song,
]
