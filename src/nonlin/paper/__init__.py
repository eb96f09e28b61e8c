"""The one paper that nonlin began with: its study, its Table 1 and its claims."""

from nonlin.paper.study import paper_settings, paper_tables, reproduce

__all__ = ["paper_settings", "paper_tables", "reproduce"]
