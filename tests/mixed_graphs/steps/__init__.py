"""A step takes a Builder and adds one node, or a few that belong together. It raises Unfit where it cannot."""
