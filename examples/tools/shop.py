"""Orders and stock, as LangChain tools."""

from dataclasses import dataclass

from langchain_core.tools import BaseTool, StructuredTool, ToolException


@dataclass
class Product:
    price: float
    stock: int


@dataclass
class Order:
    customer: str
    product: str
    quantity: int
    total: float
    status: str = "waiting to ship"


class Shop:
    def __init__(self) -> None:
        self.products = {"kettle": Product(39.0, 12), "lamp": Product(24.5, 3), "rug": Product(120.0, 0)}
        self.orders = {
            1041: Order("sam", "rug", 1, 120.0),
            1042: Order("sam", "lamp", 2, 49.0, "delivered"),
            1043: Order("ada", "kettle", 1, 39.0, "in transit"),
        }

    def track_order(self, order_id: int) -> str:
        """Show where an order is and its delivery status."""
        order = self._order(order_id)
        return f"Order {order_id} ({order.quantity} x {order.product}) is {order.status}."

    def list_customer_orders(self, customer: str) -> list[int]:
        """List the numbers of all orders that a customer has placed."""
        return [number for number, order in self.orders.items() if order.customer == customer.lower()]

    def place_order(self, customer: str, product: str, quantity: int = 1) -> str:
        """Buy a product for a customer."""
        item = self._product(product)
        if not 0 < quantity <= item.stock:
            raise ToolException(f"Cannot sell {quantity}: {item.stock} in stock.")
        item.stock -= quantity
        number = max(self.orders) + 1
        self.orders[number] = Order(customer.lower(), product.lower(), quantity, item.price * quantity)
        return f"Placed order {number}."

    def cancel_order(self, order_id: int) -> str:
        """Cancel an order that has not shipped yet."""
        order = self._move(order_id, "waiting to ship", "cancelled")
        self.products[order.product].stock += order.quantity
        return f"Cancelled order {order_id}."

    def ship_order(self, order_id: int) -> str:
        """Hand a packed order to the carrier."""
        return f"Shipped to {self._move(order_id, 'waiting to ship', 'in transit').customer}."

    def refund_order(self, order_id: int) -> str:
        """Give a customer their money back for a delivered order."""
        order = self._move(order_id, "delivered", "refunded")
        return f"Refunded {order.total:.2f} to {order.customer}."

    def check_stock(self, product: str) -> int:
        """Count the units of a product that are in the warehouse."""
        return self._product(product).stock

    def restock_product(self, product: str, quantity: int) -> int:
        """Add delivered units to a product's inventory, and return the new count."""
        self._product(product).stock += quantity
        return self.check_stock(product)

    def set_product_price(self, product: str, price: float) -> str:
        """Change what a product costs."""
        self._product(product).price = price
        return f"A {product} now costs {price:.2f}."

    def total_sales(self) -> float:
        """Sum the shop's revenue, leaving out cancellations and refunds."""
        return sum(o.total for o in self.orders.values() if o.status not in {"cancelled", "refunded"})

    def _order(self, order_id: int) -> Order:
        if order_id not in self.orders:
            raise ToolException(f"There is no order {order_id}.")
        return self.orders[order_id]

    def _product(self, name: str) -> Product:
        if name.lower() not in self.products:
            raise ToolException(f"The products are: {', '.join(self.products)}.")
        return self.products[name.lower()]

    def _move(self, order_id: int, before: str, after: str) -> Order:
        order = self._order(order_id)
        if order.status != before:
            raise ToolException(f"Order {order_id} is {order.status}, so it cannot become {after}.")
        order.status = after
        return order


def tools() -> list[BaseTool]:
    shop = Shop()
    methods = [getattr(shop, name) for name in vars(Shop) if not name.startswith("_")]
    return [StructuredTool.from_function(method, handle_tool_error=True) for method in methods]
