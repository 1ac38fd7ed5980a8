"""Example tools and agents. Run the demo from the repository root: python -m examples.demo"""
