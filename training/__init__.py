"""The recipes for the models that the package ships. See README.md in this folder."""
