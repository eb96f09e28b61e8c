"""The paper that `nonlin reproduce` replicates: its study, its Table 1 and its claims."""

from nonlin.paper.study import paper_settings, paper_tables, reproduce

__all__ = ["paper_settings", "paper_tables", "reproduce"]
