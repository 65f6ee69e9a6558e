"""The kinds of rule that policies are mixed from."""
