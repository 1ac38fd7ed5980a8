"""The catalog as a tree of groups, for browsing and for navigators."""
