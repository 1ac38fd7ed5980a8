"""Accounts and everyday sums, as plain functions with typed choices. The rates are made up."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

Account = Literal["checking", "savings"]
Currency = Literal["USD", "EUR", "GBP", "JPY"]
Amount = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]

_PER_DOLLAR = {"USD": 1.0, "EUR": 0.9, "GBP": 0.8, "JPY": 150.0}


def convert_currency(amount: Amount, source: Currency, target: Currency) -> str:
    """Convert an amount of money from one currency to another."""
    return f"{amount / _PER_DOLLAR[source] * _PER_DOLLAR[target]:.2f} {target}"


def monthly_loan_payment(principal: Amount, yearly_percent: Amount, years: Count) -> float:
    """Work out the monthly payment on a mortgage or another loan."""
    rate = yearly_percent / 1200
    return round(principal * rate / (1 - (1 + rate) ** (-12 * years)), 2)


def compound_interest(principal: Amount, yearly_percent: float, years: Count) -> float:
    """Work out what an investment grows to."""
    return round(principal * (1 + yearly_percent / 100) ** years, 2)


def split_bill(total: Amount, people: Count, tip_percent: float = 0) -> float:
    """Share a restaurant bill and the tip equally."""
    return round(total * (1 + tip_percent / 100) / people, 2)


def add_sales_tax(price: Amount, percent: float) -> float:
    """Add VAT or sales tax to a net price."""
    return round(price * (1 + percent / 100), 2)


def tools() -> list[Callable[..., object]]:
    balances = {"checking": 1850.0, "savings": 7200.0}
    expenses = [("rent", 900.0), ("groceries", 62.4), ("groceries", 37.6)]

    def get_balance(account: Account) -> float:
        """Show how much money is in a bank account."""
        return balances[account]

    def transfer_money(amount: Amount, source: Account, target: Account) -> str:
        """Move money between two of your bank accounts."""
        if amount > balances[source]:
            return f"Only {balances[source]:.2f} is in {source}."
        balances[source] -= amount
        balances[target] += amount
        return f"{target} now holds {balances[target]:.2f}."

    def record_expense(category: str, amount: Amount) -> str:
        """Note a purchase that was paid from the checking account."""
        expenses.append((category, amount))
        balances["checking"] -= amount
        return f"Recorded. {balances['checking']:.2f} is left."

    def list_recent_expenses(limit: Count = 5) -> list[tuple[str, float]]:
        """List the latest transactions, newest first."""
        return expenses[::-1][:limit]

    def spending_by_category() -> dict[str, float]:
        """Sum up what was spent on each category."""
        return dict(sum((Counter({category: amount}) for category, amount in expenses), Counter()))

    return [
        *(convert_currency, monthly_loan_payment, compound_interest, split_bill, add_sales_tax),
        *(get_balance, transfer_money, record_expense, list_recent_expenses, spending_by_category),
    ]
